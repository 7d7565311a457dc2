import {
  AppWindow,
  Brain,
  Cpu,
  FileCode,
  FolderPen,
  Globe,
  KeyRound,
  Plug,
  ShieldAlert,
  Terminal,
  Wrench,
  type LucideIcon,
} from "lucide-react";
import type { Schemas } from "../api/client";
import "./sharing.css";

type Permission = Schemas["Permission"];

const permissionKinds: Record<Permission["kind"], { icon: LucideIcon; describe: (permission: Permission) => string }> =
  {
    model: {
      icon: Cpu,
      describe: ({ name }) =>
        `Send chats and documents to ${name ? `the model ${name}` : "this server’s default model"}`,
    },
    tool: { icon: Wrench, describe: ({ name }) => `Use the tool ${name}` },
    file_tools: { icon: FolderPen, describe: () => "Read and write files in its folder" },
    shell_host: {
      icon: Globe,
      describe: ({ name }) => `Connect to ${name === "*" ? "any host" : name} from its shell`,
    },
    shell_code: { icon: FileCode, describe: () => "Give changed code network access from its shell" },
    web_fetch_host: {
      icon: Globe,
      describe: ({ name }) => `Fetch pages from ${name === "*" ? "any host" : name} without approval`,
    },
    mcp_server: { icon: Plug, describe: ({ name }) => `Call the MCP server ${name}` },
    mcp_headers: {
      icon: KeyRound,
      describe: ({ name, value }) => `Send ${value ? "these" : "no"} headers to ${name}`,
    },
    mcp_command: { icon: Terminal, describe: ({ name }) => `Run the MCP server ${name} in the sandbox` },
    mcp_host: {
      icon: Globe,
      describe: ({ name, value }) => `Let the MCP server ${name} connect to${value === "*" ? " any host" : ""}`,
    },
    mcp_code: {
      icon: FileCode,
      describe: ({ name }) => `Give the changed code of the MCP server ${name} its network access and secrets`,
    },
    approval: {
      icon: ShieldAlert,
      describe: ({ name, value }) =>
        value === "never" ? `Never ask before a call to ${name}` : `Ask only before destructive calls to ${name}`,
    },
    mcp_tool: {
      icon: Wrench,
      describe: ({ name, value }) => `Use ${value === "*" ? "every tool" : "another tool"} of ${name}`,
    },
    approved_tool: { icon: ShieldAlert, describe: ({ name }) => `Call a tool of ${name} without approval` },
    mcp_oauth: {
      icon: KeyRound,
      describe: ({ name, value }) =>
        `Connect to ${name} with ${value ? "this" : "the default"} OAuth client and scopes`,
    },
    personal_memory: { icon: Brain, describe: () => "Remember what each user says" },
    shared_memory: { icon: Brain, describe: () => "Recall what one user says for everyone in the workspace" },
    app_command: { icon: AppWindow, describe: ({ name }) => `Run the app ${name}` },
    app_install: { icon: AppWindow, describe: ({ name }) => `Run an install command for the app ${name}` },
    app_scope: { icon: KeyRound, describe: ({ name }) => `Give the app ${name} an API scope` },
    app_code: { icon: FileCode, describe: ({ name }) => `Give the changed code of the app ${name} network access` },
  };

/** Describes permissions. Each row names its agent if showAgent is set or there are several agents. */
export function PermissionList({
  permissions,
  label = "Permissions",
  showAgent,
}: {
  permissions: Permission[];
  label?: string;
  showAgent?: boolean;
}) {
  if (permissions.length === 0) return <p className="muted small">It requests no tools, servers or apps.</p>;
  const includesAgentName = showAgent === true || permissions.some(({ agent }) => agent !== permissions[0]?.agent);
  return (
    <ul className="detail-list" aria-label={label}>
      {permissions.map((permission, i) => {
        const { icon: Icon, describe } = permissionKinds[permission.kind];
        return (
          <li key={i}>
            <Icon />
            <span>
              {describe(permission)}{" "}
              {permission.kind !== "approval" && permission.value && <code>{permission.value}</code>}
              {includesAgentName && <span className="muted small"> · {permission.agent}</span>}
            </span>
          </li>
        );
      })}
    </ul>
  );
}
