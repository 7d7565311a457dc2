import { useState } from "react";
import { client } from "../api/client";
import { hasUpdate, useReplicaAt } from "../sharing/replicas";
import { ReviewDialog } from "../sharing/review-dialog";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import type { App } from "./model";

/** Lets an editor re-enable a replica's app whose installer has left. Renders nothing for other apps. */
export function TakeOverButton({ app }: { app: App }) {
  const { ws, canEdit } = useShellContext();
  const replica = useReplicaAt(app.path);
  const [isConfirmOpen, setConfirmOpen] = useState(false);
  if (!canEdit || !app.unattended || !replica) return null;
  const closeDialog = () => setConfirmOpen(false);
  // A takeover is an acknowledgement, so If-Match prevents it from enabling an unreviewed update.
  const params = { path: { ws, id: replica.id }, header: { "If-Match": replica.acknowledgedEtag } };
  return (
    <>
      <Button onClick={() => setConfirmOpen(true)}>Take over</Button>
      {isConfirmOpen && hasUpdate(replica) && <ReviewDialog id={replica.id} onClose={closeDialog} />}
      {isConfirmOpen && !hasUpdate(replica) && (
        <FormDialog
          title={`Take over ${app.name}?`}
          action="Take over"
          onClose={closeDialog}
          onSubmit={() => client.POST("/v1/ws/{ws}/replicas/{id}/acknowledge", { params })}
        >
          <p>
            The user who installed it has left. The apps of {replica.name} will act with your role, within their scopes.
          </p>
        </FormDialog>
      )}
    </>
  );
}
