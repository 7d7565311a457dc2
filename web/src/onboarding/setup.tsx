import { useEffect } from "react";
import { Link, Redirect } from "wouter";
import type { Agent } from "../agents/identity";
import { getAgentHref } from "../agents/paths";
import { api, queryClient } from "../api/client";
import { AppFrame } from "../apps/frame";
import { Chat } from "../chat/chat";
import { useShellContext } from "../shell/context";
import { QueryResult, Note } from "../ui/states";
import { showToast } from "../ui/toast";
import { isOnboardingBlocked } from "./locked";
import { ResetOnboardingButton } from "./controls";
import "./onboarding.css";

/**
 * Runs the onboarding of agent. After completion a chat stays visible, so that its last message can be read, whereas an
 * app redirects.
 */
export default function OnboardingSetup({ agent }: { agent: Agent }) {
  const { ws, canEdit } = useShellContext();
  const { kind, owed: isPending, appSlug } = agent.onboarding;
  if (!canEdit || (isPending && isOnboardingBlocked(agent)))
    return <Redirect to={getAgentHref(ws, agent.slug)} replace />;
  if (kind === "chat") return <OnboardingChat agent={agent} />;
  if (!appSlug) return <Redirect to={getAgentHref(ws, agent.slug)} replace />;
  return isPending ? <AppFrame ws={ws} slug={appSlug} /> : <CompletionRedirect agent={agent} />;
}

function CompletionRedirect({ agent: { slug, label } }: { agent: Agent }) {
  const { ws } = useShellContext();
  useEffect(() => {
    showToast(`${label} is set up.`);
    void queryClient.invalidateQueries();
  }, [label]);
  return <Redirect to={getAgentHref(ws, slug)} replace />;
}

function OnboardingChat({ agent }: { agent: Agent }) {
  const { ws } = useShellContext();
  const { slug, label, onboarding } = agent;
  // This POST is idempotent, so it can be refetched like a query, which also detects a restarted session.
  const sessionQuery = api.useQuery(
    "post",
    "/v1/ws/{ws}/agents/{slug}/onboarding-session",
    { params: { path: { ws, slug } } },
    { gcTime: 0 },
  );
  const completionNotice = (
    <Note tone="success">
      {label} is set up. <Link href={getAgentHref(ws, slug)}>Start chatting</Link>
    </Note>
  );
  return (
    <QueryResult query={sessionQuery}>
      {({ sessionId }) => (
        <>
          {onboarding.owed && (
            <div className="setup-bar row">
              <p className="grow muted small">This workspace's editors share this conversation.</p>
              <ResetOnboardingButton agent={agent} />
            </div>
          )}
          <Chat
            ws={ws}
            agent={{ slug }}
            name={label}
            sessionId={sessionId}
            disabledNotice={!onboarding.owed && completionNotice}
          />
        </>
      )}
    </QueryResult>
  );
}
