import { useState } from "react";
import { api } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button, Form } from "../ui/controls";
import { Dialog } from "../ui/overlays";
import { ErrorNote } from "../ui/states";
import { OutgoingShares } from "./outgoing";
import { SharePreview } from "./preview";

export default function ShareDialog({ path, name, onClose }: { path: string; name: string; onClose: () => void }) {
  const { ws } = useShellContext();
  const [toEmail, setToEmail] = useState("");
  const shareMutation = api.useMutation("post", "/v1/ws/{ws}/shares", { onSuccess: () => setToEmail("") });
  return (
    <Dialog title={`Share ${name}`} onClose={onClose}>
      <div className="stack tight">
        <Form
          className="row"
          onSubmit={() => shareMutation.mutate({ params: { path: { ws } }, body: { path, toEmail } })}
        >
          <input
            className="input"
            type="email"
            aria-label="Email"
            placeholder="Their email"
            value={toEmail}
            onChange={(event) => setToEmail(event.target.value)}
            required
            autoFocus
          />
          <Button type="submit" tone="primary" busy={shareMutation.isPending}>
            Share
          </Button>
        </Form>
        <p className="muted small">
          They get a read-only copy that follows your edits. No email is sent: they find the offer under Sharing.
        </p>
      </div>
      <ErrorNote error={shareMutation.error} />
      <OutgoingShares path={path} />
      <SharePreview path={path} />
    </Dialog>
  );
}
