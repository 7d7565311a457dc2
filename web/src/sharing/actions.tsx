import { Ellipsis, Trash2, Unlink } from "lucide-react";
import { useState } from "react";
import { client, runWithPollingPaused } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button, IconButton } from "../ui/controls";
import { FormDialog, Menu, MenuItem } from "../ui/overlays";
import { Badge } from "../ui/states";
import { hasUpdate, type Replica } from "./replicas";
import { ReviewDialog } from "./review-dialog";

export function StateBadge({ replica }: { replica: Replica }) {
  if (replica.orphaned) return <Badge tone="warning">Orphaned</Badge>;
  return replica.state === "error" ? (
    <Badge tone="warning">Not up to date</Badge>
  ) : (
    <Badge tone="success">Following</Badge>
  );
}

/** The editor's actions for replica. onDeleted runs before queries are invalidated. */
export function ReplicaActions({ replica, onDeleted }: { replica: Replica; onDeleted?: () => void }) {
  const { ws, canEdit } = useShellContext();
  const [dialog, setDialog] = useState<"review" | "detach" | "delete">();
  if (!canEdit) return null;
  const params = { path: { ws, id: replica.id } };
  const closeDialog = () => setDialog(undefined);
  const detachLabel = replica.orphaned ? "Adopt" : "Detach";
  const removeLabel = replica.orphaned ? "Delete" : replica.from ? "Leave" : "Uninstall";
  return (
    <>
      {hasUpdate(replica) && <Button onClick={() => setDialog("review")}>Review update</Button>}
      {replica.orphaned && <Button onClick={() => setDialog("detach")}>Adopt</Button>}
      <Menu trigger={<IconButton label={`Actions for the replica ${replica.name}`} icon={Ellipsis} />}>
        <MenuItem icon={Unlink} onSelect={() => setDialog("detach")}>
          {detachLabel}
        </MenuItem>
        <MenuItem icon={Trash2} danger onSelect={() => setDialog("delete")}>
          {removeLabel}
        </MenuItem>
      </Menu>
      {dialog === "review" && <ReviewDialog id={replica.id} onClose={closeDialog} />}
      {dialog === "detach" && (
        <FormDialog
          title={`${detachLabel} ${replica.name}?`}
          action={detachLabel}
          onClose={closeDialog}
          onSubmit={() => client.POST("/v1/ws/{ws}/replicas/{id}/detach", { params })}
        >
          <p>
            <code>{replica.path}</code> becomes an ordinary folder, which you can edit and share. It keeps its chats and
            memory, and never gets another update.
          </p>
          {hasUpdate(replica) && <p>If its update requests new permissions, review and acknowledge that first.</p>}
        </FormDialog>
      )}
      {dialog === "delete" && (
        <FormDialog
          title={`${removeLabel} ${replica.name}?`}
          action={removeLabel}
          danger
          onClose={closeDialog}
          onSubmit={() =>
            runWithPollingPaused(() => client.DELETE("/v1/ws/{ws}/replicas/{id}", { params }).then(() => onDeleted?.()))
          }
        >
          <p>
            <code>{replica.path}</code> is deleted from the drive, including its onboarding and training data, and its
            agents are unregistered. To keep it, {detachLabel.toLowerCase()} it instead.
          </p>
        </FormDialog>
      )}
    </>
  );
}
