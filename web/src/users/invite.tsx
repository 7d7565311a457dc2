import { Link } from "wouter";
import { api, client, hasStatus, type Schemas } from "../api/client";
import { Button, type FormFields } from "../ui/controls";
import { formatRelativeTime } from "../ui/format";
import { Avatar } from "../ui/layout";
import { QueryResult, Note } from "../ui/states";
import { EmailField, NameField, NewPasswordField } from "./fields";
import { AuthLayout, AuthForm } from "./auth-layout";
import { getDisplayName } from "./components";
import { roles } from "./roles";
import { SignInForm, SignInMethods } from "./sign-in";
import { useLinkToken } from "./token";
import { useMe } from "./current-user";

export default function InvitationScreen() {
  const token = useLinkToken();
  const me = useMe();
  const preview = api.useQuery(
    "post",
    "/v1/invitations/preview",
    { body: { token } },
    { enabled: !!token, staleTime: "static" },
  );
  if (!token || hasStatus(preview.error, 404)) return <InvalidInvitation />;
  return (
    <QueryResult query={preview}>
      {({ invitation }) => (
        <AuthLayout
          title={`Join ${invitation.workspaceName}`}
          description={`${getDisplayName(invitation.createdBy)} invited you to this workspace.`}
          footer={`This link works once. Expires ${formatRelativeTime(invitation.expiresAt)}.`}
        >
          <div className="auth-invitation row">
            <Avatar name={invitation.workspaceName} />
            <div className="grow">
              <strong>{roles[invitation.role].label}</strong>
              <p className="muted small">{roles[invitation.role].description}</p>
            </div>
          </div>
          <QueryResult query={me}>{(me) => <JoinForm token={token} invitation={invitation} me={me} />}</QueryResult>
        </AuthLayout>
      )}
    </QueryResult>
  );
}

type JoinFormProps = { token: string; invitation: Schemas["Invitation"]; me: Schemas["Identity"] | null };

function JoinForm({ token, invitation: { email, newcomer: isNewUser, workspaceSlug }, me }: JoinFormProps) {
  const workspaceHref = `/w/${workspaceSlug}`;
  async function acceptInvitation() {
    await client.POST("/v1/invitations/accept", { body: { token } });
    location.replace(workspaceHref);
  }
  async function signUp({ getText }: FormFields) {
    await client.POST("/v1/invitations/sign-up", {
      body: { token, name: getText("name"), password: getText("password") },
    });
    location.replace(workspaceHref);
  }
  const signOut = () => void client.POST("/api/v1/logout").finally(() => location.reload());

  if (!me && isNewUser)
    return (
      <SignInMethods invitation={token}>
        <AuthForm action="Create account and join" onSubmit={signUp}>
          <EmailField autoComplete="username" value={email} readOnly />
          <NameField autoComplete="name" autoFocus />
          <NewPasswordField />
        </AuthForm>
      </SignInMethods>
    );
  if (!me)
    return (
      <SignInMethods invitation={token}>
        <SignInForm action="Sign in and join" email={email} onSignedIn={acceptInvitation} />
      </SignInMethods>
    );
  if (email && email !== me.user.email)
    return (
      <>
        <Note tone="warning">
          This invitation is for {email}, and you are signed in as {me.user.email}.
        </Note>
        <Button onClick={signOut}>Sign out to use it</Button>
      </>
    );
  if (me.workspaces.some((w) => w.slug === workspaceSlug))
    return (
      <>
        <Note>You are already a member, so the link is still unused.</Note>
        <Link href={workspaceHref} className="button primary">
          Open the workspace
        </Link>
      </>
    );
  return (
    <AuthForm action="Join" onSubmit={acceptInvitation}>
      <p className="muted small">You are signed in as {me.user.email}.</p>
    </AuthForm>
  );
}

function InvalidInvitation() {
  return (
    <AuthLayout
      title="This invitation is invalid"
      description="The link is incomplete, or it was used, was revoked or has expired. Ask the sender for a new one."
    >
      <Link href="/" className="button">
        Go to Roost
      </Link>
    </AuthLayout>
  );
}
