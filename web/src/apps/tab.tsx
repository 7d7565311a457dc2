import { AppWindow, Ellipsis, Pencil, Plus, RotateCw, ScrollText, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import type { Agent } from "../agents/identity";
import { Section, TabPanel } from "../agents/section";
import { api, client } from "../api/client";
import { useWritable } from "../sharing/replicas";
import { useShellContext } from "../shell/context";
import { Button, IconButton } from "../ui/controls";
import { Dialog, FormDialog, Menu, MenuItem } from "../ui/overlays";
import { Badge, EmptyState, ErrorNote, QueryResult, LoadMoreButton, Note, type Tone } from "../ui/states";
import "./apps.css";
import { AppForm } from "./form";
import { getAppHref, isOffline, isLaunchable, useApps, type App } from "./model";
import { TakeOverButton } from "./take-over";

const statusBadges: Record<App["status"], { label: string; tone?: Tone }> = {
  stopped: { label: "Starts when opened" },
  installing: { label: "Installing", tone: "warning" },
  starting: { label: "Starting", tone: "warning" },
  running: { label: "Running", tone: "success" },
  failed: { label: "Failed", tone: "error" },
  locked: { label: "Locked" },
  disabled: { label: "Disabled" },
};

export default function AppsTab({ agent }: { agent: Agent }) {
  const { ws } = useShellContext();
  const canEdit = useWritable(agent.path);
  const query = useApps(ws, agent.slug);
  const [isAddOpen, setAddOpen] = useState(false);
  const usedPaths = query.data?.pages.flatMap((page) => page.items.map((app) => app.path));
  const addButton = canEdit && (
    <Button icon={Plus} onClick={() => setAddOpen(true)}>
      Add app
    </Button>
  );
  return (
    <TabPanel>
      <Section
        title="Apps"
        description="Web apps in this agent’s folder. Only members can open them."
        action={addButton}
      >
        <QueryResult query={query}>
          {({ pages }) =>
            pages[0]?.items.length ? (
              <ul className="list" aria-label="This agent’s apps">
                {pages.flatMap((page) => page.items.map((app) => <AppRow key={app.slug} agent={agent} app={app} />))}
              </ul>
            ) : (
              <EmptyState icon={AppWindow} title="No apps yet">
                An app is a folder here with a command that serves web pages, such as a form or a dashboard.
              </EmptyState>
            )
          }
        </QueryResult>
        <LoadMoreButton query={query} />
      </Section>
      {isAddOpen && <AppForm agent={agent} usedPaths={usedPaths} onClose={() => setAddOpen(false)} />}
    </TabPanel>
  );
}

function AppRow({ agent, app }: { agent: Agent; app: App }) {
  const { ws, canEdit } = useShellContext();
  const writable = useWritable(agent.path);
  const [dialog, setDialog] = useState<"logs" | "edit" | "remove">();
  const restartMutation = api.useMutation("post", "/v1/ws/{ws}/apps/{slug}/restart");
  const params = { path: { ws, slug: app.slug } };
  const closeDialog = () => setDialog(undefined);
  const { label, tone } = statusBadges[app.status];
  return (
    <li className="app-row">
      <div className="row wrap">
        <div className="grow">
          {isLaunchable(app) ? <Link href={getAppHref(ws, app.slug)}>{app.name}</Link> : app.name}
          <p className="muted small">
            {app.path}
            {app.hidden && " · hidden from navigation"}
          </p>
        </div>
        <TakeOverButton app={app} />
        <Badge tone={tone}>{label}</Badge>
        {canEdit && (
          <Menu trigger={<IconButton label={`Actions for ${app.name}`} icon={Ellipsis} />}>
            <MenuItem icon={ScrollText} onSelect={() => setDialog("logs")}>
              Logs
            </MenuItem>
            {isLaunchable(app) && (
              <MenuItem icon={RotateCw} onSelect={() => restartMutation.mutate({ params })}>
                Restart
              </MenuItem>
            )}
            {writable && (
              <>
                <MenuItem icon={Pencil} onSelect={() => setDialog("edit")}>
                  Edit
                </MenuItem>
                <MenuItem icon={Trash2} danger onSelect={() => setDialog("remove")}>
                  Remove
                </MenuItem>
              </>
            )}
          </Menu>
        )}
      </div>
      {app.codeUnacknowledged && (
        <Note tone="warning">
          An update changed this app’s code. Until an editor acknowledges the update,{" "}
          {isOffline(app) ? "the app has no network access" : "the app runs its previous code"}.
        </Note>
      )}
      {app.problem ? <Note tone={tone}>{app.problem}</Note> : <ErrorNote error={restartMutation.error} />}
      {dialog === "logs" && <LogsDialog app={app} onClose={closeDialog} />}
      {dialog === "edit" && <AppForm agent={agent} app={app} onClose={closeDialog} />}
      {dialog === "remove" && (
        <FormDialog
          title={`Remove ${app.name}?`}
          action="Remove"
          danger
          onClose={closeDialog}
          onSubmit={() => client.DELETE("/v1/ws/{ws}/apps/{slug}", { params })}
        >
          <p>It stops, and its data and logs are deleted. Its folder stays in the drive.</p>
        </FormDialog>
      )}
    </li>
  );
}

function LogsDialog({ app, onClose }: { app: App; onClose: () => void }) {
  const { ws } = useShellContext();
  const logs = api.useQuery(
    "get",
    "/v1/ws/{ws}/apps/{slug}/logs",
    { params: { path: { ws, slug: app.slug } } },
    { refetchInterval: 1_000 },
  );
  return (
    <Dialog title={`Logs of ${app.name}`} onClose={onClose} wide>
      <QueryResult query={logs}>
        {({ text }) => (
          <div className="app-logs" role="region" aria-label="Output" tabIndex={0}>
            <pre>{text || "Nothing yet. The app starts when someone opens it."}</pre>
          </div>
        )}
      </QueryResult>
    </Dialog>
  );
}
