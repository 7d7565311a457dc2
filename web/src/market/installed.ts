import { api, type Schemas } from "../api/client";
import { getAgentHref } from "../agents/paths";
import { useShellContext } from "../shell/context";

export type Subscription = Schemas["Subscription"];

export const subscriptionsPath = "/v1/ws/{ws}/marketplace/subscriptions";

/** Polls the subscriptions and clones of the current workspace, because updates apply in the background. */
export function useSubscriptions() {
  const { ws } = useShellContext();
  return api.useQuery("get", subscriptionsPath, { params: { path: { ws } } }, { refetchInterval: 5_000 });
}

export const getAgentsQueryOptions = (ws: string) =>
  api.queryOptions("get", "/v1/ws/{ws}/agents", { params: { path: { ws } } });

/** Returns the URL of the agent with agentId, or undefined if it is not in list. */
export function getSubscriptionHref(
  ws: string,
  { agentId }: Subscription,
  list?: { agents: { id: string; slug: string }[] },
) {
  const agent = list?.agents.find(({ id }) => id === agentId);
  return agent && getAgentHref(ws, agent.slug);
}
