import { FileQuestion, FileX } from "lucide-react";
import { useSearchParams } from "wouter";
import { getFileUrl } from "../api/client";
import "../chat/chat.css";
import { useWritable } from "../sharing/replicas";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { formatBytes } from "../ui/format";
import { createLazyComponent } from "../ui/lazy-component";
import { EmptyState } from "../ui/states";
import { startDownload, maxTextBytes, type FileContent } from "./file-content";
import { getBaseName } from "./paths";

const PdfPages = createLazyComponent(() => import("../chat/pdf-pages"));

export const isPdf = (path: string) => /\.pdf$/i.test(path);

/**
 * Replaces the editor for a non-text file: an image, a PDF at the ?page= parameter, or an empty state with the reason.
 */
export function FilePreview({ path, content, onCreate }: { path: string; content: FileContent; onCreate: () => void }) {
  const { ws } = useShellContext();
  const canEdit = useWritable(path);
  const [searchParams] = useSearchParams();
  if (content.kind === "missing")
    return (
      <EmptyState
        icon={FileX}
        title="File not found"
        action={canEdit && !isPdf(path) && <Button onClick={onCreate}>Create file</Button>}
      >
        It may have been moved or deleted.
      </EmptyState>
    );
  const url = `${getFileUrl(ws, path)}?v=${encodeURIComponent(content.etag)}`;
  if (/\.(png|jpe?g|gif|webp|avif)$/i.test(path))
    return <img className="image-preview" src={url} alt={getBaseName(path)} />;
  if (isPdf(path))
    return (
      <div className="pdf-preview stack tight" role="region" aria-label="Pages" tabIndex={0}>
        <PdfPages key={url} url={url} initialPage={Math.max(1, parseInt(searchParams.get("page") ?? "") || 1)} />
      </div>
    );
  return (
    <EmptyState
      icon={FileQuestion}
      title={content.kind === "tooLarge" ? "This file is too large to show" : "This file is not UTF-8 text"}
      action={<Button onClick={() => startDownload(url)}>Download it</Button>}
    >
      The editor opens UTF-8 text of up to {formatBytes(maxTextBytes)}. Open this file in another program.
    </EmptyState>
  );
}
