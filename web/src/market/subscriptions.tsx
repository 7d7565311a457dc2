import { useQuery } from "@tanstack/react-query";
import { Store } from "lucide-react";
import { Link } from "wouter";
import { getFileUrl } from "../api/client";
import { ReplicaActions, StateBadge } from "../sharing/actions";
import { hasUpdate, getReplicaError, useReplicas } from "../sharing/replicas";
import { getWorkspaceLabel, useShellContext } from "../shell/context";
import { Spinner } from "../ui/controls";
import { formatRelativeTime } from "../ui/format";
import { Avatar } from "../ui/layout";
import { Badge, EmptyState, QueryResult } from "../ui/states";
import { MarketLayout } from "./layout";
import { getAgentsQueryOptions, getSubscriptionHref, useSubscriptions, type Subscription } from "./installed";

export default function Subscriptions() {
  const { workspace } = useShellContext();
  useReplicas(true);
  const catalogLink = (
    <Link href="/market" className="button primary">
      Browse the catalog
    </Link>
  );
  return (
    <MarketLayout>
      <QueryResult query={useSubscriptions()}>
        {({ subscriptions }) =>
          subscriptions.length === 0 ? (
            <EmptyState
              icon={Store}
              title={`Nothing is installed in ${getWorkspaceLabel(workspace)}`}
              action={catalogLink}
            >
              Agents that are installed or cloned from the catalog appear here, with their updates.
            </EmptyState>
          ) : (
            <ul className="list market-rows" aria-label="Subscriptions">
              {subscriptions.map((subscription) => (
                <SubscriptionRow key={subscription.id} subscription={subscription} />
              ))}
            </ul>
          )
        }
      </QueryResult>
    </MarketLayout>
  );
}

function SubscriptionRow({ subscription }: { subscription: Subscription }) {
  const { ws } = useShellContext();
  const { id, agentId, agentName, path, mode, state, lastAppliedAt } = subscription;
  const agents = useQuery(getAgentsQueryOptions(ws)).data;
  const icon = agents?.agents.find((agent) => agent.id === agentId)?.icon;
  const href = getSubscriptionHref(ws, subscription, agents);
  // A subscription in state active or error is a replica, and supports the same review, detach and uninstall actions.
  const replica = useReplicas().data?.find((candidate) => candidate.id === id && state !== "detached");
  const statusText =
    state === "detached" ? "yours to edit" : lastAppliedAt && `updated ${formatRelativeTime(lastAppliedAt)}`;
  return (
    <li>
      <Avatar name={agentName} src={icon && getFileUrl(ws, path, icon)} />
      <div className="grow">
        <div className="row wrap">
          {href ? <Link href={href}>{agentName}</Link> : <strong>{agentName}</strong>}
          {state === "installing" && (
            <Badge>
              <Spinner /> Installing
            </Badge>
          )}
          {state === "detached" && <Badge>{mode === "clone_once" ? "Clone" : "Detached"}</Badge>}
          {replica && <StateBadge replica={replica} />}
          {replica && hasUpdate(replica) && <Badge tone="warning">Update to review</Badge>}
        </div>
        <p className="muted small">{[path, statusText].filter(Boolean).join(" · ")}</p>
        {replica?.lastErrorCode && <p className="small">{getReplicaError(replica)}</p>}
      </div>
      {replica && <ReplicaActions replica={replica} />}
    </li>
  );
}
