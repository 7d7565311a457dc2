import { Compass } from "lucide-react";
import { Link, Redirect, Route, Switch } from "wouter";
import { Home } from "./agents/home";
import { SignIn } from "./users/sign-in";
import { useMe } from "./users/current-user";
import { useShellContext } from "./shell/context";
import { Shell } from "./shell/shell";
import { createLazyComponent } from "./ui/lazy-component";
import { EmptyState, QueryResult } from "./ui/states";
import { Toasts } from "./ui/toast";

const Setup = createLazyComponent(() => import("./users/setup"));
const RecoveryScreen = createLazyComponent(() => import("./users/recover"));
const InvitationScreen = createLazyComponent(() => import("./users/invite"));
const Reference = createLazyComponent(() => import("./reference/reference"));
const Account = createLazyComponent(() => import("./users/account"));
const Connections = createLazyComponent(() => import("./connections/connections"));
const Members = createLazyComponent(() => import("./users/members"));
const ApiKeys = createLazyComponent(() => import("./users/keys"));
const Users = createLazyComponent(() => import("./admin/users"));
const Providers = createLazyComponent(() => import("./admin/providers"));
const AuditLog = createLazyComponent(() => import("./admin/audit"));
const Welcome = createLazyComponent(() => import("./admin/welcome"));
const NewDraft = createLazyComponent(() => import("./drafts/new"));
const DraftScreen = createLazyComponent(() => import("./drafts/draft"));
const AgentScreen = createLazyComponent(() => import("./agents/agent"));
const Drive = createLazyComponent(() => import("./agents/drive"));
const Sharing = createLazyComponent(() => import("./sharing/screen"));
const AppScreen = createLazyComponent(() => import("./apps/screen"));
const Catalog = createLazyComponent(() => import("./market/catalog"));
const ListingScreen = createLazyComponent(() => import("./market/page"));
const Subscriptions = createLazyComponent(() => import("./market/subscriptions"));
const PublishedListings = createLazyComponent(() => import("./market/published"));
const Usage = createLazyComponent(() => import("./usage/usage"));
const StorageUsage = createLazyComponent(() => import("./usage/storage"));
const Budgets = createLazyComponent(() => import("./usage/budgets"));
const SessionScreen = createLazyComponent(() => import("./chat/session"));

export function App() {
  return (
    <>
      <Switch>
        <Route path="/setup" component={Setup} />
        <Route path="/recover" component={RecoveryScreen} />
        <Route path="/invite" component={InvitationScreen} />
        <Route path="/reference" component={Reference} />
        <Route component={AuthenticatedApp} />
      </Switch>
      <Toasts />
    </>
  );
}

/** The sign-in form renders at the requested URL, so deep links work after sign-in. */
function AuthenticatedApp() {
  return (
    <QueryResult query={useMe()}>
      {(me) =>
        me ? (
          <Shell me={me}>
            <AppRoutes />
          </Shell>
        ) : (
          <SignIn />
        )
      }
    </QueryResult>
  );
}

function AppRoutes() {
  const { ws, user, isOwner } = useShellContext();
  return (
    <Switch>
      <Route path="/">
        <Redirect to={`/w/${ws}`} replace />
      </Route>
      <Route path={`/w/${ws}`} component={Home} />
      <Route path={`/w/${ws}/a/:slug/:tab?`}>
        {({ slug = "", tab }) => <AgentScreen key={slug} slug={slug} tab={tab} />}
      </Route>
      <Route path={`/w/${ws}/s/:id`}>{({ id }) => <SessionScreen key={id} id={id} />}</Route>
      <Route path={`/w/${ws}/apps/:slug`}>{({ slug = "" }) => <AppScreen key={slug} slug={slug} />}</Route>
      <Route path={`/w/${ws}/drive`} component={Drive} />
      <Route path={`/w/${ws}/sharing`} component={Sharing} />
      <Route path={`/w/${ws}/members`} component={Members} />
      <Route path={`/w/${ws}/keys`} component={ApiKeys} />
      {isOwner && <Route path={`/w/${ws}/audit`}>{() => <AuditLog key={ws} />}</Route>}
      <Route path={`/w/${ws}/subscriptions`} component={Subscriptions} />
      <Route path={`/w/${ws}/listings`} component={PublishedListings} />
      <Route path="/market">{() => <Catalog key="available" />}</Route>
      {user.admin && <Route path="/market/withdrawn">{() => <Catalog key="withdrawn" withdrawn />}</Route>}
      <Route path="/market/:id">{({ id }) => <ListingScreen key={id} id={id} />}</Route>
      <Route path="/new" component={NewDraft} />
      <Route path="/drafts/:id">{({ id }) => <DraftScreen key={id} id={id} />}</Route>
      <Route path="/account" component={Account} />
      <Route path="/usage">{() => <Usage key="user" scope="user" />}</Route>
      {isOwner && <Route path={`/w/${ws}/usage`}>{() => <Usage key={ws} scope="workspace" />}</Route>}
      {isOwner && <Route path={`/w/${ws}/storage`}>{() => <StorageUsage key={ws} />}</Route>}
      {user.admin && <Route path="/admin/usage">{() => <Usage key="all users" scope="server" />}</Route>}
      {user.admin && <Route path="/admin/budgets" component={Budgets} />}
      <Route path="/connections" component={Connections} />
      {user.admin && <Route path="/welcome" component={Welcome} />}
      {user.admin && <Route path="/admin/users" component={Users} />}
      {user.admin && <Route path="/admin/audit">{() => <AuditLog key="all" serverWide />}</Route>}
      {user.admin && <Route path="/admin/providers" component={Providers} />}
      <Route>
        <EmptyState
          icon={Compass}
          title="Page not found"
          action={
            <Link href="/" className="button">
              Go to your agents
            </Link>
          }
        >
          The URL may be mistyped, or you may not have access to it.
        </EmptyState>
      </Route>
    </Switch>
  );
}
