import { FolderX, Share2, SquarePen } from "lucide-react";
import { useState } from "react";
import { Link, Redirect } from "wouter";
import { api } from "../api/client";
import { isLocked } from "../onboarding/state";
import { useReplicaAt, useReplicas } from "../sharing/replicas";
import { useShellContext } from "../shell/context";
import { IconButton } from "../ui/controls";
import { formatCount } from "../ui/format";
import { useTitle } from "../ui/layout";
import { createLazyComponent } from "../ui/lazy-component";
import { Badge, EmptyState, QueryResult } from "../ui/states";
import { AgentIcon, AgentBadges, type Agent } from "./identity";
import { getAgentHref } from "./paths";

const AgentChat = createLazyComponent(() => import("../chat/agent-chat"));
const LockedAgent = createLazyComponent(() => import("../onboarding/locked"));
const OnboardingSetup = createLazyComponent(() => import("../onboarding/setup"));
const OrphanedEdits = createLazyComponent(() => import("./orphaned-edits"), null);
const ReplicaBanner = createLazyComponent(() => import("../sharing/banner"), null);
const ShareDialog = createLazyComponent(() => import("../sharing/share-dialog"), null);

const tabs = [
  { id: "files", label: "Files", View: createLazyComponent(() => import("./files")), needsDirectory: true },
  { id: "knowledge", label: "Knowledge", View: createLazyComponent(() => import("./knowledge")), needsDirectory: true },
  { id: "skills", label: "Skills", View: createLazyComponent(() => import("./skills")), needsDirectory: true },
  { id: "training", label: "Training", View: createLazyComponent(() => import("./training")), needsDirectory: true },
  { id: "apps", label: "Apps", View: createLazyComponent(() => import("../apps/tab")) },
  { id: "memory", label: "Memory", View: createLazyComponent(() => import("./memory")) },
  { id: "history", label: "History", View: createLazyComponent(() => import("./history")) },
  { id: "settings", label: "Settings", View: createLazyComponent(() => import("./settings")), editorsOnly: true },
];

export default function AgentScreen({ slug, tab }: { slug: string; tab?: string }) {
  const { ws } = useShellContext();
  const agent = api.useQuery(
    "get",
    "/v1/ws/{ws}/agents/{slug}/resolved",
    { params: { path: { ws, slug } } },
    { refetchInterval: ({ state }) => getPollInterval(state.data, tab) },
  );
  // The available controls depend on whether the agent is a replica, so wait for the replica list.
  const data = useReplicas().isFetched ? agent.data : undefined;
  return <QueryResult query={{ ...agent, data }}>{(agent) => <AgentLayout agent={agent} tab={tab} />}</QueryResult>;
}

/**
 * Returns the poll interval in milliseconds, or false. An app or another user can unlock a locked agent at any time,
 * and the directory shown in tab can change on disk.
 */
function getPollInterval(agent?: Agent, tab?: string): number | false {
  if (!agent) return false;
  if (isLocked(agent)) return tab === "setup" && agent.onboarding.kind === "app" ? 500 : 2_000;
  if (!tabs.some((t) => t.id === tab && t.needsDirectory)) return false;
  return agent.vectors === "building" || agent.documents.some(({ state }) => state === "pending") ? 1_000 : 5_000;
}

function AgentLayout({ agent, tab }: { agent: Agent; tab?: string }) {
  const { ws, canEdit } = useShellContext();
  const replica = useReplicaAt(agent.path);
  const [isShareOpen, setShareOpen] = useState(false);
  const visibleTabs = tabs
    .filter(({ editorsOnly }) => canEdit || !editorsOnly)
    .filter(({ id }) => id !== "apps" || agent.slug !== "root")
    .filter(({ id }) => id !== "training" || agent.trainable);
  const activeTab = visibleTabs.find(({ id }) => id === tab);
  useTitle(activeTab ? `${activeTab.label} · ${agent.label}` : agent.label);
  if (tab && tab !== "new" && tab !== "setup" && !activeTab)
    return <Redirect to={getAgentHref(ws, agent.slug)} replace />;
  return (
    <>
      <header className="agent-header">
        <div className="row">
          <AgentIcon agent={agent} size={2} />
          <h1 className="truncate">{agent.label}</h1>
          <AgentBadges agent={agent} />
          <span className="grow" />
          {canEdit && !replica && !agent.missing && agent.slug !== "root" && (
            <IconButton label="Share" icon={Share2} onClick={() => setShareOpen(true)} />
          )}
          {!agent.disabled && !isLocked(agent) && (
            <Link href={getAgentHref(ws, agent.slug, "new")} className="button">
              <SquarePen /> New chat
            </Link>
          )}
        </div>
        <nav className="tabs" aria-label="Agent">
          <Link href={getAgentHref(ws, agent.slug)} aria-current={activeTab ? undefined : "page"}>
            {isLocked(agent) ? "Setup" : "Chat"}
          </Link>
          {visibleTabs.map(({ id, label }) => (
            <Link key={id} href={getAgentHref(ws, agent.slug, id)} aria-current={id === tab ? "page" : undefined}>
              {label}
              {id === "files" && agent.problemCount > 0 && (
                <Badge tone="warning">{formatCount(agent.problemCount, "problem")}</Badge>
              )}
            </Link>
          ))}
        </nav>
      </header>
      {replica && <ReplicaBanner replica={replica} slug={agent.slug} />}
      {isShareOpen && <ShareDialog path={agent.path} name={agent.label} onClose={() => setShareOpen(false)} />}

      {!activeTab ? (
        <ChatTab agent={agent} tab={tab} />
      ) : activeTab.needsDirectory && agent.missing ? (
        <>
          <OrphanedEdits />
          <MissingDirectory agent={agent} />
        </>
      ) : (
        <activeTab.View agent={agent} />
      )}
    </>
  );
}

/** The first tab: the chat, or the onboarding screen while onboarding is pending. */
function ChatTab({ agent, tab }: { agent: Agent; tab?: string }) {
  if (tab === "setup") return <OnboardingSetup agent={agent} />;
  return isLocked(agent) ? (
    <LockedAgent agent={agent} />
  ) : (
    <AgentChat key={tab} agent={agent} isNewSession={tab === "new"} />
  );
}

function MissingDirectory({ agent }: { agent: Agent }) {
  const { ws } = useShellContext();
  return (
    <EmptyState
      icon={FolderX}
      title="This agent's folder is missing"
      action={
        <Link href={getAgentHref(ws, agent.slug, "history")} className="button">
          Open its history
        </Link>
      }
    >
      The drive has no <code>{agent.path}</code>. An editor can recreate it, or restore it by rolling back.
    </EmptyState>
  );
}
