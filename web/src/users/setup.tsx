import { Link } from "wouter";
import { client, hasStatus } from "../api/client";
import type { FormFields } from "../ui/controls";
import { QueryResult } from "../ui/states";
import { EmailField, NameField, NewPasswordField } from "./fields";
import { AuthLayout, AuthForm } from "./auth-layout";
import { SetupLinkNotice } from "./sign-in";
import { useSignOn } from "./sign-on";
import { useLinkToken } from "./token";
import { useSetupStatus } from "./current-user";

export default function Setup() {
  const token = useLinkToken();
  return (
    <QueryResult query={useSetupStatus()}>
      {({ needed: needsSetup, signedIn }) => {
        if (needsSetup) return token ? <FirstAccountForm token={token} /> : <SetupLinkNotice />;
        return (
          <AuthLayout
            title="Roost is already set up"
            description="The setup link works once, and the first account exists."
          >
            <Link href="/" className="button primary">
              {signedIn ? "Go to your agents" : "Sign in"}
            </Link>
          </AuthLayout>
        );
      }}
    </QueryResult>
  );
}

function FirstAccountForm({ token }: { token: string }) {
  const { passwordsEnabled } = useSignOn();
  async function createAccount({ getText }: FormFields) {
    const body = { token, name: getText("name"), email: getText("email").trim(), password: getText("password") };
    await client.POST("/v1/setup", { body }).catch((error: unknown) => {
      if (!hasStatus(error, 403)) throw error;
      throw new Error(
        "This link is incomplete, or a restart has replaced it. Open the latest one in the server’s console.",
      );
    });
    location.replace("/welcome");
  }
  return (
    <AuthLayout
      title="Welcome to Roost"
      description="Create the first account. It is the administrator, who adds people and models."
      footer="Your account is kept on this server, and Roost sends no mail."
    >
      <AuthForm action="Create account" onSubmit={createAccount}>
        <NameField autoComplete="name" autoFocus />
        <EmailField autoComplete="username" />
        {passwordsEnabled && <NewPasswordField />}
      </AuthForm>
    </AuthLayout>
  );
}
