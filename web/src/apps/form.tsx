import { useState } from "react";
import type { Agent } from "../agents/identity";
import { client } from "../api/client";
import { useShellContext } from "../shell/context";
import { Choice, TextField, type FormFields } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import type { App } from "./model";

const commonScopes: App["apiScopes"] = ["sessions", "agents", "memory", "files:read", "files:write"];

type AppFormProps = { agent: Agent; app?: App; usedPaths?: string[]; onClose: () => void };

function findUnusedPath(agentPath: string, usedPaths: string[]): string {
  let path = `${agentPath}/app`;
  for (let suffix = 2; usedPaths.includes(path); suffix++) path = `${agentPath}/app-${suffix}`;
  return path;
}

/** Updates app by re-registering agent. If app is undefined, creates one without overwriting an existing app. */
export function AppForm({ agent, app, usedPaths = [], onClose }: AppFormProps) {
  const { ws } = useShellContext();
  const [defaultPath] = useState(() => findUnusedPath(agent.path, usedPaths));
  const scopes = [...new Set([...commonScopes, ...(app?.apiScopes ?? [])])];
  function saveApp({ getText, getAll }: FormFields) {
    const getOptionalText = (name: string) => getText(name).trim() || undefined;
    const declaration = {
      path: app?.path ?? getText("path").trim(),
      slug: app?.slug ?? getText("slug"),
      name: getOptionalText("name"),
      icon: app?.icon,
      command: getText("command"),
      installCommand: getOptionalText("installCommand"),
      port: Number(getText("port")) || undefined,
      apiScopes: scopes.filter((scope) => getAll("scopes").includes(scope)),
    };
    if (!app) {
      const params = { path: { ws, slug: agent.slug } };
      return client.POST("/v1/ws/{ws}/agents/{slug}/apps", { params, body: declaration });
    }
    const body = { path: agent.path, slug: agent.slug, apps: [declaration] };
    return client.POST("/v1/ws/{ws}/agents", { params: { path: { ws } }, body });
  }
  return (
    <FormDialog
      title={app ? `Edit ${app.name}` : "Add an app"}
      action={app ? "Save" : "Add"}
      onClose={onClose}
      onSubmit={saveApp}
      wide
    >
      <div className="app-fields">
        <TextField label="Name" name="name" maxLength={64} defaultValue={app?.name} autoFocus />
        <TextField label="Slug" name="slug" defaultValue={app?.slug} disabled={!!app} placeholder="orders" required />
        <TextField
          label="Folder"
          name="path"
          hint="In the drive, inside this agent’s folder."
          defaultValue={app?.path ?? defaultPath}
          disabled={!!app}
          required
        />
        <TextField
          label="Port"
          name="port"
          type="number"
          min={1}
          max={65535}
          hint="Only if the command ignores $PORT."
          defaultValue={app?.port}
        />
      </div>
      <TextField
        label="Command"
        name="command"
        placeholder="python3 -m http.server $PORT"
        defaultValue={app?.command}
        spellCheck={false}
        required
      />
      <TextField
        label="Install command"
        name="installCommand"
        hint="Optional. It runs once after each change to the app’s files."
        placeholder="npm ci"
        defaultValue={app?.installCommand}
        spellCheck={false}
      />
      <fieldset className="app-scopes row wrap">
        <legend>API scopes</legend>
        {scopes.map((scope) => (
          <Choice
            key={scope}
            name="scopes"
            value={scope}
            label={scope}
            defaultChecked={app?.apiScopes.includes(scope)}
          />
        ))}
      </fieldset>
    </FormDialog>
  );
}
