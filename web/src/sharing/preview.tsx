import { Bot, KeyRound } from "lucide-react";
import { api, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { formatCount, formatBytes } from "../ui/format";
import { ErrorNote, Loading } from "../ui/states";
import { PermissionList } from "./permissions";

/** Shows what sharing or publishing the directory at path would expose. */
export function SharePreview({ path }: { path: string }) {
  const { ws } = useShellContext();
  const params = { path: { ws }, query: { path } };
  const query = api.useQuery("get", "/v1/ws/{ws}/share-preview", { params }, { gcTime: 0 });
  return (
    <section className="stack tight" aria-label="Shared contents">
      <h3>Shared contents</h3>
      <ContentsSummary contents={query.data} error={query.error} />
      {query.data && <ExcludedFiles preview={query.data} />}
      <p className="muted small">
        Later changes are shared too. Keys, connections, chats, what an agent has observed, earlier revisions,{" "}
        <code>.agents/local</code> and credential files such as <code>.env</code> are never shared.
      </p>
    </section>
  );
}

const reasonLabels: Record<Schemas["Exclusion"]["reason"], string> = {
  credential: "May hold credentials",
  backup: "Backup file",
  dependency: "Installed dependencies",
  local: "Local to this workspace",
  link: "Symbolic link",
  unsupported: "Unsupported name or type",
};

/** Lists the files and directories that a share or listing omits, each with its reason. */
function ExcludedFiles({
  preview: { heldBack: excluded, heldBackCount: excludedCount },
}: {
  preview: Schemas["SharePreview"];
}) {
  if (excludedCount === 0) return null;
  return (
    <div className="contents">
      <details open={excludedCount <= 8}>
        <summary>{formatCount(excludedCount, "item")} excluded</summary>
        <ul className="files small" aria-label="Excluded">
          {excluded.map(({ path, reason }) => (
            <li key={path} className="row">
              <span className="grow">{path}</span>
              <span className="muted">{reasonLabels[reason]}</span>
            </li>
          ))}
          {excludedCount > excluded.length && (
            <li className="muted">and {formatCount(excludedCount - excluded.length, "more item")}</li>
          )}
        </ul>
      </details>
    </div>
  );
}

/** Shows the agents, permissions and files in contents, or error. */
export function ContentsSummary({ contents, error }: { contents?: Schemas["Contents"]; error?: unknown }) {
  if (error) return <ErrorNote error={error} />;
  if (!contents) return <Loading />;
  const { agents, powers: permissions, keys, files, fileCount, bytes } = contents;
  return (
    <div className="contents stack">
      {agents.length > 0 && (
        <div className="stack tight">
          <ul className="detail-list" aria-label="Agents">
            {agents.map(({ path, name, slug, description, onboarding, apps }) => (
              <li key={path}>
                <Bot />
                <div>
                  <strong>{name ?? slug}</strong>
                  <p className="muted small">
                    {[description, onboarding && "Needs setup", apps.length > 0 && formatCount(apps.length, "app")]
                      .filter(Boolean)
                      .join(" · ")}
                  </p>
                </div>
              </li>
            ))}
          </ul>
          <PermissionList permissions={permissions} showAgent={agents.length > 1} />
          {keys.length > 0 && (
            <ul className="detail-list" aria-label="Keys">
              {keys.map(({ agent, server }) => (
                <li key={`${agent}/${server}`}>
                  <KeyRound /> <span>Each recipient needs a key of their own for {server}</span>
                </li>
              ))}
            </ul>
          )}
        </div>
      )}
      <details open={fileCount <= 8}>
        <summary>
          {formatCount(fileCount, "file")} · {formatBytes(bytes)}
        </summary>
        <ul className="files small" aria-label="Files">
          {files.map((file) => (
            <li key={file.path} className="row">
              <span className="grow">{file.path}</span>
              <span className="muted">{formatBytes(file.size)}</span>
            </li>
          ))}
          {fileCount > files.length && (
            <li className="muted">and {formatCount(fileCount - files.length, "more file")}</li>
          )}
        </ul>
      </details>
    </div>
  );
}
