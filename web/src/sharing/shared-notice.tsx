import { api } from "../api/client";
import { useShellContext } from "../shell/context";
import { Note } from "../ui/states";

/** Tells an editor who else can read files at path. Renders nothing if path is not shared. */
export function SharedPathNotice({ path }: { path: string }) {
  const { ws, canEdit } = useShellContext();
  const params = { path: { ws }, query: { path: path || "." } };
  const summary = api.useQuery("get", "/v1/ws/{ws}/followers", { params }, { enabled: canEdit }).data?.summary;
  return summary ? <Note>This folder is shared: what you put here can be seen by {summary}.</Note> : null;
}
