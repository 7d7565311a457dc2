import { client } from "../api/client";
import type { FormFields } from "../ui/controls";
import { QueryResult, Note } from "../ui/states";
import { NewPasswordField } from "./fields";
import { AuthLayout, AuthForm } from "./auth-layout";
import { useLinkToken } from "./token";
import { useSetupStatus } from "./current-user";

export default function RecoveryScreen() {
  const token = useLinkToken();
  async function recoverAccount({ getText }: FormFields) {
    await client.POST("/v1/recovery", { body: { token, password: getText("password") } });
    location.replace("/account");
  }
  return (
    <QueryResult query={useSetupStatus()}>
      {({ sso }) => (
        <AuthLayout
          title="Recover your account"
          description="This link, from the server’s console, signs an administrator in once."
          footer="Your other sign-ins end, and your API keys remain valid."
        >
          <AuthForm action="Sign in" onSubmit={recoverAccount}>
            {sso?.only ? (
              <Note>Your account is unlinked, and the next single sign-on with your email links it again.</Note>
            ) : (
              <NewPasswordField label="New password" autoFocus />
            )}
          </AuthForm>
        </AuthLayout>
      )}
    </QueryResult>
  );
}
