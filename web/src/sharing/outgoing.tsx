import { useState, type ReactNode } from "react";
import { api, client, cursorPagination, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { formatRelativeTime } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { Badge, QueryResult, LoadMoreButton } from "../ui/states";
import { ResumeButton } from "./resume";

type Share = Schemas["OutgoingShare"];

/** Lists the shares of path, or of the entire drive if path is undefined. Renders children if there are none. */
export function OutgoingShares({ path, children }: { path?: string; children?: ReactNode }) {
  const { ws } = useShellContext();
  const list = api.useInfiniteQuery(
    "get",
    "/v1/ws/{ws}/shares",
    { params: { path: { ws }, query: { path } } },
    cursorPagination,
  );
  return (
    <QueryResult query={{ ...list, data: list.data?.pages.flatMap((page) => page.items) }}>
      {(shares) =>
        shares.length === 0 ? (
          children
        ) : (
          <>
            <ul className="list shares" aria-label="Shares">
              {shares.map((share) => (
                <ShareRow key={share.id} share={share} showPath={!path} />
              ))}
            </ul>
            <LoadMoreButton query={list} />
          </>
        )
      }
    </QueryResult>
  );
}

const stateDisplays = {
  pending: { badge: <Badge>Waiting</Badge>, actionLabel: "Revoke", effect: "They can no longer accept it." },
  accepted: {
    badge: <Badge tone="success">Following</Badge>,
    actionLabel: "Revoke",
    effect: "They keep the files that they have, and get no more updates.",
  },
  declined: { badge: <Badge>Declined</Badge>, actionLabel: "Remove", effect: "It is removed from this list." },
  left: { badge: <Badge>Left</Badge>, actionLabel: "Remove", effect: "It is removed from this list." },
};

function ShareRow({ share, showPath }: { share: Share; showPath: boolean }) {
  const { ws } = useShellContext();
  const [isConfirmOpen, setConfirmOpen] = useState(false);
  const { badge, actionLabel, effect } = stateDisplays[share.state];
  const suspended = share.suspended && (share.state === "pending" || share.state === "accepted");
  const params = { path: { ws, id: share.id } };
  return (
    <li>
      <div className="grow">
        {share.toEmail}
        <p className="muted small">
          {showPath ? `${share.path} · by ${share.fromEmail} · ` : "Offered "}
          {formatRelativeTime(share.createdAt)}
        </p>
      </div>
      <div className="row">
        {suspended ? <Badge tone="warning">Suspended</Badge> : badge}
        {suspended && (
          <ResumeButton
            subject={`${share.path} for ${share.toEmail}`}
            recipients={share.toEmail}
            path={share.path}
            onResume={() => client.POST("/v1/ws/{ws}/shares/{id}/resume", { params })}
          />
        )}
        <Button
          tone="quiet"
          aria-label={`${actionLabel} ${share.path} for ${share.toEmail}`}
          onClick={() => setConfirmOpen(true)}
        >
          {actionLabel}
        </Button>
      </div>
      {isConfirmOpen && (
        <FormDialog
          title={`${actionLabel} the share with ${share.toEmail}?`}
          action={actionLabel}
          danger
          onClose={() => setConfirmOpen(false)}
          onSubmit={() => client.DELETE("/v1/ws/{ws}/shares/{id}", { params })}
        >
          <p>{effect}</p>
        </FormDialog>
      )}
    </li>
  );
}
