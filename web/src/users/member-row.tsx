import { ChevronDown, LogOut, UserMinus } from "lucide-react";
import { useState } from "react";
import { useLocation } from "wouter";
import { client, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button, IconButton, type FormFields } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { Badge } from "../ui/states";
import { getDisplayName, UserSummary } from "./components";
import { getSelectedRole, RolePicker, roles } from "./roles";
import { refreshMe } from "./current-user";

export function MemberRow({ member }: { member: Schemas["Member"] }) {
  const { ws, workspace, personalWorkspace, user, isOwner } = useShellContext();
  const [, navigate] = useLocation();
  const [dialog, setDialog] = useState<"role" | "remove" | "leave">();
  const closeDialog = () => setDialog(undefined);
  const params = { path: { ws, userId: member.userId } };
  const isCurrentUser = member.userId === user.id;
  const name = getDisplayName(member);
  const role = roles[member.role].label;

  async function changeRole(fields: FormFields) {
    await client.PATCH("/v1/ws/{ws}/members/{userId}", { params, body: { role: getSelectedRole(fields) } });
    if (isCurrentUser) await refreshMe(); // avoids refetching data that only the previous role could read
  }
  async function leaveWorkspace() {
    await client.DELETE("/v1/ws/{ws}/members/me", { params: { path: { ws } } });
    navigate(`/w/${personalWorkspace.slug}`);
    await refreshMe();
  }
  return (
    <li>
      <UserSummary user={member} isCurrentUser={isCurrentUser} />
      {member.deactivated && <Badge tone="warning">Deactivated</Badge>}
      {member.byGroup && <Badge>By group</Badge>}
      {isOwner ? (
        <Button tone="quiet" aria-label={`${role}: change the role of ${name}`} onClick={() => setDialog("role")}>
          {role} <ChevronDown />
        </Button>
      ) : (
        <Badge>{role}</Badge>
      )}
      {isCurrentUser && <IconButton label="Leave workspace" icon={LogOut} onClick={() => setDialog("leave")} />}
      {!isCurrentUser && isOwner && (
        <IconButton label={`Remove ${name}`} icon={UserMinus} onClick={() => setDialog("remove")} />
      )}
      {dialog === "role" && (
        <FormDialog
          title={`Change the role of ${name}`}
          action="Change role"
          onClose={closeDialog}
          onSubmit={changeRole}
        >
          <RolePicker defaultRole={member.role} />
        </FormDialog>
      )}
      {dialog === "remove" && (
        <FormDialog
          title={`Remove ${name}?`}
          action="Remove"
          danger
          onClose={closeDialog}
          onSubmit={() => client.DELETE("/v1/ws/{ws}/members/{userId}", { params })}
        >
          <p>
            They lose access at once, and their API keys and invitations for this workspace stop working. The apps that
            they registered here stop until an editor saves them again, and this workspace's shares to their personal
            workspace end.
          </p>
        </FormDialog>
      )}
      {dialog === "leave" && (
        <FormDialog
          title={`Leave ${workspace.name}?`}
          action="Leave"
          danger
          onClose={closeDialog}
          onSubmit={leaveWorkspace}
        >
          <p>
            Your API keys and invitations for this workspace stop working, the apps that you registered here stop, and
            its shares to your personal workspace end. Only an owner can add you again.
          </p>
        </FormDialog>
      )}
    </li>
  );
}
