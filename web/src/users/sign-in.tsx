import type { ReactNode } from "react";
import { client } from "../api/client";
import type { FormFields } from "../ui/controls";
import { Note } from "../ui/states";
import { EmailField, PasswordField } from "./fields";
import { AuthLayout, AuthForm } from "./auth-layout";
import { SignOnButton, useSignOn } from "./sign-on";
import { useSetupStatus } from "./current-user";

export function SignIn() {
  const { passwordsEnabled } = useSignOn();
  if (useSetupStatus().data?.needed) return <SetupLinkNotice />;
  return (
    <AuthLayout
      title="Sign in"
      description="Your team’s agents, on your own server."
      footer={`No account${passwordsEnabled ? ", or a forgotten password" : ""}? Ask your administrator.`}
    >
      <SignInMethods>
        <SignInForm action="Sign in" onSignedIn={() => location.reload()} />
      </SignInMethods>
    </AuthLayout>
  );
}

/**
 * Shows the single sign-on button if it is configured, and children (a password form) unless passwords are disabled.
 */
export function SignInMethods({ invitation, children }: { invitation?: string; children: ReactNode }) {
  const { sso, passwordsEnabled } = useSignOn();
  return (
    <>
      {sso && (
        <SignOnButton
          invitation={invitation}
          tone={passwordsEnabled ? undefined : "primary"}
        >{`Continue with ${sso.label}`}</SignOnButton>
      )}
      {sso && passwordsEnabled && <p className="auth-divider row muted small">or</p>}
      {passwordsEnabled && children}
    </>
  );
}

type SignInFormProps = { action: string; email?: string; onSignedIn: () => void | Promise<void> };

export function SignInForm({ action, email, onSignedIn }: SignInFormProps) {
  async function signIn({ getText }: FormFields) {
    await client.POST("/api/v1/login", { body: { username: getText("email").trim(), password: getText("password") } });
    await onSignedIn();
  }
  return (
    <AuthForm action={action} onSubmit={signIn}>
      <EmailField autoComplete="username" defaultValue={email} readOnly={!!email} autoFocus={!email} />
      <PasswordField autoFocus={!!email} />
    </AuthForm>
  );
}

export function SetupLinkNotice() {
  return (
    <AuthLayout
      title="Open the setup link"
      description="Roost has no account yet. To create the first, open the link that the server printed in its console."
      footer="Lost the link? Restart Roost and it prints a new one."
    >
      <Note>
        It looks like <code>{location.origin}/setup#…</code>
      </Note>
    </AuthLayout>
  );
}
