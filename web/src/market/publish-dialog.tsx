import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { getBaseName } from "../agents/paths";
import { client } from "../api/client";
import { SharePreview } from "../sharing/preview";
import { useShellContext } from "../shell/context";
import { Select, TextArea, TextField, type FormFields } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/overlays";
import { QueryResult } from "../ui/states";
import { showToast } from "../ui/toast";
import { getAgentsQueryOptions } from "./installed";
import { getListingHref, type Listing } from "./listing";
import { rethrowWithMessage } from "./errors";

const title = "Publish an agent";

export function PublishDialog({ listings, onClose }: { listings: Listing[]; onClose: () => void }) {
  const { ws } = useShellContext();
  const query = useQuery(getAgentsQueryOptions(ws));
  const [slug, setSlug] = useState<string>();
  const publishableAgents = (query.data?.agents ?? [])
    .filter(
      (candidate) =>
        candidate.anchorState === "active" &&
        !candidate.sourceAgentId &&
        !candidate.listingSubscriptionId &&
        !candidate.sourceShareId,
    )
    .filter((candidate) => !listings.some(({ agentSlug }) => agentSlug === candidate.slug))
    .map((candidate) => ({ ...candidate, label: candidate.name ?? getBaseName(candidate.anchorPath) }));
  const agent = publishableAgents.find((candidate) => candidate.slug === slug) ?? publishableAgents[0];
  if (!agent)
    return (
      <Dialog title={title} onClose={onClose}>
        <QueryResult query={query}>
          {() => (
            <p className="muted">
              No agent here can be published. The agent must belong to this workspace and not be listed yet. Create one,
              or clone or detach an installed one.
            </p>
          )}
        </QueryResult>
      </Dialog>
    );

  const publishAgent = async ({ getText }: FormFields) => {
    const getOptionalText = (field: string) => getText(field).trim() || undefined;
    const body = { agentSlug: agent.slug, title: getOptionalText("title"), summary: getOptionalText("summary") };
    const { data } = await client
      .POST("/v1/ws/{ws}/listings", { params: { path: { ws } }, body })
      .catch(rethrowWithMessage);
    if (data)
      showToast(`${data.listing.title} is in the catalog.`, { href: getListingHref(data.listing._id), label: "View" });
  };
  return (
    <FormDialog title={title} action="Publish" wide onClose={onClose} onSubmit={publishAgent}>
      <div className="publish">
        <div className="stack">
          <Select
            label="Agent"
            hint="Everyone on this server will be able to read its files."
            autoFocus
            value={agent.slug}
            onChange={({ target }) => setSlug(target.value)}
          >
            {publishableAgents.map(({ slug, label }) => (
              <option key={slug} value={slug}>
                {label}
              </option>
            ))}
          </Select>
          <TextField key={agent.slug} label="Title" name="title" maxLength={200} defaultValue={agent.label} />
          <TextArea label="Summary" name="summary" maxLength={2000} placeholder="By default, its description" />
        </div>
        <SharePreview path={agent.anchorPath} />
      </div>
    </FormDialog>
  );
}
