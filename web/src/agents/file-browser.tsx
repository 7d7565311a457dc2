import { Download, FileText } from "lucide-react";
import { useState, type ReactNode } from "react";
import { flushSync } from "react-dom";
import { useSearchParams } from "wouter";
import { useWritable } from "../sharing/replicas";
import { useShellContext } from "../shell/context";
import { IconButton } from "../ui/controls";
import { EmptyState } from "../ui/states";
import { startDownload, getZipUrl } from "./file-content";
import { ActionDialog, createActions, EntryMenu, type EntryAction } from "./entry-actions";
import { FileView } from "./file-view";
import OrphanedEdits from "./orphaned-edits";
import { joinPath, getBaseName, getRelativePath, isWithin } from "./paths";
import { FileTree, useTreeExpansion, type FileEntry } from "./tree";
import { useEdit, useEdits, useRelocateEdits } from "./unsaved-edits";

type FileBrowserProps = {
  root: string;
  /** The anchor ID of the agent whose directory is root, if any. */
  anchorId?: string;
  children: ReactNode;
};

/**
 * Shows the tree of root beside the file selected by the ?file= and ?line= parameters. Shows children if no file is
 * selected.
 */
export function FileBrowser({ root, anchorId, children }: FileBrowserProps) {
  const { ws } = useShellContext();
  const canEdit = useWritable(root);
  const [searchParams, setSearchParams] = useSearchParams();
  const file = joinPath(searchParams.get("file") ?? "");
  const path = file && !file.split("/").includes("..") ? joinPath(root, file) : "";
  const expansion = useTreeExpansion(path);
  const edits = useEdits();
  const agent = anchorId ? { anchorId, path: root } : undefined;
  useRelocateEdits(agent);
  const [action, setAction] = useState<EntryAction>();

  const openFile = (path?: string, replace = false) =>
    setSearchParams(path ? { file: getRelativePath(path, root) } : {}, { replace });
  const revealEntry = (entry: FileEntry) =>
    entry.type === "directory" ? expansion.expand(entry.path) : openFile(entry.path);
  // Unmount the old path synchronously; otherwise the refetch after the mutation would request it.
  const handleMoved = (from: string, to?: string) =>
    flushSync(() => {
      edits.moveEdits(from, to);
      expansion.collapse(from);
      if (isWithin(path, from)) openFile(to && joinPath(to, getRelativePath(path, from)), true);
    });

  return (
    <div className={`file-browser ${path ? "open" : ""}`}>
      <div className="file-browser-sidebar">
        <div className="file-browser-toolbar row">
          <h2 className="grow truncate">{getBaseName(root) || "All files"}</h2>
          {canEdit &&
            createActions.map(({ kind, label, icon }) => (
              <IconButton
                key={kind}
                label={label}
                icon={icon}
                onClick={() => setAction({ kind, entry: { path: root, type: "directory" } })}
              />
            ))}
          <IconButton label="Download all as zip" icon={Download} onClick={() => startDownload(getZipUrl(ws, root))} />
        </div>
        <OrphanedEdits openPath={path} />
        <FileTree
          root={root}
          selected={path}
          expansion={expansion}
          onSelect={(entry) => entry.type !== "directory" && entry.path !== path && openFile(entry.path)}
          renderActions={(entry, tabIndex) => (
            <>
              <UnsavedDot path={entry.path} />
              <EntryMenu entry={entry} tabIndex={tabIndex} onAction={setAction} />
            </>
          )}
        />
      </div>
      {path ? (
        <FileView
          key={path}
          path={path}
          agent={agent}
          title={file}
          line={parseInt(searchParams.get("line") ?? "") || undefined}
        />
      ) : (
        <EmptyState icon={FileText} title="Choose a file">
          {children}
        </EmptyState>
      )}
      {action && (
        <ActionDialog
          {...action}
          root={root}
          onCreated={revealEntry}
          onMoved={handleMoved}
          onClose={() => setAction(undefined)}
        />
      )}
    </div>
  );
}

function UnsavedDot({ path }: { path: string }) {
  return useEdit(path) && <span className="unsaved-dot" role="img" aria-label="Unsaved" title="Unsaved" />;
}
