import { ArrowRightLeft, Ellipsis, Unlink, UserCheck, UserX } from "lucide-react";
import { useState, type ReactNode } from "react";
import { api, client, type Schemas } from "../api/client";
import { EmailField, NewPasswordField } from "../users/fields";
import { getDisplayName, UserSummary } from "../users/components";
import { useSignOn } from "../users/sign-on";
import { useShellContext } from "../shell/context";
import { Button, IconButton, type FormFields } from "../ui/controls";
import { Dialog, FormDialog, Menu, MenuItem } from "../ui/overlays";
import { Badge, QueryResult } from "../ui/states";
import { showToast } from "../ui/toast";

export const initialPasswordHint = "At least 8 characters. Send it to the user, who can change it under Your account.";

type DialogProps = { name: string; params: { path: { id: number } }; onClose: () => void };

export function UserRow({ user }: { user: Schemas["Profile"] }) {
  const isCurrentUser = useShellContext().user.id === user.id;
  const { sso, passwordsEnabled } = useSignOn();
  const [dialog, setDialog] = useState<{ Component: (props: DialogProps) => ReactNode }>();
  const createDialogOpener = (Component: (props: DialogProps) => ReactNode) => () => setDialog({ Component });
  const name = getDisplayName(user);
  const isActive = !user.deactivatedAt;
  return (
    <li>
      <UserSummary user={user} isCurrentUser={isCurrentUser} />
      {user.admin && <Badge>Administrator</Badge>}
      {!isActive && <Badge tone="warning">Deactivated</Badge>}
      {isActive && sso && user.linked && <Badge>Single sign-on</Badge>}
      {isActive && !passwordsEnabled && !user.linked && user.hasPassword && (
        <Badge tone="warning">Needs a sign-on reset</Badge>
      )}
      {!isCurrentUser && isActive && passwordsEnabled && (
        <Button tone="quiet" aria-label={`Reset password of ${name}`} onClick={createDialogOpener(ResetPasswordDialog)}>
          Reset password
        </Button>
      )}
      {!isCurrentUser && (
        <Menu trigger={<IconButton label={`More for ${name}`} icon={Ellipsis} />}>
          {isActive && sso && (
            <MenuItem icon={Unlink} onSelect={createDialogOpener(ResetSignOnDialog)}>
              Reset sign-on
            </MenuItem>
          )}
          {isActive ? (
            <MenuItem icon={UserX} danger onSelect={createDialogOpener(DeactivateDialog)}>
              Deactivate
            </MenuItem>
          ) : (
            <>
              <MenuItem icon={ArrowRightLeft} onSelect={createDialogOpener(TransferOwnershipDialog)}>
                Transfer ownership
              </MenuItem>
              <MenuItem icon={UserCheck} onSelect={createDialogOpener(ReactivateDialog)}>
                Reactivate
              </MenuItem>
            </>
          )}
        </Menu>
      )}
      {dialog && (
        <dialog.Component name={name} params={{ path: { id: user.id } }} onClose={() => setDialog(undefined)} />
      )}
    </li>
  );
}

function ResetPasswordDialog({ name, params, onClose }: DialogProps) {
  async function resetPassword({ getText }: FormFields) {
    await client.POST("/v1/users/{id}/password", { params, body: { password: getText("password") } });
    showToast(`${name} has a new password.`);
  }
  return (
    <FormDialog
      title={`Reset the password of ${name}`}
      action="Reset password"
      onClose={onClose}
      onSubmit={resetPassword}
    >
      <p className="muted">They are signed out everywhere. Their API keys remain valid.</p>
      <NewPasswordField label="New password" hint={initialPasswordHint} autoFocus />
    </FormDialog>
  );
}

function ResetSignOnDialog({ name, params, onClose }: DialogProps) {
  async function resetSignOn() {
    await client.DELETE("/v1/users/{id}/sign-on", { params });
    showToast(`The next single sign-on of ${name} links their account.`);
  }
  return (
    <FormDialog
      title={`Reset the sign-on of ${name}?`}
      action="Reset sign-on"
      danger
      onClose={onClose}
      onSubmit={resetSignOn}
    >
      <p>
        They lose their password and are signed out everywhere. The next user to use single sign-on with their email
        gets the account and its chats, so check that the address is theirs.
      </p>
    </FormDialog>
  );
}

function DeactivateDialog({ name, params, onClose }: DialogProps) {
  const deactivateUser = () => client.POST("/v1/users/{id}/deactivate", { params });
  return (
    <FormDialog title={`Deactivate ${name}?`} action="Deactivate" danger onClose={onClose} onSubmit={deactivateUser}>
      <p>
        Their sign-ins, API keys, invitations and running chats end at once, and the apps that they registered stop.
      </p>
      <p className="muted">
        Their agents and chats are kept. You can transfer ownership of their agents, or reactivate them.
      </p>
    </FormDialog>
  );
}

function ReactivateDialog({ name, params, onClose }: DialogProps) {
  const reactivateUser = () => client.POST("/v1/users/{id}/reactivate", { params });
  return (
    <FormDialog title={`Reactivate ${name}?`} action="Reactivate" onClose={onClose} onSubmit={reactivateUser}>
      <p>They can sign in again, with the roles that they had. Their API keys are not restored.</p>
    </FormDialog>
  );
}

function TransferOwnershipDialog({ name, params, onClose }: DialogProps) {
  const preview = api.useQuery("get", "/v1/users/{id}/handover", { params });
  const title = `Transfer the agents of ${name}`;
  async function transferOwnership({ getText }: FormFields) {
    const newOwnerEmail = getText("email").trim();
    await client.POST("/v1/users/{id}/handover", { params, body: { to: newOwnerEmail } });
    showToast(`${newOwnerEmail} owns them now.`);
  }
  if (preview.data?.workspaces.length === 0)
    return (
      <Dialog title={title} onClose={onClose}>
        <p>There is nothing to transfer. They have no personal agent, and their other workspaces have an owner.</p>
      </Dialog>
    );
  return (
    <FormDialog title={title} action="Transfer" onClose={onClose} onSubmit={transferOwnership}>
      <QueryResult query={preview}>
        {({ workspaces }) => (
          <ul className="list" aria-label="Workspaces">
            {workspaces.map(({ slug, name, personal, agents }) => (
              <li key={slug}>
                <span className="grow">{name}</span>
                {personal && <Badge>Personal</Badge>}
                <span className="muted small">{agents === 1 ? "1 agent" : `${agents} agents`}</span>
              </li>
            ))}
          </ul>
        )}
      </QueryResult>
      <EmailField
        label="New owner’s email"
        hint="They get these workspaces with all their files. Chats, personal memory and connections stay private."
        autoFocus
      />
    </FormDialog>
  );
}
