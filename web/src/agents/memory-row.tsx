import { Pencil, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { client, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { IconButton, TextArea } from "../ui/controls";
import { formatRelativeTime } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { Badge } from "../ui/states";

const visibilityBadges = { personal: null, shared: <Badge>Shared</Badge>, workspace: <Badge>Workspace note</Badge> };

export function MemoryRow({ slug, memory }: { slug: string; memory: Schemas["Observation"] }) {
  const { ws } = useShellContext();
  const [dialog, setDialog] = useState<"edit" | "delete">();
  const closeDialog = () => setDialog(undefined);
  const route = "/v1/ws/{ws}/agents/{slug}/memory/{memoryId}";
  const params = { path: { ws, slug, memoryId: memory.id } };
  const excerpt = memory.content.slice(0, 60);
  return (
    <li>
      <div className="grow stack tight">
        <p>{memory.content}</p>
        <div className="row wrap small">
          <span className="muted">{formatRelativeTime(memory.createdAt)}</span>
          {memory.sessionId && <Link href={`/w/${ws}/s/${memory.sessionId}`}>Open its chat</Link>}
          {visibilityBadges[memory.audience]}
        </div>
      </div>
      {memory.editable && (
        <>
          <IconButton label={`Edit: ${excerpt}`} icon={Pencil} onClick={() => setDialog("edit")} />
          <IconButton label={`Delete: ${excerpt}`} icon={Trash2} onClick={() => setDialog("delete")} />
        </>
      )}
      {dialog === "edit" && (
        <MemoryDialog
          title="Edit this memory"
          content={memory.content}
          onSave={(content) => client.PATCH(route, { params, body: { content } })}
          onClose={closeDialog}
        />
      )}
      {dialog === "delete" && (
        <FormDialog
          title="Delete this memory?"
          action="Delete"
          danger
          onSubmit={() => client.DELETE(route, { params })}
          onClose={closeDialog}
        >
          <p>{memory.content}</p>
          {memory.sessionId && (
            <p className="muted small">The agent can still search the chat that it came from, until you delete that.</p>
          )}
        </FormDialog>
      )}
    </li>
  );
}

type MemoryDialogProps = {
  title: string;
  hint?: string;
  content?: string;
  onSave: (content: string) => Promise<unknown>;
  onClose: () => void;
};

export function MemoryDialog({ hint, content, onSave, ...dialog }: MemoryDialogProps) {
  return (
    <FormDialog action="Save" onSubmit={({ getText }) => onSave(getText("content"))} {...dialog}>
      <TextArea label="What to remember" name="content" hint={hint} defaultValue={content} required autoFocus />
    </FormDialog>
  );
}
