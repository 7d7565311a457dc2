import { getFileUrl, type Schemas } from "../api/client";
import { isLocked } from "../onboarding/state";
import { useShellContext } from "../shell/context";
import { Avatar } from "../ui/layout";
import { Badge } from "../ui/states";

export type Agent = Schemas["ResolvedAgent"];
export type AgentSummary = Schemas["AgentSummary"];

export function AgentIcon({ agent, size }: { agent: AgentSummary; size?: number }) {
  const { ws } = useShellContext();
  const src = agent.icon && !agent.missing ? getFileUrl(ws, agent.path, agent.icon) : undefined;
  return <Avatar name={agent.label} src={src} size={size} />;
}

export function AgentBadges({ agent }: { agent: AgentSummary }) {
  return (
    <>
      {agent.slug === "root" && <Badge>Default</Badge>}
      {agent.disabled && <Badge>Disabled</Badge>}
      {isLocked(agent) && <Badge tone="warning">Needs setup</Badge>}
      {agent.missing && <Badge tone="error">Folder missing</Badge>}
    </>
  );
}
