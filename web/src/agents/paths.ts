/** Joins drive paths. The root is "", and the API's "." is accepted for it too. */
export function joinPath(...parts: string[]): string {
  return parts
    .flatMap((part) => part.split("/"))
    .filter((name) => name !== "" && name !== ".")
    .join("/");
}

export const getParentPath = (path: string) => path.split("/").slice(0, -1).join("/");

export const getBaseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

/** Returns whether path equals basePath or is a descendant of it. */
export const isWithin = (path: string, basePath: string) =>
  basePath === "" || path === basePath || path.startsWith(`${basePath}/`);

/** Returns path relative to basePath, which must contain it. */
export const getRelativePath = (path: string, basePath: string) => joinPath(path.slice(basePath.length));

/**
 * Joins the user input name to directory. Throws on "..", which the browser would resolve before the server could
 * reject it.
 */
export function joinUserInput(directory: string, name: string): string {
  if (joinPath(name.trim()) === "" || name.trim().split("/").includes(".."))
    throw new Error('Type a name, without "..".');
  return joinPath(directory, name.trim());
}

export const slugPattern = "[a-z0-9]+(-[a-z0-9]+)*";

export const getAgentHref = (ws: string, slug: string, tab?: string) => `/w/${ws}/a/${slug}${tab ? `/${tab}` : ""}`;

/** Returns the URL that opens file, relative to the agent's directory, in the editor. */
export function getEditorHref(ws: string, slug: string, file: string, line?: number): string {
  return `${getAgentHref(ws, slug, "files")}?${new URLSearchParams(line ? { file, line: String(line) } : { file })}`;
}

/** Returns the URL that opens path, relative to the drive root, in the drive's editor. */
export const getDriveHref = (ws: string, path: string) => `/w/${ws}/drive?${new URLSearchParams({ file: path })}`;
