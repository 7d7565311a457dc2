import { queryOptions } from "@tanstack/react-query";
import { api, client, hasStatus, queryClient, type Schemas } from "../api/client";
import { draftsPath, isWarming, getIdlePollInterval, getWarmUpPollInterval, type Bot } from "./phase";

export type DraftStatus = Schemas["DraftStatus"];

export type Draft = {
  bot: Bot;
  status: DraftStatus;
  /** The poll interval in milliseconds, or undefined if the warm-up has timed out. */
  pollInterval: number | undefined;
};

export const getDraftParams = (id: string) => ({ params: { path: { chatbot_id: id } } });

/** Fetches draft id. It checks the list first, because requesting a deleted draft by ID returns 404. */
async function fetchDraft(id: string): Promise<Draft | null> {
  const list = (await client.GET(draftsPath)).data!;
  const bot = list.bots.find((draft) => draft.chatbot_id === id);
  const status = bot && (await client.GET("/api/v1/agents/user/{chatbot_id}/status", getDraftParams(id))).data;
  if (bot && status) {
    // status was fetched after list, so it takes precedence.
    const states = new Map(status.documents.map((state) => [state.name, state]));
    bot.documents = bot.documents.map((document) => ({ ...document, ...states.get(document.name) }));
    bot.phase = status.phase;
  }
  queryClient.setQueryData(api.queryOptions("get", draftsPath).queryKey, list);
  if (!bot || !status) return null;
  if (isWarming(status.phase)) return { bot, status, pollInterval: getWarmUpPollInterval(id) };
  // Document indexing continues after another warm-up step has failed.
  const hasPendingDocuments = status.documents.some((document) => document.state === "pending");
  return { bot, status, pollInterval: (hasPendingDocuments && getWarmUpPollInterval(id)) || getIdlePollInterval(bot) };
}

/** Returns the options that poll draft id and its status. The data is null once it is saved, discarded or expired. */
export function getDraftQueryOptions(id: string) {
  return queryOptions({
    queryKey: ["draft", id],
    queryFn: () =>
      fetchDraft(id).catch((error: unknown) => {
        if (hasStatus(error, 404)) return null;
        throw error;
      }),
    refetchInterval: (query) => query.state.data?.pollInterval ?? false,
    notifyOnChangeProps: "all", // rerender on each poll to update the remaining time
  });
}

/** Waits until the warm-up of draft id ends or times out. */
export async function waitForWarmUp(id: string): Promise<Draft | null> {
  for (;;) {
    const draft = await fetchDraft(id);
    if (!draft?.pollInterval || !isWarming(draft.status.phase)) return draft;
    await new Promise((resolve) => setTimeout(resolve, draft.pollInterval));
  }
}
