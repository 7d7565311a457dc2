import { useQuery } from "@tanstack/react-query";
import { useEffect, useRef } from "react";
import { Link } from "wouter";
import { api, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { formatCount } from "../ui/format";
import { Avatar } from "../ui/layout";
import { Badge } from "../ui/states";
import { getAgentsQueryOptions, getSubscriptionHref } from "./installed";
import { getListingHref } from "./listing";
import { errorMessages } from "./errors";

/** Returns the official listing whose agent name or slug is name. */
function useOfficialListing(name: string) {
  const { data } = api.useQuery("get", "/v1/marketplace", { params: { query: { q: name } } });
  return data?.items.find((listing) => listing.official && (listing.agentName === name || listing.agentSlug === name));
}

function OfficialIcon({ name }: { name: string }) {
  return <Avatar name={name} src={useOfficialListing(name)?.iconUrl} size={2.6} />;
}

type RecommendationListProps = {
  recommendations: Schemas["Recommendation"][];
  selected: string[];
  onToggle: (name: string) => void;
};

export function RecommendationList({ recommendations, selected, onToggle }: RecommendationListProps) {
  if (recommendations.length === 0)
    return <p className="muted">Go back and try other words, or finish now and browse the marketplace later.</p>;
  return (
    <div className="recommendations" role="group" aria-label="Recommended agents">
      {recommendations.map(({ agentName, reason }) => (
        <label key={agentName} className="card choice">
          <OfficialIcon name={agentName} />
          <span className="grow">
            <strong>{agentName}</strong>
            <div className="muted small">{reason}</div>
          </span>
          <input type="checkbox" checked={selected.includes(agentName)} onChange={() => onToggle(agentName)} />
        </label>
      ))}
    </div>
  );
}

type InstallResult = Schemas["StarterResult"];

export function InstallResults({ results, onClose }: { results: InstallResult[]; onClose: () => void }) {
  const headingRef = useRef<HTMLHeadingElement>(null);
  useEffect(() => headingRef.current?.focus(), []); // the previously focused button has unmounted
  const installedCount = results.filter(({ ok }) => ok).length;
  return (
    <section className="hero-card setup-wizard card stack" aria-label="Workspace setup">
      <h2 ref={headingRef} tabIndex={-1}>
        {installedCount === results.length
          ? "Your agents are installed"
          : `Installed ${installedCount} of ${formatCount(results.length, "agent")}`}
      </h2>
      <ul className="list">
        {results.map((result) => (
          <InstallResultRow key={result.name} {...result} />
        ))}
      </ul>
      <div className="row wrap">
        <Button tone="primary" onClick={onClose}>
          Done
        </Button>
        <Link href="/market" className="button quiet">
          Browse the marketplace
        </Link>
      </div>
    </section>
  );
}

function InstallResultRow({ name, subscription, failure, campaign }: InstallResult) {
  const { ws } = useShellContext();
  const agents = useQuery(getAgentsQueryOptions(ws)).data;
  const listing = useOfficialListing(name);
  const href = subscription ? getSubscriptionHref(ws, subscription, agents) : listing && getListingHref(listing._id);
  return (
    <li>
      <OfficialIcon name={name} />
      <div className="grow">
        <strong>{subscription?.agentName ?? listing?.title ?? name}</strong>
        <p className="muted small">
          {campaign && "This server adds it to every workspace. "}
          {failure ? errorMessages[failure.error] : `In ${subscription?.path}`}
        </p>
      </div>
      {failure ? <Badge tone="error">Not installed</Badge> : <Badge tone="success">Installed</Badge>}
      {href && (
        <Link href={href} className="button">
          {failure ? "See listing" : "Open"}
        </Link>
      )}
    </li>
  );
}
