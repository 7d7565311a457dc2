import { FileText, Undo2, Upload, X } from "lucide-react";
import type { ReactNode } from "react";
import { ViewTextButton } from "../agents/view-text-button";
import { escapePath, type Schemas } from "../api/client";
import { IconButton, Spinner } from "../ui/controls";
import { formatCount, formatBytes } from "../ui/format";
import { Badge } from "../ui/states";
import type { Editor } from "./editor";

type Document = Schemas["Document"];

/**
 * Adds the files in added to the form. Duplicates are ignored, and a file with the name of a stored document replaces
 * it.
 */
export function addFiles({ files, values, setValues, setFiles }: Editor, stored: Document[], added: File[]) {
  const getFileKey = (file: File) => `${file.name}/${file.size}/${file.lastModified}`;
  const existingKeys = new Set(files.map(getFileKey));
  setFiles([...files, ...added.filter((file) => !existingKeys.has(getFileKey(file)))]);
  const names = new Set(added.map((file) => file.name));
  const replacedPaths = stored.filter(({ name }) => names.has(name)).map(({ path }) => path);
  if (replacedPaths.length > 0)
    setValues({ documents_remove: [...new Set([...(values.documents_remove ?? []), ...replacedPaths])] });
}

export function Documents({ editor, draftId, stored }: { editor: Editor; draftId?: string; stored: Document[] }) {
  const totalBytes = editor.files.reduce((sum, file) => sum + file.size, 0);
  const rows = stored.map((document) => (
    <StoredDocumentRow key={document.path} editor={editor} draftId={draftId} document={document} />
  ));
  let bytesLeft = (editor.uploadProgress ?? 0) * totalBytes; // files are uploaded in order
  for (const [i, file] of editor.files.entries()) {
    const progress = Math.min(1, Math.max(0, bytesLeft / (file.size || 1)));
    rows.push(<PendingFileRow key={i} editor={editor} file={file} progress={progress} />);
    bytesLeft -= file.size;
  }
  return (
    <>
      <label className="draft-picker">
        <Upload />
        <span>
          <strong>Drop documents here, or choose files</strong>
          <span className="muted small">PDF, Office, OpenDocument, EPUB, HTML, mail, images or text</span>
        </span>
        <input
          type="file"
          multiple
          className="visually-hidden"
          onChange={({ target }) => {
            addFiles(editor, stored, [...(target.files ?? [])]);
            target.value = "";
          }}
        />
      </label>
      {rows.length > 0 && (
        <ul className="list document-list" aria-label="Documents">
          {rows}
        </ul>
      )}
    </>
  );
}

function DocumentRow({ name, detail, children }: { name: string; detail: string; children: ReactNode }) {
  return (
    <li className="draft-file">
      <FileText />
      <div className="grow">
        {name}
        <div className="muted small">{detail}</div>
      </div>
      {children}
    </li>
  );
}

function PendingFileRow({ editor, file, progress }: { editor: Editor; file: File; progress: number }) {
  const isUploading = editor.uploadProgress !== undefined;
  const isRejected = editor.errorMessage?.includes(JSON.stringify(file.name));
  const state = !isUploading ? "To upload" : progress < 1 ? `${Math.round(progress * 100)}%` : "Uploaded";
  return (
    <DocumentRow name={file.name} detail={formatBytes(file.size) + (isRejected ? " · Remove it to continue." : "")}>
      {isRejected ? <Badge tone="error">Rejected</Badge> : <Badge>{state}</Badge>}
      <IconButton
        label={`Remove ${file.name}`}
        icon={X}
        disabled={isUploading}
        onClick={() => editor.setFiles(editor.files.filter((other) => other !== file))}
      />
    </DocumentRow>
  );
}

const stateBadges = {
  pending: (
    <Badge>
      <Spinner /> Reading…
    </Badge>
  ),
  ready: <Badge tone="success">Ready</Badge>,
  failed: <Badge tone="error">Unreadable</Badge>,
};

type StoredDocumentProps = { editor: Editor; draftId?: string; document: Document };

function StoredDocumentRow({ editor: { values, setValues }, draftId, document }: StoredDocumentProps) {
  const { name, path, pages, notes = [] } = document;
  const removedPaths = values.documents_remove ?? [];
  const isRemoved = removedPaths.includes(path);
  const details = [formatBytes(document.size), pages > 0 && formatCount(pages, "page"), ...notes].filter(Boolean);
  return (
    <DocumentRow name={name} detail={document.error ?? details.join(" · ")}>
      {isRemoved ? <Badge tone="warning">To remove</Badge> : stateBadges[document.state]}
      {draftId && (
        <ViewTextButton
          name={name}
          fileUrl={`/api/v1/agents/documents/${draftId}/${escapePath(name)}`}
          pageUrl={`/api/v1/agents/document-pages/${draftId}/${escapePath(name)}`}
        />
      )}
      <IconButton
        label={`${isRemoved ? "Keep" : "Remove"} ${name}`}
        icon={isRemoved ? Undo2 : X}
        onClick={() =>
          setValues({
            documents_remove: isRemoved ? removedPaths.filter((other) => other !== path) : [...removedPaths, path],
          })
        }
      />
    </DocumentRow>
  );
}
