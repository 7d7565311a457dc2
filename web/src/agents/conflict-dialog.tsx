import { useMutation } from "@tanstack/react-query";
import { useLocation } from "wouter";
import { queryClient } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button, TextArea, TextField, type FormFields } from "../ui/controls";
import { Dialog, FormDialog } from "../ui/overlays";
import { ErrorNote } from "../ui/states";
import { showToast } from "../ui/toast";
import { createFile, type FileContent } from "./file-content";
import { getDriveHref, joinUserInput, getBaseName } from "./paths";
import { useEdits } from "./unsaved-edits";

type ConflictProps = {
  path: string;
  localText: string;
  remoteFile: FileContent;
  onKeepLocal: () => Promise<void>;
  onKeepRemote: () => void;
  onClose: () => void;
};

/** Shows the local and remote versions of path side by side, and lets the user keep either or both. */
export function ConflictDialog({ path, localText, remoteFile, onKeepLocal, onKeepRemote, onClose }: ConflictProps) {
  const { ws } = useShellContext();
  const resolveMutation = useMutation({
    mutationFn: async (resolveConflict: () => Promise<void> | void) => {
      await resolveConflict();
      onClose();
    },
    onError: () => queryClient.invalidateQueries(),
  });
  async function keepBoth() {
    const copyPath = path.replace(/(\.[^./]+)?$/, `.mine-${Date.now().toString(36)}$1`);
    await createFile(ws, copyPath, localText);
    onKeepRemote();
    showToast(`Your version is saved as ${getBaseName(copyPath)}.`);
  }
  const placeholder = remoteFile.etag ? "(It cannot be shown as text.)" : "(The file was moved or deleted.)";
  return (
    <Dialog wide title={`Two versions of ${getBaseName(path)}`} onClose={onClose}>
      <p className="muted">
        The version that you choose replaces the other. Keeping both saves yours as a new file beside theirs.
      </p>
      <div className="versions">
        <TextArea label="Theirs (saved)" readOnly rows={12} value={remoteFile.text ?? placeholder} />
        <TextArea label="Mine (unsaved)" readOnly rows={12} value={localText} />
      </div>
      <ErrorNote error={resolveMutation.error} />
      <fieldset className="actions" disabled={resolveMutation.isPending}>
        <Button onClick={() => resolveMutation.mutate(onKeepRemote)}>Use theirs</Button>
        <Button onClick={() => resolveMutation.mutate(onKeepLocal)}>Use mine</Button>
        <Button tone="primary" onClick={() => resolveMutation.mutate(keepBoth)}>
          Keep both
        </Button>
      </fieldset>
    </Dialog>
  );
}

/** Moves the unsaved edit of the missing file at path to another path, and opens it there. It writes no file. */
export function MoveEditDialog({ path, onClose }: { path: string; onClose: () => void }) {
  const { ws } = useShellContext();
  const edits = useEdits();
  const [, navigate] = useLocation();
  function moveEdit({ getText }: FormFields) {
    const newPath = joinUserInput("", getText("path"));
    if (newPath !== path && edits.getEdit(newPath)) throw new Error(`${newPath} already has unsaved changes.`);
    edits.moveEdits(path, newPath);
    navigate(getDriveHref(ws, newPath));
    return Promise.resolve();
  }
  return (
    <FormDialog title={`New path of ${getBaseName(path)}`} action="Open" onClose={onClose} onSubmit={moveEdit}>
      <TextField
        label="Path"
        name="path"
        hint="Relative to the drive root. Your text opens there, still unsaved."
        defaultValue={path}
        required
        autoFocus
      />
    </FormDialog>
  );
}
