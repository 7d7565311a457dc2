import { Cpu, LockKeyhole, TriangleAlert } from "lucide-react";
import { Link } from "wouter";
import type { Agent, AgentSummary } from "../agents/identity";
import { getAgentHref, getEditorHref, joinPath } from "../agents/paths";
import { useShellContext } from "../shell/context";
import { EmptyState } from "../ui/states";
import { MarkOnboardedButton } from "./controls";

/** Returns whether the model or app that onboarding requires is missing. */
export function isOnboardingBlocked({ needsModel, onboarding }: Agent): boolean {
  return needsModel === true || (onboarding.kind === "app" && !onboarding.appSlug);
}

/** Replaces the chat of a locked agent with the setup link, or with the reason that setup is blocked. */
export default function LockedAgent({ agent }: { agent: Agent }) {
  const { ws, canEdit } = useShellContext();
  if (canEdit && isOnboardingBlocked(agent))
    return agent.needsModel ? <NoModel agent={agent} /> : <NoApp agent={agent} />;
  return (
    <EmptyState
      icon={LockKeyhole}
      title={`${agent.label} is not set up yet`}
      action={
        canEdit && (
          <Link href={getAgentHref(ws, agent.slug, "setup")} className="button primary">
            Set up {agent.label}
          </Link>
        )
      }
    >
      {canEdit
        ? "It needs some information from you first. This happens once, for everyone in the workspace."
        : "Ask an editor of this workspace to set it up. It is then available to everyone."}
    </EmptyState>
  );
}

function NoModel({ agent }: { agent: AgentSummary }) {
  const { user } = useShellContext();
  return (
    <EmptyState
      icon={Cpu}
      title="Setup requires a model"
      action={
        <div className="row wrap">
          {user.admin && (
            <Link href="/admin/providers" className="button primary">
              Add a model
            </Link>
          )}
          <MarkOnboardedButton agent={agent} />
        </div>
      }
    >
      {agent.label} starts with an interview, and this server has no model that it can use.{" "}
      {user.admin ? "Add one, or skip the setup." : "Ask an administrator to add one, or skip the setup."}
    </EmptyState>
  );
}

function NoApp({ agent }: { agent: AgentSummary }) {
  const { ws } = useShellContext();
  return (
    <EmptyState
      icon={TriangleAlert}
      title="Its setup app is not registered"
      action={
        <div className="row wrap">
          <Link href={getEditorHref(ws, agent.slug, "agent.json")} className="button primary">
            Open agent.json
          </Link>
          <MarkOnboardedButton agent={agent} />
        </div>
      }
    >
      No app is registered at <code>{joinPath(agent.path, agent.onboarding.app ?? "")}</code>. Register the agent again
      with that app, or correct the path.
    </EmptyState>
  );
}
