import { Link, useLocation } from "wouter";
import { getAgentHref } from "../agents/paths";
import { api, getFileUrl, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { QueryResult, Note } from "../ui/states";
import { Chat } from "./chat";

type Agent = Schemas["ResolvedAgent"];

/**
 * The chat tab of agent. Shows its default session or, if isNewSession is set, a new session that navigates to its own
 * URL after the first message.
 */
export default function AgentChat({ agent, isNewSession }: { agent: Agent; isNewSession?: boolean }) {
  const { ws, canEdit } = useShellContext();
  const [, navigate] = useLocation();
  const { slug } = agent;
  const defaultSession = api.useQuery(
    "get",
    "/v1/ws/{ws}/agents/{slug}/sessions/default",
    { params: { path: { ws, slug } } },
    { enabled: !isNewSession, gcTime: 0 },
  );
  // An existing session continues even if the agent is disabled.
  const blocker = findBlocker({
    ...agent,
    disabled: agent.disabled && (isNewSession === true || !defaultSession.data?.session),
  });
  const chatProps = {
    ws,
    agent: { slug },
    name: agent.label,
    icon: agent.icon && !agent.missing ? getFileUrl(ws, agent.path, agent.icon) : undefined,
    firstMessage: agent.suggestedFirstMessage,
    disabledNotice: blocker && (
      <Note tone="warning">
        {blocker.reason}{" "}
        {canEdit ? (
          <Link href={getAgentHref(ws, slug, blocker.tab)}>{blocker.actionLabel}</Link>
        ) : (
          "Ask an editor of this workspace to fix this."
        )}
      </Note>
    ),
  };
  if (isNewSession) return <Chat {...chatProps} onStarted={(id) => navigate(`/w/${ws}/s/${id}`, { replace: true })} />;
  return (
    <QueryResult query={defaultSession}>
      {({ session }) => (
        <Chat
          {...chatProps}
          useDefault
          sessionId={session?.sessionId}
          onStarted={() => void defaultSession.refetch()}
        />
      )}
    </QueryResult>
  );
}

function findBlocker({ disabled, missing, path, problems: diagnostics }: Agent) {
  if (disabled)
    return { reason: "This agent is disabled.", actionLabel: "Enable it in its settings.", tab: "settings" };
  if (missing)
    return {
      reason: `This agent's folder, ${path}, is missing from the drive.`,
      actionLabel: "Restore it, or unregister the agent.",
      tab: "settings",
    };
  const diagnostic = diagnostics.find((p) => !p.warning);
  return (
    diagnostic && {
      reason: `This agent cannot answer while ${diagnostic.file} has a problem.`,
      actionLabel: "Fix it in its files.",
      tab: "files",
    }
  );
}
