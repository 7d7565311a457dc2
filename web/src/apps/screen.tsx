import { ExternalLink, Lock, RotateCw } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { getAgentHref } from "../agents/paths";
import { api } from "../api/client";
import { useShellContext } from "../shell/context";
import { IconButton } from "../ui/controls";
import { useTitle } from "../ui/layout";
import { Badge, EmptyState, QueryResult } from "../ui/states";
import { AppFrame, getLaunchUrl } from "./frame";
import { isOffline, isLaunchable, type App } from "./model";
import { TakeOverButton } from "./take-over";

export default function AppScreen({ slug }: { slug: string }) {
  const { ws } = useShellContext();
  const app = api.useQuery("get", "/v1/ws/{ws}/apps/{slug}", { params: { path: { ws, slug } } });
  return <QueryResult query={app}>{(app) => <AppView app={app} />}</QueryResult>;
}

function AppView({ app }: { app: App }) {
  const { ws, canEdit } = useShellContext();
  const [reloadCount, setReloadCount] = useState(0);
  useTitle(app.name);
  if (!isLaunchable(app))
    return (
      <EmptyState
        icon={Lock}
        title={`${app.name} cannot be opened yet`}
        action={
          <Link href={getAgentHref(ws, app.agent)} className="button">
            Go to its agent
          </Link>
        }
      >
        {app.problem}
      </EmptyState>
    );
  return (
    <>
      <header className="app-bar row">
        <h1 className="grow truncate">{app.name}</h1>
        <TakeOverButton app={app} />
        {canEdit && (
          <Link href={getAgentHref(ws, app.agent, "apps")} className="button quiet">
            Manage
          </Link>
        )}
        <IconButton label="Reload" icon={RotateCw} onClick={() => setReloadCount(reloadCount + 1)} />
        {isOffline(app) ? (
          <Badge tone="warning">No network until acknowledged</Badge>
        ) : (
          <a
            className="button quiet icon"
            href={getLaunchUrl(ws, app.slug)}
            target="_blank"
            rel="noreferrer"
            aria-label="Open in a new tab"
            title="Open in a new tab"
          >
            <ExternalLink />
          </a>
        )}
      </header>
      <AppFrame
        key={`${reloadCount} ${app.unattended ?? false} ${app.codeUnacknowledged ?? false}`}
        ws={ws}
        slug={app.slug}
      />
    </>
  );
}
