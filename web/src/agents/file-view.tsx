import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import { useEffect, useEffectEvent, useState } from "react";
import { getFileUrl, hasStatus, queryClient } from "../api/client";
import { SharedPathNotice } from "../sharing/shared-notice";
import { useWritable } from "../sharing/replicas";
import { useShellContext } from "../shell/context";
import { Button, IconButton } from "../ui/controls";
import { createLazyComponent } from "../ui/lazy-component";
import { ErrorNote, QueryResult, Note } from "../ui/states";
import { BackLink } from "./back-link";
import { ConflictDialog, MoveEditDialog } from "./conflict-dialog";
import { startDownload, useFileContent, writeFile } from "./file-content";
import { isPdf, FilePreview } from "./file-preview";
import { getBaseName } from "./paths";
import { useEdit, useEdits, type AgentLocation, type Edit } from "./unsaved-edits";

const Editor = createLazyComponent(() => import("./editor"));

type FileViewProps = { path: string; agent?: AgentLocation; title: string; line?: number };

/** Shows the file at path: its unsaved edit if there is one, otherwise its polled content. */
export function FileView({ path, agent, title, line }: FileViewProps) {
  const { ws } = useShellContext();
  const canEdit = useWritable(path);
  const file = useFileContent(ws, path);
  const content = file.data;
  const edits = useEdits();
  const edit = useEdit(path);
  const [isCompareOpen, setCompareOpen] = useState(false);
  const [isMoveOpen, setMoveOpen] = useState(false);

  async function saveEdit({ text, etag }: Edit) {
    const newEtag = await writeFile(ws, path, text, etag);
    const latest = edits.getEdit(path); // the text may have changed during the request
    edits.setEdit(path, latest && latest.text !== text ? { ...latest, etag: newEtag } : undefined);
  }
  const saveMutation = useMutation({
    mutationFn: saveEdit,
    onError: async (error) => hasStatus(error, 412) && setCompareOpen((await file.refetch()).isSuccess),
  });
  const isDirty = edit !== undefined && edit.text !== content?.text;
  const hasConflict = isDirty && content !== undefined && edit.etag !== content.etag && !saveMutation.isPending;
  const text = isPdf(path) ? undefined : (edit?.text ?? content?.text); // a PDF can be valid UTF-8

  function handleChange(text: string) {
    const unchanged = text === content?.text && !saveMutation.isPending;
    edits.setEdit(
      path,
      unchanged ? undefined : { text, etag: isDirty ? edit.etag : content?.etag, agent: agent ?? edit?.agent },
    );
  }
  function handleSave() {
    if (hasConflict) setCompareOpen(true);
    else if (isDirty && canEdit && !saveMutation.isPending) saveMutation.mutate(edit);
  }
  useSaveShortcut(handleSave);

  // Discard an edit whose text equals the stored content.
  const isRedundantEdit = edit !== undefined && !isDirty && !saveMutation.isPending;
  useEffect(() => {
    if (isRedundantEdit) edits.setEdit(path, undefined);
  });

  // The agent's directory may have moved. Refetch the agent so that the edit moves before the next poll.
  const isMissing = hasConflict && content.kind === "missing";
  useEffect(() => {
    if (isMissing) void queryClient.invalidateQueries({ queryKey: ["get", "/v1/ws/{ws}/agents/{slug}/resolved"] });
  }, [isMissing]);

  return (
    <section aria-label={title}>
      <header className="file-browser-toolbar row">
        <BackLink />
        <h2 className="grow truncate">{title}</h2>
        {text !== undefined && (
          <span className="muted small" role="status">
            {isDirty ? "Unsaved" : canEdit ? "Saved" : "Read only"}
          </span>
        )}
        {content?.etag && (
          <IconButton label="Download" icon={Download} onClick={() => startDownload(getFileUrl(ws, path))} />
        )}
        {isDirty && !hasConflict && (
          <Button tone="quiet" onClick={() => edits.setEdit(path, undefined)}>
            Discard
          </Button>
        )}
        {canEdit && text !== undefined && (
          <Button
            tone="primary"
            disabled={!isDirty}
            busy={saveMutation.isPending}
            onClick={handleSave}
            title="Ctrl+S or ⌘S"
          >
            Save
          </Button>
        )}
      </header>
      <SharedPathNotice path={path} />
      {!hasStatus(saveMutation.error, 412) && <ErrorNote error={saveMutation.error} />}
      {hasConflict && (
        <Note tone="warning">
          <div className="row wrap">
            <span className="conflict-message">
              This file was {content.etag ? "changed" : "moved or deleted"} elsewhere while you were editing. Your text
              is not saved.
            </span>
            {isMissing && <Button onClick={() => setMoveOpen(true)}>Choose its new path</Button>}
            <Button onClick={() => setCompareOpen(true)}>Compare</Button>
          </div>
        </Note>
      )}
      {isMoveOpen && <MoveEditDialog path={path} onClose={() => setMoveOpen(false)} />}
      {hasConflict && isCompareOpen && (
        <ConflictDialog
          path={path}
          localText={edit.text}
          remoteFile={content}
          onKeepLocal={() => saveEdit({ text: edit.text, etag: content.etag })}
          onKeepRemote={() => edits.setEdit(path, undefined)}
          onClose={() => setCompareOpen(false)}
        />
      )}
      <QueryResult query={file}>
        {(content) =>
          text === undefined ? (
            <FilePreview path={path} content={content} onCreate={() => handleChange("")} />
          ) : (
            <Editor
              name={getBaseName(path)}
              text={text}
              original={content.text ?? text}
              line={line}
              readOnly={!canEdit}
              onChange={handleChange}
            />
          )
        }
      </QueryResult>
    </section>
  );
}

function useSaveShortcut(onSave: () => void) {
  const handleKeyDown = useEffectEvent((event: KeyboardEvent) => {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    onSave();
  });
  useEffect(() => {
    const listener = (event: KeyboardEvent) => handleKeyDown(event);
    addEventListener("keydown", listener);
    return () => removeEventListener("keydown", listener);
  }, []);
}
