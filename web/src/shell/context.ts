import { createContext, use } from "react";
import type { operations } from "../api/schema";

export type Me = operations["whoami"]["responses"][200]["content"]["application/json"];
export type Workspace = Me["workspaces"][number];

export type ShellState = {
  user: Me["user"];
  workspaces: Workspace[];
  /** The workspace in the URL, or else the most recently used one. */
  workspace: Workspace;
  /** The slug of workspace. */
  ws: string;
  /** The personal workspace, where drafts are saved. */
  personalWorkspace: Workspace;
  canEdit: boolean;
  isOwner: boolean;
};

export const ShellContext = createContext<ShellState | null>(null);

/** Returns the current user and workspace. */
export function useShellContext(): ShellState {
  const state = use(ShellContext);
  if (!state) throw new Error("useShellContext must be called inside Shell");
  return state;
}

export function getWorkspaceLabel(workspace: Workspace): string {
  return workspace.personal ? "Personal" : workspace.name;
}
