import { HistoryIcon, Undo2 } from "lucide-react";
import { useState } from "react";
import { Link, useLocation, useSearchParams } from "wouter";
import { api, client, hasStatus, cursorPagination, queryClient, type Schemas } from "../api/client";
import { useWritable } from "../sharing/replicas";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { formatCount, formatRelativeTime } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { Badge, EmptyState, QueryResult, LoadMoreButton, Note } from "../ui/states";
import { showToast } from "../ui/toast";
import { BackLink } from "./back-link";
import { RevisionChanges } from "./changes";
import type { Agent } from "./identity";

type Revision = Schemas["RevisionSummary"];

export default function HistoryTab({ agent }: { agent: Agent }) {
  const { ws } = useShellContext();
  const canEdit = useWritable(agent.path);
  const [searchParams] = useSearchParams();
  const [rollback, setRollback] = useState<{ to: number; from?: string }>();
  const params = { path: { ws, slug: agent.slug } };
  const list = api.useInfiniteQuery(
    "get",
    "/v1/ws/{ws}/agents/{slug}/revisions",
    { params },
    { ...cursorPagination, staleTime: 0 },
  );
  const requestedRevision = parseInt(searchParams.get("revision") ?? "");
  return (
    <QueryResult query={list}>
      {({ pages }) => {
        const revisions = pages.flatMap((page) => page.items);
        const historyError = pages[0]?.problem;
        const newest = revisions[0];
        if (!newest)
          return (
            <EmptyState icon={HistoryIcon} title="No history yet">
              {historyError ?? "Each change to the agent's files is recorded here, and can be rolled back."}
            </EmptyState>
          );
        const revisionNumber = requestedRevision || newest.number;
        const isCurrent = revisionNumber === newest.number && !historyError;
        return (
          <div className={`file-browser ${requestedRevision ? "open" : ""}`}>
            <div className="file-browser-sidebar">
              {historyError && <Note tone="warning">{historyError}</Note>}
              <ol className="revisions" aria-label="Revisions">
                {revisions.map((revision) => (
                  <RevisionRow
                    key={revision.number}
                    revision={revision}
                    selected={revision.number === revisionNumber}
                  />
                ))}
              </ol>
              <LoadMoreButton query={list} />
            </div>
            <section>
              <header className="file-browser-toolbar row">
                <BackLink />
                <h2 className="grow truncate">Revision {revisionNumber}</h2>
                {isCurrent && <Badge tone="success">Current</Badge>}
                {!isCurrent && canEdit && (
                  <Button
                    icon={Undo2}
                    onClick={() => setRollback({ to: revisionNumber, from: historyError ? undefined : newest.etag })}
                  >
                    Roll back to this
                  </Button>
                )}
              </header>
              <RevisionChanges key={revisionNumber} slug={agent.slug} revision={revisionNumber} />
            </section>
            {rollback && <RollbackDialog slug={agent.slug} {...rollback} onClose={() => setRollback(undefined)} />}
          </div>
        );
      }}
    </QueryResult>
  );
}

function summarizeRevision({ restoredFrom, added, changed, removed, paths }: Revision): string {
  if (restoredFrom !== null) return `Rolled back to revision ${restoredFrom}`;
  const total = added + changed + removed;
  if (total === 0) return "No files changed";
  const verb = total === added ? "Added" : total === removed ? "Removed" : "Changed";
  return `${verb} ${paths[0]}${total > 1 ? ` and ${formatCount(total - 1, "other file")}` : ""}`;
}

function RevisionRow({ revision, selected }: { revision: Revision; selected: boolean }) {
  const [location] = useLocation();
  return (
    <li>
      <Link href={`${location}?revision=${revision.number}`} aria-current={selected ? "true" : undefined}>
        <div className="truncate" title={summarizeRevision(revision)}>
          {summarizeRevision(revision)}
        </div>
        <div className="muted small" title={new Date(revision.createdAt).toLocaleString()}>
          Revision {revision.number} · {formatRelativeTime(revision.createdAt)}
        </div>
      </Link>
    </li>
  );
}

/** Confirms a rollback to revision to. The server rejects it if the directory's ETag no longer equals from. */
function RollbackDialog({ slug, to, from, onClose }: { slug: string; to: number; from?: string; onClose: () => void }) {
  const { ws } = useShellContext();
  const [, setSearchParams] = useSearchParams();
  async function rollBack() {
    const params = { path: { ws, slug, revision: String(to) }, header: { "If-Match": from } };
    await client.POST("/v1/ws/{ws}/agents/{slug}/revisions/{revision}/rollback", { params }).catch((error: unknown) => {
      if (!hasStatus(error, 412)) throw error;
      void queryClient.invalidateQueries();
      throw new Error("The folder has changed in the meantime. Close this, and look at the newest revision first.");
    });
    setSearchParams({});
    showToast(`Rolled back to revision ${to}.`);
  }
  return (
    <FormDialog title={`Roll back to revision ${to}?`} action="Roll back" onClose={onClose} onSubmit={rollBack}>
      <p>
        The agent's files are restored to that revision, and files added since are removed. The current state stays in
        the history, so you can return to it. The folders of agents inside this one are not changed: each has its own
        history.
      </p>
    </FormDialog>
  );
}
