import { useMutation, useQuery } from "@tanstack/react-query";
import { AppWindow, ArrowLeft, Bot, ClipboardList, Copy, Download, KeyRound, Play } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { parseConfig } from "../agents/config";
import { Section } from "../agents/section";
import { api, client, type Schemas } from "../api/client";
import { PermissionList } from "../sharing/permissions";
import { getWorkspaceLabel, useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { useTitle } from "../ui/layout";
import { ErrorNote, QueryResult, Note } from "../ui/states";
import { ListingFiles, useListingFileText, type ListingDirectory } from "./files";
import { InstallDialog } from "./install-dialog";
import { getAgentsQueryOptions, getSubscriptionHref, useSubscriptions } from "./installed";
import { PublisherInfo, ListingIcon, getListingParams, ListingBadges, type Listing } from "./listing";
import { QuarantineSection } from "./quarantine";
import { rethrowWithMessage } from "./errors";

type Contents = Schemas["Contents"];

export default function ListingScreen({ id }: { id: string }) {
  const page = api.useQuery("get", "/v1/marketplace/{listingId}", getListingParams(id));
  const { user } = useShellContext();
  useTitle(page.data?.listing.title ?? "Marketplace");
  return (
    <div className="listing page stack">
      <Link href="/market" className="listing-back button quiet">
        <ArrowLeft /> Marketplace
      </Link>
      <QueryResult query={page}>
        {({ listing, contents }) => (
          <>
            <ListingHeader listing={listing} />
            <div className="listing-body">
              <div className="stack">
                <FirstMessagePreview listing={listing} directory={{ id, contents }} />
                <ListingFiles id={id} contents={contents} />
              </div>
              <div className="stack">
                <div className="card">
                  <Section
                    title="Permissions requested"
                    description="Installing grants these permissions. Any that an update adds require your review."
                  >
                    <PermissionList permissions={contents.powers} />
                  </Section>
                </div>
                <InstallDetails contents={contents} />
                {user.admin && <QuarantineSection listing={listing} />}
              </div>
            </div>
          </>
        )}
      </QueryResult>
    </div>
  );
}

function ListingHeader({ listing }: { listing: Listing }) {
  return (
    <div className="hero-card card stack">
      <header className="row">
        <ListingIcon listing={listing} size={4.4} />
        <div className="grow stack tight">
          <h1>{listing.title}</h1>
          <PublisherInfo listing={listing} />
        </div>
      </header>
      {listing.summary && <p className="listing-summary">{listing.summary}</p>}
      <div className="listing-tags row wrap">
        <ListingBadges listing={listing} />
        {listing.tags.map((tag) => (
          <Link key={tag} className="badge" href={`/market?${new URLSearchParams({ tag })}`}>
            {tag}
          </Link>
        ))}
      </div>
      {listing.lacks.map((message) => (
        <Note key={message} tone="warning">
          {message}
        </Note>
      ))}
      {!listing.removed && !listing.quarantined && <ListingActions listing={listing} />}
    </div>
  );
}

function ListingActions({ listing }: { listing: Listing }) {
  const { ws, workspace, canEdit } = useShellContext();
  const [, navigate] = useLocation();
  const [dialog, setDialog] = useState<"install" | "clone">();
  const subscription = useSubscriptions().data?.subscriptions.find(
    ({ listingId, state }) => listingId === listing._id && state !== "detached",
  );
  const agents = useQuery({ ...getAgentsQueryOptions(ws), enabled: !!subscription }).data;
  const href = subscription && getSubscriptionHref(ws, subscription, agents);
  const tryMutation = useMutation({
    mutationFn: async () =>
      (await client.POST("/v1/marketplace/{listingId}/try", getListingParams(listing._id)).catch(rethrowWithMessage))
        .data!,
  });
  const startTrial = () =>
    tryMutation.mutate(undefined, { onSuccess: (draft) => navigate(`/drafts/${draft.chatbot_id}`) });
  return (
    <>
      <div className="row wrap">
        {href && (
          <Link href={href} className="button primary">
            Open
          </Link>
        )}
        {canEdit && (
          <Button tone={href ? undefined : "primary"} icon={Download} onClick={() => setDialog("install")}>
            {href ? "Install again" : "Install"}
          </Button>
        )}
        <Button icon={Play} busy={tryMutation.isPending} onClick={startTrial}>
          Try
        </Button>
        {canEdit && (
          <Button icon={Copy} onClick={() => setDialog("clone")}>
            Clone
          </Button>
        )}
      </div>
      <p className="muted small">
        Try opens a private draft.{" "}
        {canEdit
          ? "An install gets the publisher's updates, and a clone is yours to edit."
          : `An editor of ${getWorkspaceLabel(workspace)} can install it.`}
      </p>
      <ErrorNote error={tryMutation.error} />
      {dialog && <InstallDialog listing={listing} clone={dialog === "clone"} onClose={() => setDialog(undefined)} />}
    </>
  );
}

function FirstMessagePreview({ listing, directory }: { listing: Listing; directory: ListingDirectory }) {
  const message = parseConfig(useListingFileText(directory, "agent.json").data ?? "")?.suggestedFirstMessage;
  if (typeof message !== "string" || !message) return null;
  return (
    <Section title="How a chat starts">
      <div className="listing-first-message row">
        <ListingIcon listing={listing} size={2} />
        <p>{message}</p>
      </div>
    </Section>
  );
}

const onboardingDescriptions = { chat: "It starts with a short interview.", app: "It starts with a setup app." };

/** Lists the agents, apps, onboarding and keys that an installation includes or requires. */
function InstallDetails({ contents: { agents, keys } }: { contents: Contents }) {
  const details = [
    ...agents.flatMap(({ path, name, slug, onboarding, apps }) => [
      ...(path === "." ? [] : [{ Icon: Bot, text: `It includes another agent, ${name ?? slug}.` }]),
      ...(onboarding && path === "." ? [{ Icon: ClipboardList, text: onboardingDescriptions[onboarding] }] : []),
      ...apps.map((app) => ({ Icon: AppWindow, text: `It includes the app ${app}.` })),
    ]),
    ...keys.map(({ server }) => ({ Icon: KeyRound, text: `It needs a key of your own for ${server}.` })),
  ];
  if (details.length === 0) return null;
  return (
    <div className="card">
      <Section title="Once installed">
        <ul className="detail-list">
          {details.map(({ Icon, text }, i) => (
            <li key={i}>
              <Icon /> <span>{text}</span>
            </li>
          ))}
        </ul>
      </Section>
    </div>
  );
}
