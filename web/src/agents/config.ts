import { hasStatus } from "../api/client";
import { useShellContext } from "../shell/context";
import { useFileContent, writeFile } from "./file-content";
import type { Agent } from "./identity";
import { joinPath } from "./paths";

/** The agent.json keys that the UI uses. Other keys are preserved on save. */
type Config = {
  suggestedFirstMessage?: unknown;
  shell?: { hosts?: string[] };
  webFetch?: { hosts?: string[] };
  mcpServers?: Record<string, McpServerConfig>;
};

export type McpServerConfig = {
  url?: string;
  headers?: Record<string, string>;
  command?: string;
  args?: string[];
  env?: Record<string, string>;
  hosts?: string[];
  oauth?: { clientId?: string };
  includeTools?: string[];
  excludeTools?: string[];
};

export function parseConfig(text = ""): Config | undefined {
  try {
    return JSON.parse(text.trim()) as Config; // trim also strips a byte-order mark
  } catch {
    return undefined;
  }
}

/** Like useConfig, for the file that declares the agent's MCP servers. */
export function useServerConfig(agent: Agent) {
  return useConfig(agent, agent.usesMcpFile ? ".mcp.json" : "agent.json");
}

/** Polls the file fileName of agent, which must exist. config is undefined while it loads, or if it is malformed. */
export function useConfig(agent: Agent, fileName = "agent.json") {
  const { ws } = useShellContext();
  const path = joinPath(agent.path, fileName);
  const file = useFileContent(ws, path).data;
  const config = parseConfig(file?.text);
  async function saveConfig(newConfig: Config) {
    await writeFile(ws, path, `${JSON.stringify(newConfig, null, 2)}\n`, file?.etag).catch((error: unknown) => {
      throw hasStatus(error, 412) ? new Error(`Someone has just changed ${fileName}. Try again.`) : error;
    });
  }
  // Saving creates a missing file, and would discard the content of a malformed one.
  const isEditable = config !== undefined || file?.kind === "missing" || file?.text?.trim() === "";
  return { config, isEditable, saveConfig };
}
