import {
  Bot,
  Download,
  Ellipsis,
  FilePlus,
  FolderPlus,
  Pencil,
  Share2,
  Trash2,
  Upload as UploadIcon,
} from "lucide-react";
import { client, getFileUrl, type Schemas, runWithPollingPaused } from "../api/client";
import { SharedPathNotice } from "../sharing/shared-notice";
import { useReplicaAt, useWritable } from "../sharing/replicas";
import { useShellContext } from "../shell/context";
import { IconButton, TextField, type FormFields } from "../ui/controls";
import { createLazyComponent } from "../ui/lazy-component";
import { FormDialog, Menu, MenuItem, MenuSeparator } from "../ui/overlays";
import { DeleteDialog } from "./delete-dialog";
import { createFile, startDownload, getZipUrl } from "./file-content";
import { joinUserInput, getBaseName, getRelativePath } from "./paths";
import RegisterDialog from "./register-dialog";
import type { FileEntry } from "./tree";
import { UploadDialog } from "./upload-dialog";

const ShareDialog = createLazyComponent(() => import("../sharing/share-dialog"), null);

export const createActions = [
  { kind: "file", label: "New file", icon: FilePlus },
  { kind: "folder", label: "New folder", icon: FolderPlus },
  { kind: "upload", label: "Upload files", icon: UploadIcon },
] as const;

export type EntryAction = {
  kind: (typeof createActions)[number]["kind"] | "rename" | "delete" | "register" | "share";
  entry: FileEntry;
};

type MenuProps = { entry: FileEntry; tabIndex: number; onAction: (action: EntryAction) => void };

export function EntryMenu({ entry, tabIndex, onAction }: MenuProps) {
  return (
    <Menu trigger={<IconButton label={`Actions for ${getBaseName(entry.path)}`} icon={Ellipsis} tabIndex={tabIndex} />}>
      <EntryMenuItems entry={entry} onAction={onAction} />
    </Menu>
  );
}

/** Rendered only while the menu is open, so that a large tree does not subscribe to the replica query once per row. */
function EntryMenuItems({ entry, onAction }: Omit<MenuProps, "tabIndex">) {
  const { ws, canEdit } = useShellContext();
  const writable = useWritable(entry.path);
  const replica = useReplicaAt(entry.path);
  const isDirectory = entry.type === "directory";
  const createHandler = (kind: EntryAction["kind"]) => () => onAction({ kind, entry });
  return (
    <>
      {writable && isDirectory && (
        <>
          {createActions.map(({ kind, label, icon }) => (
            <MenuItem key={kind} icon={icon} onSelect={createHandler(kind)}>
              {label}
            </MenuItem>
          ))}
          {!replica && (
            <>
              <MenuItem icon={Bot} onSelect={createHandler("register")}>
                Register as an agent
              </MenuItem>
              <MenuItem icon={Share2} onSelect={createHandler("share")}>
                Share
              </MenuItem>
            </>
          )}
          <MenuSeparator />
        </>
      )}
      <MenuItem icon={Download} onSelect={() => startDownload((isDirectory ? getZipUrl : getFileUrl)(ws, entry.path))}>
        {isDirectory ? "Download as zip" : "Download"}
      </MenuItem>
      {(writable || (canEdit && replica?.path === entry.path)) && (
        <MenuItem icon={Pencil} onSelect={createHandler("rename")}>
          Rename or move
        </MenuItem>
      )}
      {writable && (
        <MenuItem icon={Trash2} danger onSelect={createHandler("delete")}>
          Delete
        </MenuItem>
      )}
    </>
  );
}

type DialogProps = EntryAction & {
  root: string;
  onCreated: (entry: FileEntry) => void;
  /** to is undefined if the entry was deleted. */
  onMoved: (from: string, to?: string) => void;
  onClose: () => void;
};

export function ActionDialog({ kind, entry, root, onCreated, onMoved, onClose }: DialogProps) {
  const { ws } = useShellContext();
  const postFileAction = (body: Schemas["FileAction"]) =>
    client.POST("/v1/ws/{ws}/file-actions", { params: { path: { ws } }, body });

  async function createEntry(fields: FormFields) {
    const path = joinUserInput(entry.path, fields.getText("name"));
    await (kind === "file" ? createFile(ws, path, "") : postFileAction({ action: "mkdir", path }));
    onCreated({ path, type: kind === "file" ? "file" : "directory" });
  }
  async function moveEntry(fields: FormFields) {
    const to = joinUserInput(root, fields.getText("path"));
    if (to === entry.path) return;
    await runWithPollingPaused(async () => {
      await postFileAction({ action: "move", from: entry.path, to });
      onMoved(entry.path, to);
    });
  }

  switch (kind) {
    case "register":
      return <RegisterDialog directory={entry.path} onClose={onClose} />;
    case "share":
      return <ShareDialog path={entry.path} name={getBaseName(entry.path)} onClose={onClose} />;
    case "upload":
      return <UploadDialog title="Upload files" directory={entry.path} onClose={onClose} />;
    case "delete":
      return <DeleteDialog entry={entry} onDeleted={() => onMoved(entry.path)} onClose={onClose} />;
    case "rename":
      return (
        <FormDialog title={`Rename ${getBaseName(entry.path)}`} action="Rename" onClose={onClose} onSubmit={moveEntry}>
          <TextField
            label="Path"
            name="path"
            hint="To move it, change the folders in its path."
            defaultValue={getRelativePath(entry.path, root)}
            required
            autoFocus
          />
        </FormDialog>
      );
    default:
      return (
        <FormDialog title={`New ${kind}`} action="Create" onClose={onClose} onSubmit={createEntry}>
          <TextField
            label="Name"
            name="name"
            hint={entry.path && `It is created in ${entry.path}.`}
            required
            autoFocus
          />
          <SharedPathNotice path={entry.path} />
        </FormDialog>
      );
  }
}
