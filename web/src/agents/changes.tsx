import { api, cursorPagination, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { formatBytes } from "../ui/format";
import { Badge, QueryResult, LoadMoreButton } from "../ui/states";

/** Lists the file changes of revision. */
export function RevisionChanges({ slug, revision }: { slug: string; revision: number }) {
  const { ws } = useShellContext();
  const params = { path: { ws, slug, revision: String(revision) } };
  const list = api.useInfiniteQuery(
    "get",
    "/v1/ws/{ws}/agents/{slug}/revisions/{revision}/diff",
    { params },
    cursorPagination,
  );
  return (
    <QueryResult query={{ ...list, data: list.data?.pages.flatMap((page) => page.items) }}>
      {(changes) => (
        <div className="changes stack" role="region" aria-label="Changes" tabIndex={0}>
          {changes.map((change) => (
            <FileChange key={change.path} change={change} />
          ))}
          {changes.length === 0 && <p className="muted">No files changed in this revision.</p>}
          <LoadMoreButton query={list} />
        </div>
      )}
    </QueryResult>
  );
}

const changeBadges = {
  added: <Badge tone="success">Added</Badge>,
  removed: <Badge tone="error">Removed</Badge>,
  changed: <Badge>Changed</Badge>,
};

const omissionLabels = { binary: "Binary file", too_large: "Too large to compare", purged: "Purged at its origin" };

export function FileChange({ change }: { change: Schemas["FileChange"] }) {
  const sizes = [change.old, change.new].flatMap((version) => (version ? formatBytes(version.size) : [])).join(" → ");
  return (
    <article className="change">
      <header className="row">
        <code className="grow truncate">{change.path}</code>
        {changeBadges[change.change]}
      </header>
      {change.diff ? (
        <Diff text={change.diff} />
      ) : (
        <p className="muted small">
          {change.omitted ? omissionLabels[change.omitted] : "No line changes"} · {sizes}
        </p>
      )}
    </article>
  );
}

/** Highlights a unified diff. Adjacent lines with the same prefix share one element, which limits the DOM size. */
function Diff({ text }: { text: string }) {
  const lineGroups: string[][] = [];
  for (const line of text.slice(text.search(/^@@/m)).split(/\r?\n/)) {
    if (line === "" || line.startsWith("\\")) continue; // "\ No newline at end of file"
    const group = lineGroups.at(-1);
    if (group && group[0]?.[0] === line[0]) group.push(line);
    else lineGroups.push([line]);
  }
  return (
    <pre>
      {lineGroups.map((lines, i) => {
        const sign = lines[0]?.[0];
        const Tag = sign === "+" ? "ins" : sign === "-" ? "del" : "span";
        return (
          <Tag key={i} className={sign === "@" ? "muted" : undefined}>
            {lines.join("\n")}
          </Tag>
        );
      })}
    </pre>
  );
}
