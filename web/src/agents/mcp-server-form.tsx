import { Plus } from "lucide-react";
import { useState } from "react";
import { client } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button, Select, TextArea, TextField, type FormFields } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { useServerConfig, type McpServerConfig } from "./config";
import type { Agent } from "./identity";

const splitLines = (text: string) =>
  text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

const omitIfEmpty = <T extends object>(value: T) => (Object.keys(value).length > 0 ? value : undefined);

/** Parses one name and value from each line of text. The error omits the line, which may be a pasted secret. */
function parsePairs(label: string, text: string, separator: string) {
  const pairs = splitLines(text).map((line, i) => {
    const index = line.indexOf(separator);
    if (index < 1) throw new Error(`Line ${i + 1} of ${label} needs a name, "${separator}" and a value.`);
    return [line.slice(0, index).trim(), line.slice(index + 1).trim()] as const;
  });
  return omitIfEmpty(Object.fromEntries(pairs));
}

const formatPairs = (pairs: Record<string, string> | undefined, separator: string) =>
  Object.entries(pairs ?? {})
    .map((pair) => pair.join(separator))
    .join("\n");

/** Returns the entry's keys for one transport. */
function readTransportFields({ getText }: FormFields, isStdio: boolean): McpServerConfig {
  if (!isStdio) return { url: getText("url").trim(), headers: parsePairs("Headers", getText("headers"), ":") };
  return {
    command: getText("command").trim(),
    args: omitIfEmpty(splitLines(getText("args"))),
    env: parsePairs("Environment", getText("env"), "="),
    hosts: omitIfEmpty(splitLines(getText("hosts").replace(/[\s,]+/g, "\n"))),
  };
}

type Props = { agent: Agent; name?: string };

/** Adds an MCP server to the agent's configuration or, given name, edits or removes that one. */
export function McpServerButton({ agent, name }: Props) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <Button icon={name === undefined ? Plus : undefined} onClick={() => setOpen(true)}>
        {name === undefined ? "Add a server" : "Edit"}
      </Button>
      {isOpen && <ServerEditor agent={agent} name={name} onClose={() => setOpen(false)} />}
    </>
  );
}

function ServerEditor({ agent, name, onClose }: Props & { onClose: () => void }) {
  const { ws } = useShellContext();
  const { config, isEditable, saveConfig } = useServerConfig(agent);
  const [isRemoving, setRemoving] = useState(false);
  const servers = config?.mcpServers ?? {};
  const server = name === undefined ? undefined : servers[name];

  async function saveServer(serverName: string, fields: McpServerConfig) {
    if (!isEditable) throw new Error("The agent's configuration cannot be read. Check it under Files.");
    if (!server && Object.hasOwn(servers, serverName))
      throw new Error(`There is already a server named ${serverName}.`);
    const entry = { ...server, ...fields };
    // Validate before saving, because an invalid agent.json makes the agent unusable.
    await client.POST("/v1/ws/{ws}/mcp-servers/validate", {
      params: { path: { ws } },
      body: { name: serverName, entry },
    });
    await saveConfig({ ...config, mcpServers: { ...servers, [serverName]: entry } });
  }
  const removeServer = () =>
    saveConfig({ ...config, mcpServers: Object.fromEntries(Object.entries(servers).filter(([key]) => key !== name)) });

  if (isRemoving)
    return (
      <FormDialog title={`Remove ${name}?`} action="Remove" danger onClose={onClose} onSubmit={removeServer}>
        <p>The agent loses the tools of this server.</p>
      </FormDialog>
    );
  if (name !== undefined && !server) return null;
  return (
    <ServerDialog
      name={name}
      server={server}
      onSave={saveServer}
      onRemove={() => setRemoving(true)}
      onClose={onClose}
    />
  );
}

type ServerDialogProps = {
  name?: string;
  server?: McpServerConfig;
  onSave: (name: string, fields: McpServerConfig) => Promise<void>;
  onRemove: () => void;
  onClose: () => void;
};

function ServerDialog({ name, server, onSave, onRemove, onClose }: ServerDialogProps) {
  const [isStdio, setStdio] = useState(Boolean(server?.command));
  const codeProps = { autoCapitalize: "none", autoComplete: "off", spellCheck: false };
  const secretHint = "Write ${secrets.NAME} for a secret, and enter its value under Secrets.";
  return (
    <FormDialog
      title={name === undefined ? "Add an MCP server" : `Edit ${name}`}
      action="Save"
      onClose={onClose}
      onSubmit={(fields) => onSave(name ?? fields.getText("name").trim(), readTransportFields(fields, isStdio))}
    >
      {name === undefined && (
        <>
          <TextField label="Name" name="name" maxLength={200} required autoFocus {...codeProps} />
          <Select
            label="Type"
            value={isStdio ? "stdio" : "http"}
            onChange={(e) => setStdio(e.target.value === "stdio")}
          >
            <option value="http">URL (HTTP)</option>
            <option value="stdio">Command (stdio)</option>
          </Select>
        </>
      )}
      {isStdio && (
        <>
          <TextField
            label="Command"
            name="command"
            placeholder="npx"
            hint="It runs in the sandbox, once for each user who chats."
            defaultValue={server?.command}
            required
            {...codeProps}
          />
          <TextArea
            label="Arguments"
            name="args"
            rows={2}
            placeholder={"-y\nsome-server"}
            hint="One on each line."
            defaultValue={server?.args?.join("\n")}
            {...codeProps}
          />
          <TextArea
            label="Environment"
            name="env"
            rows={2}
            placeholder="TOKEN=${secrets.TOKEN}"
            hint={secretHint}
            defaultValue={formatPairs(server?.env, "=")}
            {...codeProps}
          />
          <TextField
            label="Hosts"
            name="hosts"
            placeholder="api.example.com, *.example.org"
            hint="It can reach only these. While they start, npx and uvx also reach their package registry."
            defaultValue={server?.hosts?.join(", ")}
            {...codeProps}
          />
        </>
      )}
      {!isStdio && (
        <>
          <TextField
            label="URL"
            name="url"
            type="url"
            placeholder="https://mcp.example.com/mcp"
            defaultValue={server?.url}
            required
          />
          <TextArea
            label="Headers"
            name="headers"
            rows={2}
            placeholder="X-Api-Key: ${secrets.API_KEY}"
            hint={secretHint}
            defaultValue={formatPairs(server?.headers, ": ")}
            {...codeProps}
          />
        </>
      )}
      {server && (
        <div>
          <Button tone="quiet" onClick={onRemove}>
            Remove server
          </Button>
        </div>
      )}
    </FormDialog>
  );
}
