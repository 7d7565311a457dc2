import { FileBrowser } from "./file-browser";
import type { Agent } from "./identity";
import { joinPath } from "./paths";
import { DiagnosticList } from "./diagnostics";

export default function FilesTab({ agent }: { agent: Agent }) {
  return (
    <>
      <DiagnosticList slug={agent.slug} diagnostics={agent.problems} />
      <FileBrowser root={joinPath(agent.path)} anchorId={agent.anchorId}>
        <code>AGENTS.md</code> holds the agent's instructions, and <code>agent.json</code> its model and tools. A saved
        change applies from the next message.
      </FileBrowser>
    </>
  );
}
