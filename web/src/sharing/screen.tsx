import { Link } from "wouter";
import { getAgentHref } from "../agents/paths";
import { Section } from "../agents/section";
import { useShellContext } from "../shell/context";
import { formatRelativeTime } from "../ui/format";
import { Page } from "../ui/layout";
import { QueryResult } from "../ui/states";
import { ReplicaActions, StateBadge } from "./actions";
import { OutgoingShares } from "./outgoing";
import { formatOrigin, getReplicaError, useReplicas, type Replica } from "./replicas";
import { ShareRequests } from "./requests";

export default function Sharing() {
  const { canEdit } = useShellContext();
  const replicas = useReplicas(true);
  return (
    <Page
      title="Sharing"
      description="A shared folder is added as a replica: a read-only copy that follows its origin."
      narrow
    >
      <div className="sharing stack">
        <ShareRequests />
        <Section title="Replicas in this workspace">
          <QueryResult query={replicas}>
            {(items) =>
              items.length === 0 ? (
                <p className="card muted">None yet. Shares that you accept and agents that you install appear here.</p>
              ) : (
                <ul className="list shares" aria-label="Replicas">
                  {items.map((replica) => (
                    <ReplicaRow key={replica.id} replica={replica} />
                  ))}
                </ul>
              )
            }
          </QueryResult>
        </Section>
        {canEdit && (
          <Section title="Shared from this workspace">
            <OutgoingShares>
              <p className="card muted">
                Nothing yet. Choose Share at the top of an agent, or in a folder's menu in the drive.
              </p>
            </OutgoingShares>
          </Section>
        )}
      </div>
    </Page>
  );
}

function ReplicaRow({ replica }: { replica: Replica }) {
  const { ws } = useShellContext();
  return (
    <li>
      <div className="grow">
        <Link href={replica.agentSlug ? getAgentHref(ws, replica.agentSlug) : `/w/${ws}/drive`}>{replica.name}</Link>
        <p className="muted small">
          {replica.path} · {formatOrigin(replica)} · updated {formatRelativeTime(replica.appliedAt)}
        </p>
        <p className="small">{getReplicaError(replica)}</p>
      </div>
      <div className="row">
        <StateBadge replica={replica} />
        <ReplicaActions replica={replica} />
      </div>
    </li>
  );
}
