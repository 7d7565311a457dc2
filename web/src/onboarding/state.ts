import { api, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";

/** Returns whether onboarding is pending. An agent with an unreadable directory shows that error instead. */
export function isLocked({ onboarding }: Schemas["AgentSummary"]): boolean {
  return onboarding.owed && onboarding.kind !== "unknown";
}

/** Returns the mutation that sets onboarded for agent slug. false locks the agent and restarts its onboarding. */
export function useSetOnboarded(slug: string) {
  const { ws } = useShellContext();
  const mutation = api.useMutation("post", "/v1/ws/{ws}/agents/{slug}/onboarded");
  return {
    ...mutation,
    buildRequest: (onboarded: boolean) => ({ params: { path: { ws, slug } }, body: { onboarded } }),
  };
}
