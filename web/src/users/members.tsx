import { Pencil, UserPlus, UserRound } from "lucide-react";
import { useState } from "react";
import { api, client, cursorPagination } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { Page } from "../ui/layout";
import { FormDialog } from "../ui/overlays";
import { EmptyState } from "../ui/states";
import { EmailField, NameField } from "./fields";
import { Invitations } from "./invitations";
import { MemberRow } from "./member-row";
import { NewWorkspaceDialog } from "./new-workspace";
import { PagedList } from "./components";
import { getSelectedRole, RolePicker, roles } from "./roles";

export default function Members() {
  return useShellContext().workspace.personal ? <PersonalWorkspaceNotice /> : <MemberList />;
}

function PersonalWorkspaceNotice() {
  const [isCreateOpen, setCreateOpen] = useState(false);
  return (
    <Page title="Members" narrow>
      <EmptyState
        icon={UserRound}
        title="This is your personal workspace"
        action={
          <Button tone="primary" onClick={() => setCreateOpen(true)}>
            New workspace
          </Button>
        }
      >
        A personal workspace cannot have members. To share agents, create a workspace and invite people to it.
      </EmptyState>
      {isCreateOpen && <NewWorkspaceDialog onClose={() => setCreateOpen(false)} />}
    </Page>
  );
}

function MemberList() {
  const { ws, workspace, isOwner } = useShellContext();
  const params = { path: { ws } };
  const members = api.useInfiniteQuery("get", "/v1/ws/{ws}/members", { params }, cursorPagination);
  const [dialog, setDialog] = useState<"add" | "rename">();
  const closeDialog = () => setDialog(undefined);
  const actions = (
    <>
      <Button icon={Pencil} onClick={() => setDialog("rename")}>
        Rename workspace
      </Button>
      <Button icon={UserPlus} tone="primary" onClick={() => setDialog("add")}>
        Add member
      </Button>
    </>
  );
  return (
    <Page title="Members" description="The people who share this workspace." actions={isOwner && actions} narrow>
      <PagedList label="Members" query={members}>
        {(member) => <MemberRow key={member.userId} member={member} />}
      </PagedList>
      <dl className="roles small">
        {Object.values(roles).map(({ label, description }) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd className="muted">{description}</dd>
          </div>
        ))}
      </dl>
      {isOwner && <Invitations />}
      {dialog === "add" && (
        <FormDialog
          title="Add a member"
          action="Add"
          onClose={closeDialog}
          onSubmit={(fields) =>
            client.POST("/v1/ws/{ws}/members", {
              params,
              body: { email: fields.getText("email").trim(), role: getSelectedRole(fields) },
            })
          }
        >
          <EmailField autoFocus hint="They need an account on this server already." />
          <RolePicker />
        </FormDialog>
      )}
      {dialog === "rename" && (
        <FormDialog
          title="Rename the workspace"
          action="Rename"
          onClose={closeDialog}
          onSubmit={({ getText }) => client.PATCH("/v1/ws/{ws}", { params, body: { name: getText("name") } })}
        >
          <NameField required autoFocus defaultValue={workspace.name} hint="Links to it stay the same." />
        </FormDialog>
      )}
    </Page>
  );
}
