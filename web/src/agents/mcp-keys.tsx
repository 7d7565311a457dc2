import { useState } from "react";
import { client } from "../api/client";
import { useWritable } from "../sharing/replicas";
import { useShellContext } from "../shell/context";
import { Button, TextField } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { Badge } from "../ui/states";
import type { Agent } from "./identity";
import { OAuthClientButton } from "./network-settings";
import { McpServerButton } from "./mcp-server-form";
import { ToolPickerButton } from "./mcp-tool-picker";
import { Section } from "./section";

const route = "/v1/ws/{ws}/agents/{slug}/mcp-servers/{name}/key";

export function McpKeys({ agent }: { agent: Agent }) {
  const writable = useWritable(agent.path);
  const description = agent.mcpServers.length
    ? "A key is stored outside the folder, and is never shown again."
    : "An MCP server gives the agent more tools. It is a URL, or a command such as npx or uvx.";
  return (
    <Section
      title="MCP servers"
      description={description}
      action={writable && !agent.missing && <McpServerButton agent={agent} />}
    >
      {agent.mcpServers.length > 0 && (
        <ul className="list" aria-label="MCP servers">
          {agent.mcpServers.map((server) => (
            <McpServerRow key={server.name} agent={agent} {...server} />
          ))}
        </ul>
      )}
    </Section>
  );
}

function McpServerRow({ agent, name, origin, command, hasKey }: Agent["mcpServers"][number] & { agent: Agent }) {
  const { ws } = useShellContext();
  const writable = useWritable(agent.path);
  const [dialog, setDialog] = useState<"set" | "remove">();
  const params = { path: { ws, slug: agent.slug, name } };
  const closeDialog = () => setDialog(undefined);
  return (
    <li className="wrap">
      <div className="grow">
        {name}
        <p className="muted small">{command ?? origin}</p>
      </div>
      {hasKey && <Badge tone="success">Has a key</Badge>}
      {writable && <McpServerButton agent={agent} name={name} />}
      {writable && <ToolPickerButton agent={agent} name={name} />}
      {writable && !command && <OAuthClientButton agent={agent} name={name} />}
      {!command && <Button onClick={() => setDialog("set")}>{hasKey ? "Replace key" : "Set key"}</Button>}
      {hasKey && (
        <Button tone="quiet" onClick={() => setDialog("remove")}>
          Remove key
        </Button>
      )}
      {dialog === "set" && <KeyDialog slug={agent.slug} name={name} origin={origin} onClose={closeDialog} />}
      {dialog === "remove" && (
        <FormDialog
          title={`Remove the key for ${name}?`}
          action="Remove"
          danger
          onClose={closeDialog}
          onSubmit={() => client.DELETE(route, { params })}
        >
          <p>The agent will connect to {origin} without one.</p>
        </FormDialog>
      )}
    </li>
  );
}

type KeyProps = { slug: string; name: string; origin: string; onClose: () => void };

export function KeyDialog({ slug, name, origin, onClose }: KeyProps) {
  const { ws } = useShellContext();
  const saveKey = (key: string) => client.PUT(route, { params: { path: { ws, slug, name } }, body: { key } });
  return (
    <FormDialog
      title={`Key for ${name}`}
      action="Save"
      onClose={onClose}
      onSubmit={({ getText }) => saveKey(getText("key").trim())}
    >
      <TextField
        label="Key"
        name="key"
        type="password"
        hint={`It is sent only to ${origin}.`}
        autoComplete="off"
        required
        autoFocus
      />
    </FormDialog>
  );
}
