import { Link } from "wouter";
import { useShellContext } from "../shell/context";
import { Note } from "../ui/states";
import { useFileContent } from "./file-content";
import { getDriveHref } from "./paths";
import { useUnsavedPaths } from "./unsaved-edits";

/** Links to each unsaved edit, except openPath, whose file is missing and therefore has no row in the tree. */
export default function OrphanedEdits({ openPath }: { openPath?: string }) {
  return useUnsavedPaths()
    .filter((path) => path !== openPath)
    .map((path) => <OrphanedEdit key={path} path={path} />);
}

function OrphanedEdit({ path }: { path: string }) {
  const { ws } = useShellContext();
  if (useFileContent(ws, path).data?.kind !== "missing") return null;
  return (
    <Note tone="warning">
      You have unsaved text for <Link href={getDriveHref(ws, path)}>{path}</Link>, which is not in the drive.
    </Note>
  );
}
