import { BadgeCheck, Download } from "lucide-react";
import { Link } from "wouter";
import type { Schemas } from "../api/client";
import { formatCount } from "../ui/format";
import { Avatar } from "../ui/layout";
import { Badge } from "../ui/states";
import "./market.css";

export type Listing = Schemas["Listing"];

export const getListingHref = (id: string) => `/market/${encodeURIComponent(id)}`;

export const getListingParams = (listingId: string) => ({ params: { path: { listingId } } });

export function ListingIcon({ listing, size }: { listing: Listing; size?: number }) {
  return <Avatar name={listing.title} src={listing.iconUrl} size={size} />;
}

/** Shows the publisher and install count of listing. */
export function PublisherInfo({ listing: { official, publisher, installs } }: { listing: Listing }) {
  return (
    <div className="publisher-info row small muted">
      {official ? (
        <span className="official row">
          <BadgeCheck /> Official
        </span>
      ) : (
        <span className="truncate">By {publisher}</span>
      )}
      {installs > 0 && (
        <span className="row">
          <Download /> {formatCount(installs, "install")}
        </span>
      )}
    </div>
  );
}

export function ListingBadges({ listing }: { listing: Listing }) {
  return (
    <>
      {listing.quarantined && <Badge tone="error">Quarantined</Badge>}
      {listing.removed && <Badge>Removed</Badge>}
      {listing.suspended && <Badge tone="warning">Suspended</Badge>}
      {!listing.suspended && listing.lacks.length > 0 && <Badge tone="warning">Cannot run on this server</Badge>}
    </>
  );
}

export function ListingCards({ label, listings }: { label: string; listings: Listing[] }) {
  return (
    <ul className="agent-cards listing-cards" aria-label={label}>
      {listings.map((listing) => (
        <li key={listing._id}>
          <Link href={getListingHref(listing._id)} className="card stack tight">
            <div className="row">
              <ListingIcon listing={listing} size={3} />
              <div className="grow">
                <h2 className="truncate">{listing.title}</h2>
                <PublisherInfo listing={listing} />
              </div>
            </div>
            <p className="muted small">{listing.summary}</p>
            <div className="row wrap">
              <ListingBadges listing={listing} />
              {listing.tags.slice(0, listing.lacks.length > 0 ? 0 : 2).map((tag) => (
                <Badge key={tag}>{tag}</Badge>
              ))}
            </div>
          </Link>
        </li>
      ))}
    </ul>
  );
}
