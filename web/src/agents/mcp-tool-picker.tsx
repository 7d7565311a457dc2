import { useState } from "react";
import { api, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button, Choice } from "../ui/controls";
import { formatCount } from "../ui/format";
import { Dialog, FormDialog } from "../ui/overlays";
import { QueryResult } from "../ui/states";
import { useServerConfig } from "./config";
import type { Agent } from "./identity";

type ToolFilter = { includeTools?: string[]; excludeTools?: string[] };

/** The most rows that are rendered. The search and the bulk buttons apply to every tool. */
const maxRows = 300;

/** Edits includeTools and excludeTools of the MCP server name. */
export function ToolPickerButton({ agent, name }: { agent: Agent; name: string }) {
  const { ws } = useShellContext();
  const { config, saveConfig } = useServerConfig(agent);
  const [open, setOpen] = useState(false);
  const toolsQuery = api.useQuery(
    "get",
    "/v1/ws/{ws}/agents/{slug}/mcp-servers/{name}/tools",
    { params: { path: { ws, slug: agent.slug, name } } },
    { enabled: open, retry: false, refetchOnWindowFocus: false },
  );
  const server = config?.mcpServers?.[name];
  if (!server) return null;
  const dialog = { title: `Tools of ${name}`, onClose: () => setOpen(false) };
  const saveFilter = (filter: ToolFilter) =>
    saveConfig({ ...config, mcpServers: { ...config.mcpServers, [name]: { ...server, ...filter } } });
  return (
    <>
      <Button onClick={() => setOpen(true)}>Choose tools</Button>
      {open &&
        (toolsQuery.data ? (
          <ToolPicker {...dialog} tools={toolsQuery.data.tools} filter={server} onSave={saveFilter} />
        ) : (
          <Dialog {...dialog}>
            <QueryResult query={toolsQuery}>{() => null}</QueryResult>
          </Dialog>
        ))}
    </>
  );
}

type PickerProps = {
  title: string;
  onClose: () => void;
  tools: Schemas["ToolInfo"][];
  filter: ToolFilter;
  onSave: (filter: ToolFilter) => Promise<void>;
};

function ToolPicker({ tools, filter: { includeTools = [], excludeTools = [] }, onSave, ...dialog }: PickerProps) {
  const [query, setQuery] = useState("");
  const [offersNewTools, setOffersNewTools] = useState(includeTools.length === 0);
  const [changes, setChanges] = useState(new Map<string, boolean>());
  const isSelected = (name: string) =>
    changes.get(name) ?? ((includeTools.length === 0 || includeTools.includes(name)) && !excludeTools.includes(name));
  const setSelected = (names: string[], selected: boolean) =>
    setChanges(new Map([...changes, ...names.map((name) => [name, selected] as const)]));

  const words = query.toLowerCase().split(/\s+/);
  const matches = tools.filter(({ name, description }) =>
    words.every((word) => `${name} ${description}`.toLowerCase().includes(word)),
  );
  const matchingNames = matches.map(({ name }) => name);
  const scope = matches.length < tools.length ? "matches" : "all";

  async function saveSelection() {
    // Names that this user's list lacks are retained, because a server can list other tools for other users.
    const names = [...new Set([...tools.map(({ name }) => name), ...includeTools, ...excludeTools])];
    const listed = names.filter((name) => isSelected(name) !== offersNewTools);
    if (offersNewTools) return onSave({ includeTools: undefined, excludeTools: listed.length ? listed : undefined });
    if (listed.length === 0) throw new Error("Select at least one tool, or remove the server.");
    return onSave({ includeTools: listed, excludeTools: undefined });
  }

  return (
    <FormDialog {...dialog} wide action="Save" onSubmit={saveSelection}>
      <input
        type="search"
        className="input"
        aria-label="Search tools"
        placeholder="Search tools"
        autoFocus
        value={query}
        onChange={(event) => setQuery(event.target.value)}
        onKeyDown={(event) => event.key === "Enter" && event.preventDefault()}
      />
      <div className="row wrap">
        <span className="grow muted small" role="status">
          {tools.filter(({ name }) => isSelected(name)).length.toLocaleString("en")} of{" "}
          {formatCount(tools.length, "tool")} selected
        </span>
        <Button onClick={() => setSelected(matchingNames, true)}>Select {scope}</Button>
        <Button onClick={() => setSelected(matchingNames, false)}>Clear {scope}</Button>
      </div>
      <ul className="tool-picker-list card stack tight" aria-label="Tools">
        {matches.slice(0, maxRows).map(({ name, description }) => (
          <li key={name}>
            <Choice
              label={name}
              hint={description}
              checked={isSelected(name)}
              onChange={(event) => setSelected([name], event.target.checked)}
            />
          </li>
        ))}
        {matches.length === 0 && <li className="muted">No tools found.</li>}
        {matches.length > maxRows && (
          <li className="muted">Search to see {formatCount(matches.length - maxRows, "more tool")}.</li>
        )}
      </ul>
      <Choice
        label="Also offer tools that the server adds later"
        checked={offersNewTools}
        onChange={(event) => setOffersNewTools(event.target.checked)}
      />
    </FormDialog>
  );
}
