import { useShellContext } from "../shell/context";
import { useTitle } from "../ui/layout";
import { FileBrowser } from "./file-browser";

export default function Drive() {
  const { canEdit } = useShellContext();
  useTitle("Drive");
  return (
    <>
      <header className="agent-header drive">
        <div className="row">
          <h1>Drive</h1>
        </div>
      </header>
      <FileBrowser root="">
        The drive contains all files of this workspace, including those of its agents.
        {canEdit && " To turn a folder into an agent, choose “Register as an agent” in the folder's menu."}
      </FileBrowser>
    </>
  );
}
