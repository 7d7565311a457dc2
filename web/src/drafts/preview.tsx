import { SquarePen } from "lucide-react";
import { useState, type ComponentProps, type ReactNode } from "react";
import { Chat } from "../chat/chat";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { formatCount } from "../ui/format";
import { QueryResult } from "../ui/states";
import type { Bot } from "./phase";

type Props = {
  bot: Bot;
  /** The query for the draft's latest session. */
  sessions: ComponentProps<typeof QueryResult>["query"];
  sessionId?: string;
  onSessionChange: (session: { id?: string }) => void;
  /** If warmUpNotice or unappliedNotice is set, it replaces the composer. */
  warmUpNotice: ReactNode;
  unappliedNotice: ReactNode;
  onShowDocuments: () => void;
};

/** The preview chat of a draft. */
export function DraftPreview({
  bot,
  sessions,
  sessionId,
  onSessionChange,
  warmUpNotice,
  unappliedNotice,
  onShowDocuments,
}: Props) {
  const { personalWorkspace } = useShellContext();
  const [restartCount, setRestartCount] = useState(0);
  const failedDocumentCount = bot.documents.filter(({ state }) => state === "failed").length;
  function startNewChat() {
    onSessionChange({});
    setRestartCount(restartCount + 1);
  }
  return (
    <section className="draft-preview" aria-label="Preview">
      <div className="draft-preview-bar row">
        <h2 className="grow">Preview</h2>
        {failedDocumentCount > 0 && (
          <button type="button" className="badge warning" onClick={onShowDocuments}>
            {formatCount(failedDocumentCount, "unreadable file")}
          </button>
        )}
        <Button tone="quiet" icon={SquarePen} disabled={!sessionId} onClick={startNewChat}>
          New chat
        </Button>
      </div>
      {warmUpNotice && !sessionId ? (
        <div className="draft-pending">{warmUpNotice}</div>
      ) : (
        <QueryResult query={sessions}>
          {() => (
            <Chat
              key={restartCount}
              ws={personalWorkspace.slug}
              agent={{ draftId: bot.chatbot_id }}
              name={bot.name ?? ""}
              sessionId={sessionId}
              onStarted={(id) => onSessionChange({ id })}
              disabledNotice={warmUpNotice || unappliedNotice || undefined}
            />
          )}
        </QueryResult>
      )}
    </section>
  );
}
