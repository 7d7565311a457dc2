import { useQuery } from "@tanstack/react-query";
import { FileText } from "lucide-react";
import { useState } from "react";
import { maxTextBytes, decodeText } from "../agents/file-content";
import { Section } from "../agents/section";
import { escapePath, fetchOrThrow, type Schemas } from "../api/client";
import { Button } from "../ui/controls";
import { formatCount, formatBytes } from "../ui/format";
import { Dialog } from "../ui/overlays";
import { QueryResult } from "../ui/states";

type ListingFile = Schemas["ContainedFile"];
export type ListingDirectory = { id: string; contents: Schemas["Contents"] };

/** The number of files listed before "Show more". */
const initialVisibleCount = 8;

const getListingFileUrl = (id: string, path: string) =>
  `/v1/marketplace/${encodeURIComponent(id)}/files/${escapePath(path)}`;

/** Fetches the text of the listing file at path. The data is null if the file is missing, too large or binary. */
export function useListingFileText({ id, contents }: ListingDirectory, path: string) {
  return useQuery({
    queryKey: ["listing-file", id, contents.etag, path],
    staleTime: "static",
    queryFn: async ({ signal }) => {
      const file = contents.files.find((candidate) => candidate.path === path);
      if (!file || file.size > maxTextBytes) return null;
      const response = await fetchOrThrow(getListingFileUrl(id, path), { signal });
      return decodeText(new Uint8Array(await response.arrayBuffer())) ?? null;
    },
  });
}

/** Sorts root-level files first, because they describe the agent best. */
const compareRootFirst = (a: ListingFile, b: ListingFile) =>
  Number(a.path.includes("/")) - Number(b.path.includes("/"));

export function ListingFiles(directory: ListingDirectory) {
  const { files, fileCount, bytes } = directory.contents;
  const [isExpanded, setExpanded] = useState(false);
  const [selectedPath, setSelectedPath] = useState<string>();
  const visibleFiles = [...files].sort(compareRootFirst).slice(0, isExpanded ? undefined : initialVisibleCount);
  return (
    <Section
      title="Contents"
      description={`${formatCount(fileCount, "file")} · ${formatBytes(bytes)}. Open one to read it.`}
    >
      <ul className="list listing-files" aria-label="Files">
        {visibleFiles.map((file) => (
          <li key={file.path}>
            <Button tone="quiet" icon={FileText} onClick={() => setSelectedPath(file.path)}>
              <code className="grow truncate">{file.path}</code> {formatBytes(file.size)}
            </Button>
          </li>
        ))}
      </ul>
      {visibleFiles.length < files.length ? (
        <Button tone="quiet" onClick={() => setExpanded(true)}>
          Show more
        </Button>
      ) : (
        fileCount > files.length && (
          <p className="muted small">And {formatCount(fileCount - files.length, "more file")}.</p>
        )
      )}
      {selectedPath && (
        <FileDialog directory={directory} path={selectedPath} onClose={() => setSelectedPath(undefined)} />
      )}
    </Section>
  );
}

function FileDialog({ directory, path, onClose }: { directory: ListingDirectory; path: string; onClose: () => void }) {
  return (
    <Dialog title={path} wide onClose={onClose}>
      <QueryResult query={useListingFileText(directory, path)}>
        {(text) =>
          text === null ? (
            <p className="muted">
              This file is too large to show, or is not text.{" "}
              <a href={getListingFileUrl(directory.id, path)}>Download it</a>.
            </p>
          ) : (
            <pre className="listing-text" role="region" aria-label="Text" tabIndex={0}>
              {text}
            </pre>
          )
        }
      </QueryResult>
    </Dialog>
  );
}
