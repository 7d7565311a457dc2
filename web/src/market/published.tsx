import { useQuery } from "@tanstack/react-query";
import { Megaphone, Plus } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { api, client, cursorPagination } from "../api/client";
import { ResumeButton } from "../sharing/resume";
import { getWorkspaceLabel, useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { formatCount } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { EmptyState, ErrorNote, QueryResult, LoadMoreButton, Note } from "../ui/states";
import { MarketLayout } from "./layout";
import { getAgentsQueryOptions } from "./installed";
import { getListingHref, ListingIcon, ListingBadges, type Listing } from "./listing";
import { PublishDialog } from "./publish-dialog";
import { rethrowWithMessage, errorMessages } from "./errors";
import { SubscribersDialog } from "./subscribers";

export default function PublishedListings() {
  const { ws, workspace, canEdit } = useShellContext();
  const [isPublishOpen, setPublishOpen] = useState(false);
  const list = api.useInfiniteQuery("get", "/v1/ws/{ws}/listings", { params: { path: { ws } } }, cursorPagination);
  const listings = list.data?.pages.flatMap((page) => page.items);
  const isPublishingEnabled = list.data?.pages[0]?.publishing;
  const publishButton = canEdit && isPublishingEnabled && (
    <Button tone="primary" icon={Plus} onClick={() => setPublishOpen(true)}>
      Publish an agent
    </Button>
  );
  return (
    <MarketLayout actions={publishButton}>
      {isPublishingEnabled === false && <Note>{errorMessages.publishing_disabled}</Note>}
      <QueryResult query={{ ...list, data: listings }}>
        {(listings) =>
          listings.length === 0 ? (
            <EmptyState icon={Megaphone} title={`Nothing is published from ${getWorkspaceLabel(workspace)}`}>
              Everyone on this server can try and install an agent that an editor publishes, and gets its updates.
            </EmptyState>
          ) : (
            <ul className="list market-rows" aria-label="Published listings">
              {listings.map((listing) => (
                <ListingRow key={listing._id} listing={listing} />
              ))}
            </ul>
          )
        }
      </QueryResult>
      <LoadMoreButton query={list} />
      <RemovedListings />
      {isPublishOpen && <PublishDialog listings={listings ?? []} onClose={() => setPublishOpen(false)} />}
    </MarketLayout>
  );
}

/** Lists the removed listings whose subscribers still receive updates. */
function RemovedListings() {
  const { ws } = useShellContext();
  const params = { path: { ws }, query: { removed: true } };
  const list = api.useInfiniteQuery("get", "/v1/ws/{ws}/listings", { params }, cursorPagination);
  const listings = list.data?.pages.flatMap((page) => page.items);
  if (!listings?.length) return <ErrorNote error={list.error} />;
  return (
    <section className="stack tight">
      <h2>Removed, with subscribers</h2>
      <ul className="list market-rows" aria-label="Removed listings">
        {listings.map((listing) => (
          <ListingRow key={listing._id} listing={listing} />
        ))}
      </ul>
      <LoadMoreButton query={list} />
    </section>
  );
}

function ListingRow({ listing }: { listing: Listing }) {
  const { ws, canEdit } = useShellContext();
  const [isRemoveOpen, setRemoveOpen] = useState(false);
  const [showSubscribers, setShowSubscribers] = useState(false);
  const { _id, title, quarantined, removed, suspended } = listing;
  const withdrawn = quarantined || removed || suspended;
  const agents = useQuery({ ...getAgentsQueryOptions(ws), enabled: suspended }).data?.agents;
  const params = { path: { ws, listingId: _id } };
  return (
    <li>
      {/* Only an administrator can open a withdrawn listing or fetch its icon. */}
      <ListingIcon listing={withdrawn ? { ...listing, iconUrl: undefined } : listing} />
      <div className="grow">
        <div className="row wrap">
          {withdrawn ? <strong>{title}</strong> : <Link href={getListingHref(_id)}>{title}</Link>}
          <ListingBadges listing={listing} />
        </div>
        <p className="muted small">{[formatCount(listing.installs, "install"), ...listing.lacks].join(" · ")}</p>
      </div>
      {canEdit && (
        <div className="row wrap">
          {suspended && (
            <ResumeButton
              subject={title}
              recipients={removed ? "its subscribers" : "everyone on this server"}
              path={agents?.find(({ slug }) => slug === listing.agentSlug)?.anchorPath}
              onResume={() => client.POST("/v1/ws/{ws}/listings/{listingId}/resume", { params })}
            />
          )}
          <Button onClick={() => setShowSubscribers(true)}>Subscribers</Button>
          {!removed && <Button onClick={() => setRemoveOpen(true)}>Remove</Button>}
        </div>
      )}
      {showSubscribers && <SubscribersDialog listing={listing} onClose={() => setShowSubscribers(false)} />}
      {isRemoveOpen && (
        <FormDialog
          title={`Remove ${title} from the catalog?`}
          action="Remove"
          danger
          onClose={() => setRemoveOpen(false)}
          onSubmit={() => client.DELETE("/v1/ws/{ws}/listings/{listingId}", { params }).catch(rethrowWithMessage)}
        >
          <p>
            Nobody new can install it. Workspaces that have it keep it, and get your changes until you revoke them under
            Subscribers.
          </p>
        </FormDialog>
      )}
    </li>
  );
}
