import { useMutation } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import { api, client } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button, Form, type FormFields } from "../ui/controls";
import { Page } from "../ui/layout";
import { ErrorNote } from "../ui/states";
import { showToast } from "../ui/toast";
import { NameField, NewPasswordField, PasswordField } from "./fields";
import { SignOnButton, useSignOn } from "./sign-on";

export default function Account() {
  const { user } = useShellContext();
  const { sso, passwordsEnabled } = useSignOn();
  const profile = api.useQuery("get", "/v1/me", undefined, { enabled: !!sso }).data;
  const hasPassword = !sso || (passwordsEnabled && profile?.hasPassword);
  const [formKey, setFormKey] = useState(0); // incremented to reset the password fields

  async function saveName({ getText }: FormFields) {
    await client.PATCH("/v1/me", { body: { name: getText("name") } });
    showToast("Your name is saved.");
  }
  async function changePassword({ getText }: FormFields) {
    await client.POST("/v1/me/password", {
      body: { currentPassword: getText("current"), newPassword: getText("password") },
    });
    setFormKey(formKey + 1);
    showToast("Your password is changed, and you are signed out everywhere else.");
  }
  return (
    <Page
      title="Your account"
      description={`Signed in as ${user.email}${user.admin ? ", an administrator" : ""}.`}
      narrow
    >
      <FormSection title="Profile" action="Save name" onSubmit={saveName}>
        <NameField
          autoComplete="name"
          defaultValue={user.name}
          hint="Shown to the people you share a workspace with."
        />
      </FormSection>
      {sso && profile && <SingleSignOnSection label={sso.label} email={user.email} linked={profile.linked} />}
      {hasPassword && (
        <FormSection title="Password" action="Change password" onSubmit={changePassword}>
          <input hidden readOnly autoComplete="username" value={user.email} />
          <div key={formKey} className="stack">
            <PasswordField label="Current password" name="current" />
            <NewPasswordField
              label="New password"
              hint="At least 8 characters. Your other sign-ins end, and your API keys remain valid."
            />
          </div>
        </FormSection>
      )}
    </Page>
  );
}

function SingleSignOnSection({ label, email, linked }: { label: string; email: string; linked: boolean }) {
  return (
    <section className="card stack">
      <h2>Single sign-on</h2>
      <p className="muted">
        {linked
          ? `Your account is linked, so you can continue with ${label}.`
          : `To continue with ${label} next time, sign in there once as ${email}.`}
      </p>
      {!linked && <SignOnButton link>Link your account</SignOnButton>}
    </section>
  );
}

type FormSectionProps = {
  title: string;
  action: string;
  onSubmit: (fields: FormFields) => Promise<void>;
  children: ReactNode;
};

function FormSection({ title, action, onSubmit, children }: FormSectionProps) {
  const saveMutation = useMutation({ mutationFn: onSubmit });
  return (
    <Form className="card stack" onSubmit={saveMutation.mutate}>
      <h2>{title}</h2>
      {children}
      <ErrorNote error={saveMutation.error} />
      <div className="actions">
        <Button type="submit" busy={saveMutation.isPending}>
          {action}
        </Button>
      </div>
    </Form>
  );
}
