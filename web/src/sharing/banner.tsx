import { Link2 } from "lucide-react";
import { useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { Link, useLocation } from "wouter";
import { KeyDialog } from "../agents/mcp-keys";
import { api, queryClient, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { formatCount } from "../ui/format";
import { Note } from "../ui/states";
import { ReplicaActions, StateBadge } from "./actions";
import { hasUpdate, formatOrigin, getReplicaError, useReplicas, type Replica } from "./replicas";

/** Shows the origin, state and required actions of replica above each tab of its agents. */
export default function ReplicaBanner({ replica, slug }: { replica: Replica; slug: string }) {
  const { ws, canEdit } = useShellContext();
  const [, navigate] = useLocation();
  useReplicas(true);

  // An update can change any displayed data, and can lock the agent.
  const renderedEtag = useRef(replica.appliedEtag);
  useEffect(() => {
    if (renderedEtag.current !== replica.appliedEtag) void queryClient.invalidateQueries();
    renderedEtag.current = replica.appliedEtag;
  }, [replica.appliedEtag]);

  const errorMessage = getReplicaError(replica);
  return (
    <section className="replica-banner" aria-label="Replica">
      <div className="row wrap">
        <p className="grow small">
          <Link2 />{" "}
          {replica.listingId ? (
            <Link href={`/market/${encodeURIComponent(replica.listingId)}`}>{formatOrigin(replica)}</Link>
          ) : (
            formatOrigin(replica)
          )}{" "}
          <span className="muted">· read-only</span>
        </p>
        <div className="row">
          <StateBadge replica={replica} />
          <ReplicaActions
            replica={replica}
            onDeleted={() => flushSync(() => navigate(`/w/${ws}`, { replace: true }))}
          />
        </div>
      </div>
      {errorMessage && <Note tone="warning">{errorMessage}</Note>}
      {canEdit && hasUpdate(replica) && <NewPermissionsNotice id={replica.id} />}
      {canEdit && <MissingKeys id={replica.id} slug={slug} />}
    </section>
  );
}

function NewPermissionsNotice({ id }: { id: string }) {
  const { ws } = useShellContext();
  const params = { path: { ws, id }, query: { limit: 1 } };
  const pendingCount = api.useQuery("get", "/v1/ws/{ws}/replicas/{id}/update", { params }).data?.newPowers.length;
  if (!pendingCount) return null;
  return (
    <Note tone="warning">
      An update requests {formatCount(pendingCount, "new permission")}. New permissions stay disabled until you review
      it.
    </Note>
  );
}

function MissingKeys({ id, slug }: { id: string; slug: string }) {
  const { ws } = useShellContext();
  const missing = api.useQuery("get", "/v1/ws/{ws}/replicas/{id}/missing-keys", { params: { path: { ws, id } } });
  return missing.data?.keys
    .filter(({ agent }) => agent === slug)
    .map((missingKey) => <MissingKey key={missingKey.server} {...missingKey} />);
}

function MissingKey({ agent, server, url }: Schemas["Key"]) {
  const [isConfirmOpen, setConfirmOpen] = useState(false);
  return (
    <Note tone="warning">
      <div className="row wrap">
        <span className="grow">The MCP server {server} needs a key of your own. Keys are never shared.</span>
        <Button onClick={() => setConfirmOpen(true)}>Add your key</Button>
      </div>
      {isConfirmOpen && (
        <KeyDialog slug={agent} name={server} origin={new URL(url).origin} onClose={() => setConfirmOpen(false)} />
      )}
    </Note>
  );
}
