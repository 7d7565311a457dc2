import { Link2 } from "lucide-react";
import { useRef, useState } from "react";
import { api, client, cursorPagination, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button, Select, type FormFields } from "../ui/controls";
import { formatCount, formatRelativeTime } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { Badge } from "../ui/states";
import { EmailField } from "./fields";
import { CopyableText, getDisplayName, PagedList, SecretDialog } from "./components";
import { getSelectedRole, RolePicker, roles } from "./roles";

type Invitation = Schemas["Invitation"];

const formatRecipient = ({ email }: Invitation) => email || "Anyone with an account";

export function Invitations() {
  const { ws, user } = useShellContext();
  const params = { path: { ws } };
  const invitationsQuery = api.useInfiniteQuery("get", "/v1/ws/{ws}/invitations", { params }, cursorPagination);
  const [isInviteOpen, setInviteOpen] = useState(false);
  const triggerRef = useRef<HTMLButtonElement>(null);
  const [created, setCreated] = useState<Schemas["CreatedInvitation"]>();
  const [invitationToRevoke, setInvitationToRevoke] = useState<Invitation>();

  async function createInvitation(fields: FormFields) {
    const body = {
      email: fields.getText("email").trim(),
      role: getSelectedRole(fields),
      expiresInDays: Number(fields.getText("days")),
    };
    setCreated((await client.POST("/v1/ws/{ws}/invitations", { params, body })).data);
  }
  return (
    <section className="stack">
      <div className="row">
        <h2 className="grow">Invitations</h2>
        <Button icon={Link2} ref={triggerRef} onClick={() => setInviteOpen(true)}>
          Invite by link
        </Button>
      </div>
      <PagedList
        label="Invitations"
        query={invitationsQuery}
        empty={
          <p className="card muted">No pending invitations. Create a link and send it to the person who should join.</p>
        }
      >
        {(invitation) => (
          <li key={invitation.id}>
            <div className="grow user-summary">
              <strong>{formatRecipient(invitation)}</strong>
              <p className="muted small">
                From {getDisplayName(invitation.createdBy)} · expires {formatRelativeTime(invitation.expiresAt)}
              </p>
            </div>
            <Badge>{roles[invitation.role].label}</Badge>
            <Button
              tone="quiet"
              aria-label={`Revoke: ${formatRecipient(invitation)}`}
              onClick={() => setInvitationToRevoke(invitation)}
            >
              Revoke
            </Button>
          </li>
        )}
      </PagedList>
      {isInviteOpen && (
        <FormDialog
          title="Invite by link"
          action="Create link"
          onClose={() => setInviteOpen(false)}
          onSubmit={createInvitation}
        >
          <EmailField
            label="Email (optional)"
            required={false}
            autoFocus
            hint={
              user.admin
                ? "If the email has no account, the recipient can create one. Without an email, any user can use the link."
                : "Without an email, any user can use the link. A new user needs an account from an administrator first."
            }
          />
          <RolePicker />
          <Select label="Expires after" name="days" defaultValue={7}>
            {[1, 7, 30].map((days) => (
              <option key={days} value={days}>
                {formatCount(days, "day")}
              </option>
            ))}
          </Select>
        </FormDialog>
      )}
      {created && !isInviteOpen && (
        <SecretDialog triggerRef={triggerRef} title="Your invitation link" onClose={() => setCreated(undefined)}>
          <CopyableText name="Link" text={created.url} />
          <p className="small">
            Roost sends no mail, so send it yourself. It works once.{" "}
            {created.invitation.newcomer && `The recipient chooses the password for ${created.invitation.email}.`}
          </p>
        </SecretDialog>
      )}
      {invitationToRevoke && (
        <FormDialog
          title="Revoke this invitation?"
          action="Revoke"
          danger
          onClose={() => setInvitationToRevoke(undefined)}
          onSubmit={() =>
            client.DELETE("/v1/ws/{ws}/invitations/{id}", { params: { path: { ws, id: invitationToRevoke.id } } })
          }
        >
          <p>The link{invitationToRevoke.email && ` for ${invitationToRevoke.email}`} stops working at once.</p>
        </FormDialog>
      )}
    </section>
  );
}
