import { useState } from "react";
import { api, client, cursorPagination, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { formatRelativeTime } from "../ui/format";
import { Dialog, FormDialog } from "../ui/overlays";
import { QueryResult, LoadMoreButton } from "../ui/states";
import type { Listing } from "./listing";

const route = "/v1/ws/{ws}/listings/{listingId}/subscribers";

/** Lists the workspaces that subscribe to listing, and revokes one or all of them. */
export function SubscribersDialog({ listing, onClose }: { listing: Listing; onClose: () => void }) {
  const { ws } = useShellContext();
  const [target, setTarget] = useState<Schemas["Subscriber"] | "all">();
  const path = { ws, listingId: listing._id };
  const list = api.useInfiniteQuery("get", route, { params: { path } }, cursorPagination);
  return (
    <Dialog title={`Subscribers of ${listing.title}`} onClose={onClose}>
      <QueryResult query={{ ...list, data: list.data?.pages.flatMap((page) => page.items) }}>
        {(subscribers) =>
          subscribers.length === 0 ? (
            <p className="muted">No workspace gets its updates.</p>
          ) : (
            <>
              <ul className="list" aria-label="Subscribers">
                {subscribers.map((subscriber) => (
                  <li key={subscriber.id}>
                    <div className="grow">
                      {subscriber.workspaceName}
                      <p className="muted small">
                        {subscriber.personal ? "Personal" : "Shared"} workspace · installed{" "}
                        {formatRelativeTime(subscriber.createdAt)}
                      </p>
                    </div>
                    <Button
                      tone="quiet"
                      aria-label={`Revoke ${subscriber.workspaceName}`}
                      onClick={() => setTarget(subscriber)}
                    >
                      Revoke
                    </Button>
                  </li>
                ))}
              </ul>
              <LoadMoreButton query={list} />
              <div className="actions">
                <Button onClick={() => setTarget("all")}>Revoke all</Button>
              </div>
            </>
          )
        }
      </QueryResult>
      {target && (
        <FormDialog
          title={`Stop updates to ${target === "all" ? "every subscriber" : target.workspaceName}?`}
          action="Revoke"
          danger
          onClose={() => setTarget(undefined)}
          onSubmit={() =>
            target === "all"
              ? client.DELETE(route, { params: { path } })
              : client.DELETE(`${route}/{subscriberId}`, { params: { path: { ...path, subscriberId: target.id } } })
          }
        >
          <p>They keep the files that they have, and get no more updates.</p>
          {!listing.removed && <p>Until you remove the listing, they can still read it and install it again.</p>}
        </FormDialog>
      )}
    </Dialog>
  );
}
