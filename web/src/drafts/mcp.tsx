import { KeyRound, Plug, Plus, Trash2 } from "lucide-react";
import type { Schemas } from "../api/client";
import { Button, TextField } from "../ui/controls";
import { EmptyState } from "../ui/states";
import type { Editor } from "./editor";

type Server = Schemas["McpSetting"];

/** The placeholder that the API returns for a stored key. Sending it back leaves the key unchanged. */
const redactedKey = "***";

export function McpServers({ editor: { values, setValues } }: { editor: Editor }) {
  const servers = values.mcp_config_plain ?? [];
  const spliceServers = (index: number, ...replacements: Server[]) =>
    setValues({ mcp_config_plain: servers.flatMap((server, i) => (i === index ? replacements : server)) });
  const addButton = (
    <Button
      icon={Plus}
      onClick={() => setValues({ mcp_config_plain: [...servers, { type: "http", name: "", url: "" }] })}
    >
      Add a server
    </Button>
  );
  if (servers.length === 0)
    return (
      <EmptyState icon={Plug} title="No MCP servers" action={addButton}>
        Connect one over HTTP, and the agent can use its tools.
      </EmptyState>
    );
  return (
    <>
      {servers.map((server, i) => (
        <fieldset key={i} className="card stack" aria-label={`MCP server ${i + 1}`}>
          <ServerFields server={server} onChange={(patch) => spliceServers(i, { ...server, ...patch })} />
          <div className="actions">
            <Button tone="quiet" icon={Trash2} onClick={() => spliceServers(i)}>
              Remove server
            </Button>
          </div>
        </fieldset>
      ))}
      <div>{addButton}</div>
    </>
  );
}

function ServerFields({ server, onChange }: { server: Server; onChange: (patch: Partial<Server>) => void }) {
  return (
    <>
      <div className="draft-field-row">
        <TextField
          label="Name"
          maxLength={200}
          autoComplete="off"
          autoFocus={!server.name && !server.url}
          value={server.name}
          onChange={({ target }) => onChange({ name: target.value })}
        />
        <TextField
          label="URL"
          type="url"
          placeholder="https://mcp.example.com/mcp"
          value={server.url}
          onChange={({ target }) => onChange({ url: target.value })}
        />
      </div>
      {server.api_key === redactedKey ? (
        <div className="row wrap">
          <KeyRound />
          <span className="grow">A key is stored.</span>
          <Button onClick={() => onChange({ api_key: "" })}>Replace or remove</Button>
        </div>
      ) : (
        <TextField
          label="API key"
          type="password"
          autoComplete="new-password"
          hint="Optional. It is stored encrypted and never shown again."
          value={server.api_key ?? ""}
          onChange={({ target }) => onChange({ api_key: target.value })}
        />
      )}
    </>
  );
}
