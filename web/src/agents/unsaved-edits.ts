import { useLayoutEffect, useSyncExternalStore } from "react";
import { useShellContext } from "../shell/context";
import { joinPath, getRelativePath, isWithin } from "./paths";

/** An agent's anchor, and the path of its directory from the drive root. */
export type AgentLocation = { anchorId: string; path: string };

export type Edit = {
  text: string;
  /** The ETag of the version that text is based on, if the file existed. */
  etag?: string;
  /** The agent in whose Files tab the edit was made, for useRelocateEdits. */
  agent?: AgentLocation;
};

const storageKey = "unsaved";
const listeners = new Set<() => void>();
let edits = JSON.parse(sessionStorage.getItem(storageKey) ?? "{}") as Record<string, Edit>;

function replaceEdits(entries: [string, Edit | undefined][]) {
  edits = Object.fromEntries(entries.filter((entry): entry is [string, Edit] => entry[1] !== undefined));
  try {
    sessionStorage.setItem(storageKey, JSON.stringify(edits));
  } catch {
    sessionStorage.removeItem(storageKey); // quota exceeded: remove the stale copy so that it is not restored
  }
  listeners.forEach((listener) => listener());
}

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

// sessionStorage is cleared when the tab closes, so ask for confirmation if there are edits.
addEventListener("beforeunload", (event) => Object.keys(edits).length > 0 && event.preventDefault());

/** Returns the current user's unsaved edits in the current workspace, by path. They persist across reloads. */
export function useEdits() {
  const { user, ws } = useShellContext();
  const getKey = (path: string) => `${user.id}/${ws}/${path}`;
  return {
    getEdit: (path: string) => edits[getKey(path)],
    listPaths: () =>
      Object.keys(edits).flatMap((key) => (key.startsWith(getKey("")) ? key.slice(getKey("").length) : [])),
    setEdit: (path: string, edit?: Edit) => replaceEdits(Object.entries({ ...edits, [getKey(path)]: edit })),
    /** Moves the edits at or under from to to, or discards them if to is undefined. Never overwrites an edit. */
    moveEdits(from: string, to?: string) {
      replaceEdits(
        Object.entries(edits).map(([key, edit]) => {
          if (!isWithin(key, getKey(from))) return [key, edit];
          if (to === undefined) return [key, undefined];
          const newKey = getKey(to) + key.slice(getKey(from).length);
          return [newKey in edits ? key : newKey, edit];
        }),
      );
    },
  };
}

/** Returns the unsaved edit of path, and rerenders when it changes. */
export function useEdit(path: string): Edit | undefined {
  const { getEdit } = useEdits();
  return useSyncExternalStore(subscribe, () => getEdit(path));
}

/** Returns the paths that have an unsaved edit, and rerenders when that set changes. */
export function useUnsavedPaths(): string[] {
  const { listPaths } = useEdits();
  return JSON.parse(useSyncExternalStore(subscribe, () => JSON.stringify(listPaths()))) as string[];
}

/** Moves the edits made in agent's Files tab to its current path, after someone else has moved its directory. */
export function useRelocateEdits(agent?: AgentLocation) {
  const { listPaths, getEdit, setEdit } = useEdits();
  useLayoutEffect(() => {
    for (const oldPath of listPaths()) {
      const edit = getEdit(oldPath);
      if (!agent || edit?.agent?.anchorId !== agent.anchorId || !isWithin(oldPath, edit.agent.path)) continue;
      const newPath = joinPath(agent.path, getRelativePath(oldPath, edit.agent.path));
      if (getEdit(newPath)) continue; // the directory has not moved, or another edit is at newPath
      setEdit(newPath, { ...edit, agent });
      setEdit(oldPath, undefined);
    }
  });
}
