import { FolderPlus, Plus, SearchX, Sparkles } from "lucide-react";
import { useEffect, useState } from "react";
import { Link } from "wouter";
import { api, cursorPagination } from "../api/client";
import { useWorkspaceSetup } from "../market/use-workspace-setup";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { formatCount } from "../ui/format";
import { Page } from "../ui/layout";
import { createLazyComponent } from "../ui/lazy-component";
import { Badge, EmptyState, QueryResult, LoadMoreButton } from "../ui/states";
import "./agents.css";
import { AgentIcon, AgentBadges, type AgentSummary } from "./identity";
import { getAgentHref } from "./paths";

const RegisterDialog = createLazyComponent(() => import("./register-dialog"), null);

/** The filter field is shown if the agent count exceeds this value. */
const filterThreshold = 6;

export function Home() {
  const { ws, workspace, canEdit } = useShellContext();
  const [filter, setFilter] = useState("");
  const [isRegisterOpen, setRegisterOpen] = useState(false);
  const list = api.useInfiniteQuery(
    "get",
    "/v1/ws/{ws}/resolved-agents",
    { params: { path: { ws } } },
    cursorPagination,
  );
  const workspaceSetup = useWorkspaceSetup();
  const agents = workspaceSetup.isLoaded ? list.data?.pages.flatMap((page) => page.items) : undefined;

  // Filtering is client-side, so it needs every page.
  const { fetchNextPage } = list;
  const needsNextPage = filter !== "" && list.hasNextPage && !list.isFetching && !list.isError;
  useEffect(() => {
    if (needsNextPage) void fetchNextPage();
  }, [needsNextPage, fetchNextPage, list.data]);

  const actions = canEdit && (
    <>
      <Button icon={FolderPlus} onClick={() => setRegisterOpen(true)}>
        Register a folder
      </Button>
      <Link href="/new" className="button primary">
        <Plus /> {workspace.personal ? "New agent" : "New personal agent"}
      </Link>
    </>
  );
  return (
    <Page title="Agents" description="Choose one to chat with it, or to see how it works." actions={actions}>
      {workspaceSetup.card}
      <QueryResult query={{ ...list, data: agents }}>
        {(agents) => (
          <>
            {agents.length > filterThreshold && (
              <input
                type="search"
                className="input"
                aria-label="Filter agents"
                placeholder="Filter by name, description or tag"
                value={filter}
                onChange={(event) => setFilter(event.target.value)}
              />
            )}
            <AgentCards agents={agents.filter((agent) => matchesFilter(agent, filter))} />
            <LoadMoreButton query={list} />
            {agents.length === 1 && <EmptyAgentList />}
          </>
        )}
      </QueryResult>
      {isRegisterOpen && <RegisterDialog onClose={() => setRegisterOpen(false)} />}
    </Page>
  );
}

function matchesFilter({ label, slug, description, tags }: AgentSummary, filter: string): boolean {
  const text = [label, slug, description, ...tags].join(" ").toLowerCase();
  return filter.split(/\s+/).every((word) => text.includes(word.toLowerCase()));
}

function AgentCards({ agents }: { agents: AgentSummary[] }) {
  const { ws } = useShellContext();
  if (agents.length === 0)
    return (
      <EmptyState icon={SearchX} title="No agent matches">
        Try fewer or other words.
      </EmptyState>
    );
  return (
    <ul className="agent-cards" aria-label="Agents">
      {agents.map((agent) => (
        <li key={agent.slug}>
          <Link href={getAgentHref(ws, agent.slug)} className="card stack tight">
            <div className="row">
              <AgentIcon agent={agent} />
              <h2 className="grow truncate">{agent.label}</h2>
            </div>
            <p className="muted small">
              {agent.description ||
                (agent.slug === "root"
                  ? "Answers anything, and can work with every file in the drive."
                  : `In the folder ${agent.path}`)}
            </p>
            <div className="row wrap">
              <AgentBadges agent={agent} />
              {agent.problemCount > 0 && !agent.missing && (
                <Badge tone="warning">{formatCount(agent.problemCount, "problem")}</Badge>
              )}
            </div>
          </Link>
        </li>
      ))}
    </ul>
  );
}

function EmptyAgentList() {
  const { workspace, canEdit } = useShellContext();
  if (workspace.personal)
    return (
      <EmptyState
        icon={Sparkles}
        title="Create your own agent"
        action={
          <Link href="/new" className="button">
            Get started
          </Link>
        }
      >
        Give it instructions and a few documents, try it out, and keep it if you like its answers.
      </EmptyState>
    );
  return (
    <EmptyState icon={Sparkles} title="Add more agents">
      {canEdit
        ? "An agent is a folder of instructions and documents. Register one, and everyone here can chat with it."
        : "Agents that this workspace's editors add will appear here. Until then, chat with the default agent."}
    </EmptyState>
  );
}
