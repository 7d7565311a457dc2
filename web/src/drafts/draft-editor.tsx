import { useEffect, useState } from "react";
import { Button } from "../ui/controls";
import { DraftHeader } from "./header";
import { DraftPreview } from "./preview";
import type { Draft } from "./query";
import { SettingsForm } from "./settings-form";
import { useDraftActions } from "./use-draft-actions";
import { getFailedSteps, WarmUpStatus } from "./warm-up";

/** Shows the settings form of draft beside its preview chat. */
export function DraftEditor({ draft }: { draft: Draft }) {
  const { bot, status } = draft;
  const { editor, applyMutation, saveMutation, refetchDraft, sessions, sessionId, setSelectedSession } =
    useDraftActions(draft);
  const [pane, setPane] = useState<"chat" | "settings">("chat");
  const failed = status.phase === "error";
  const busy = applyMutation.isPending || saveMutation.isPending;

  const { setTab } = editor;
  const failedTab = getFailedSteps(status)[0]?.tab;
  useEffect(() => failedTab && setTab(failedTab), [failedTab, setTab]);

  const applyChanges = () =>
    applyMutation.mutate(undefined, { onSuccess: () => setPane("chat"), onError: () => setPane("settings") });
  function showDocuments() {
    setTab("documents");
    setPane("settings");
  }

  const warmUpNotice = status.phase !== "ready" && (
    <WarmUpStatus
      draft={draft}
      busy={busy}
      onFix={() => setPane("settings")}
      onRetry={applyChanges}
      onCheck={() => void refetchDraft()}
    />
  );
  const unappliedNotice = editor.isDirty && (
    <div className="draft-unapplied row">
      <span className="grow small">Apply your changes to try them in the chat.</span>
      <Button tone="primary" busy={busy} onClick={applyChanges}>
        Apply and chat
      </Button>
    </div>
  );

  return (
    <div className={`draft shows-${pane}`}>
      <DraftHeader
        draft={draft}
        saving={saveMutation.isPending}
        canSave={status.phase === "ready" && !busy}
        onSave={() => saveMutation.mutate()}
        onDiscarded={editor.reset}
      />
      <div className="draft-switch draft-narrow-only" role="group" aria-label="Show">
        <Button tone="quiet" aria-pressed={pane === "settings"} onClick={() => setPane("settings")}>
          Settings
        </Button>
        <Button tone="quiet" aria-pressed={pane === "chat"} onClick={() => setPane("chat")}>
          Chat
        </Button>
      </div>
      <div className="draft-panes">
        <section className="draft-settings" aria-label="Settings">
          <SettingsForm editor={editor} draftId={bot.chatbot_id} documents={bot.documents} onSubmit={applyChanges}>
            <span className="grow muted small">{editor.isDirty ? "Not applied yet" : "No changes to apply"}</span>
            {editor.isDirty && (
              <Button tone="quiet" disabled={busy} onClick={editor.reset}>
                Undo
              </Button>
            )}
            <Button type="submit" tone={editor.isDirty ? "primary" : undefined} disabled={!editor.isDirty} busy={busy}>
              {failed ? "Apply and retry" : "Apply"}
            </Button>
          </SettingsForm>
        </section>
        <DraftPreview
          bot={bot}
          sessions={sessions}
          sessionId={sessionId}
          onSessionChange={setSelectedSession}
          warmUpNotice={warmUpNotice}
          unappliedNotice={unappliedNotice}
          onShowDocuments={showDocuments}
        />
      </div>
    </div>
  );
}
