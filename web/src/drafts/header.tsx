import { Trash2 } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { client } from "../api/client";
import { Button } from "../ui/controls";
import { Avatar } from "../ui/layout";
import { FormDialog } from "../ui/overlays";
import { Badge } from "../ui/states";
import { phaseBadges, formatRemainingTime } from "./phase";
import { getDraftParams, type Draft } from "./query";

type Props = { draft: Draft; saving: boolean; canSave: boolean; onSave: () => void; onDiscarded: () => void };

export function DraftHeader({ draft: { bot, status }, saving, canSave, onSave, onDiscarded }: Props) {
  const [, navigate] = useLocation();
  const [isDiscardOpen, setDiscardOpen] = useState(false);
  const { label, tone } = phaseBadges[status.phase];
  async function discardDraft() {
    await client.DELETE("/api/v1/agents/user/{chatbot_id}", getDraftParams(bot.chatbot_id));
    onDiscarded();
    navigate("/", { replace: true });
  }
  return (
    <header className="draft-header row wrap">
      <Avatar name={bot.name ?? ""} />
      <div className="grow">
        <h1 className="truncate">{bot.name}</h1>
        <div className="row wrap small muted">
          <Badge tone={tone}>{label}</Badge> Draft · {formatRemainingTime(bot)}
        </div>
      </div>
      <Button tone="quiet" icon={Trash2} disabled={saving} onClick={() => setDiscardOpen(true)}>
        Discard
      </Button>
      <Button
        tone="primary"
        disabled={!canSave}
        busy={saving}
        title={canSave ? undefined : "A draft can be saved once it is ready"}
        onClick={onSave}
      >
        Save
      </Button>
      {isDiscardOpen && (
        <FormDialog
          title="Discard this draft?"
          action="Discard"
          danger
          onSubmit={discardDraft}
          onClose={() => setDiscardOpen(false)}
        >
          <p>
            <strong>{bot.name}</strong> will be deleted, with its documents and chats. This cannot be undone.
          </p>
        </FormDialog>
      )}
    </header>
  );
}
