import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { useLocation } from "wouter";
import { getAgentHref } from "../agents/paths";
import { api, client, queryClient } from "../api/client";
import { useShellContext } from "../shell/context";
import { showToast } from "../ui/toast";
import { useEditor } from "./editor";
import { draftsPath, resetWarmUpTimer, type Bot } from "./phase";
import { getDraftParams, getDraftQueryOptions, waitForWarmUp, type Draft } from "./query";

/** Returns the URL of the saved agent bot. The base name of its directory is its slug. */
export const getSavedAgentHref = (ws: string, bot: Bot) => getAgentHref(ws, bot.path?.split("/").at(-1) ?? "");

/** Returns a draft's form, current session, and apply and save mutations. Saving applies pending changes first. */
export function useDraftActions({ bot }: Draft) {
  const id = bot.chatbot_id;
  const ws = useShellContext().personalWorkspace.slug;
  const [, navigate] = useLocation();
  const editor = useEditor(id, bot);
  const sessions = api.useQuery("get", "/v1/ws/{ws}/agent/sessions", {
    params: { path: { ws }, query: { anchorId: id, limit: 1 } },
  });
  const [selectedSession, setSelectedSession] = useState<{ id?: string }>(); // undefined selects the latest session
  const sessionId = selectedSession ? selectedSession.id : sessions.data?.items[0]?.sessionId;
  const { queryKey } = getDraftQueryOptions(id);

  function refetchDraft() {
    resetWarmUpTimer(id);
    return queryClient.invalidateQueries({ queryKey });
  }
  const sendChanges = () => editor.submitSettings("PATCH", draftsPath + id, editor.changes, refetchDraft);
  const applyMutation = useMutation({ mutationFn: sendChanges });
  const saveMutation = useMutation({
    async mutationFn() {
      if (editor.isDirty) await sendChanges();
      if ((await waitForWarmUp(id))?.status.phase !== "ready") throw new Error("The draft is not ready.");
      return (await client.PUT("/api/v1/agents/user/{chatbot_id}", getDraftParams(id))).data!;
    },
    onError: (error) => showToast(`Not saved. ${error.message}`),
    onSuccess(saved) {
      showToast(`${saved.name} is saved.`);
      if (location.pathname === `/drafts/${id}`)
        navigate(sessionId ? `/w/${ws}/s/${sessionId}` : getSavedAgentHref(ws, saved), { replace: true });
    },
  });
  return { editor, applyMutation, saveMutation, refetchDraft, sessions, sessionId, setSelectedSession };
}
