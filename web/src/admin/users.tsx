import { UserPlus } from "lucide-react";
import { useState } from "react";
import { api, client, cursorPagination } from "../api/client";
import { EmailField, NameField, NewPasswordField } from "../users/fields";
import { PagedList } from "../users/components";
import { useSignOn } from "../users/sign-on";
import { Button, Choice, type FormFields } from "../ui/controls";
import { Page } from "../ui/layout";
import { FormDialog } from "../ui/overlays";
import { showToast } from "../ui/toast";
import { initialPasswordHint, UserRow } from "./user-row";

export default function Users() {
  const users = api.useInfiniteQuery("get", "/v1/users", {}, cursorPagination);
  const { sso, passwordsEnabled } = useSignOn();
  const [isAddOpen, setAddOpen] = useState(false);
  async function createUser({ getText }: FormFields) {
    const email = getText("email").trim();
    await client.POST("/v1/users", {
      body: { email, name: getText("name"), password: getText("password"), admin: !!getText("admin") },
    });
    showToast(`${email} can sign in now.`);
  }
  return (
    <Page
      title="Users"
      description="Everyone who has an account on this server."
      actions={
        <Button icon={UserPlus} tone="primary" onClick={() => setAddOpen(true)}>
          Add user
        </Button>
      }
      narrow
    >
      <PagedList label="Users" query={users}>
        {(user) => <UserRow key={user.id} user={user} />}
      </PagedList>
      <p className="muted small">
        To let someone {passwordsEnabled ? "choose their own password" : "join a workspace at their first sign-in"},
        invite their email by link from a shared workspace’s Members page.
      </p>
      {isAddOpen && (
        <FormDialog title="Add a user" action="Add" onClose={() => setAddOpen(false)} onSubmit={createUser}>
          <NameField autoFocus />
          <EmailField />
          {passwordsEnabled && (
            <NewPasswordField
              required={!sso}
              hint={sso ? `Leave it empty, and they continue with ${sso.label}.` : initialPasswordHint}
            />
          )}
          <Choice name="admin" label="Administrator" hint="Manages users and model providers." />
        </FormDialog>
      )}
    </Page>
  );
}
