import { Link, useLocation } from "wouter";
import { api } from "../api/client";
import { Page } from "../ui/layout";
import { QueryResult, Note } from "../ui/states";
import { ProviderForm } from "./provider-form";

/** The provider setup step, shown after the first account is created. */
export default function Welcome() {
  const [, navigate] = useLocation();
  const providers = api.useQuery("get", "/v1/providers");
  return (
    <Page
      narrow
      title="Connect a model"
      description="Welcome to Roost. Choose the model that writes your agents' answers."
    >
      <QueryResult query={providers}>
        {({ default: defaultProvider }) => (
          <>
            {defaultProvider && (
              <Note tone="success">
                This server already uses {defaultProvider}. <Link href="/new">Create your first agent</Link>, or add
                another provider here.
              </Note>
            )}
            <div className="card">
              <ProviderForm
                onSaved={() => navigate("/new")}
                cancelControl={
                  <Link href="/new" className="button quiet">
                    Skip for now
                  </Link>
                }
              />
            </div>
            {!defaultProvider && (
              <p className="muted small">
                If you skip this, answers will still cite passages from your documents. You can add a model at any time
                under Providers.
              </p>
            )}
          </>
        )}
      </QueryResult>
    </Page>
  );
}
