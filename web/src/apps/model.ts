import { api, cursorPagination, type Schemas } from "../api/client";

export type App = Schemas["ListedApp"];

export const getAppHref = (ws: string, slug: string) => `/w/${ws}/apps/${slug}`;

export const isLaunchable = ({ status }: App) => status !== "locked" && status !== "disabled";

/** Returns whether app runs unacknowledged code, with no network access and only in its iframe. */
export const isOffline = (app: App) => app.codeUnacknowledged === true && !app.installCommand;

/** Lists the apps of workspace ws. If agent is set, lists only its apps and polls their status. */
export function useApps(ws: string, agent?: string) {
  return api.useInfiniteQuery(
    "get",
    "/v1/ws/{ws}/apps",
    { params: { path: { ws }, query: { agent } } },
    { ...cursorPagination, refetchInterval: agent ? 2_000 : false },
  );
}
