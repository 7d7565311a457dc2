import { Paperclip } from "lucide-react";
import { escapePath } from "../api/client";
import { formatBytes } from "../ui/format";
import { getSessionUrl, type SessionPath } from "./transcript";

type Attachment = { name: string; size: number };

type Props = {
  text?: string;
  files?: readonly Attachment[];
  /** The session from which files can be downloaded, once they are uploaded. */
  path?: SessionPath;
  /** The upload progress of files, from 0 to 1. */
  progress?: number;
};

export function Question({ text, files = [], path, progress }: Props) {
  return (
    <div className="chat-question">
      <FileLinks label="Attachments" files={files} path={path} />
      {files.length > 0 && progress !== undefined && <progress aria-label="Uploading" value={progress} />}
      <p dir="auto">{text}</p>
    </div>
  );
}

/** Download links for files in the work directory of the session at path. */
export function FileLinks({ label, files, path }: { label: string; files: readonly Attachment[]; path?: SessionPath }) {
  if (files.length === 0) return null;
  return (
    <div className="row wrap" role="group" aria-label={label}>
      {files.map((file, i) => (
        <a
          key={i}
          className="chat-chip"
          href={path && `${getSessionUrl(path)}/files/${escapePath(file.name)}`}
          download
        >
          <FileLabel file={file} />
        </a>
      ))}
    </div>
  );
}

export function FileLabel({ file }: { file: Attachment }) {
  return (
    <>
      <Paperclip />
      <span className="truncate">{file.name}</span>
      <span className="muted">{formatBytes(file.size)}</span>
    </>
  );
}
