import { Eye, Pencil, RefreshCw, Trash2 } from "lucide-react";
import { useState } from "react";
import { Link } from "wouter";
import { client, getFileUrl, fetchOrThrow, type Schemas } from "../api/client";
import { useWritable } from "../sharing/replicas";
import { useShellContext } from "../shell/context";
import { IconButton } from "../ui/controls";
import { formatCount, formatRelativeTime } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { Badge, Note } from "../ui/states";
import type { Agent } from "./identity";
import { getEditorHref, joinPath, isWithin } from "./paths";

type Job = Schemas["Job"];

export const isActiveJob = ({ state }: Job) => state === "queued" || state === "running";

export function JobRow({ agent, job }: { agent: Agent; job: Job }) {
  const { ws, canEdit } = useShellContext();
  const [isRetrainOpen, setRetrainOpen] = useState(false);
  const requestInit = { params: { path: { ws, slug: agent.slug, job: job.id } } };
  const hasMemoryFile = agent.memories.some(({ path }) => path === job.memory);
  const tokenCount = job.usage.promptTokens + job.usage.completionTokens;
  return (
    <li>
      <div className="grow stack tight">
        <div className="row wrap">
          <strong>{job.title}</strong>
          {isActiveJob(job) && <Badge>{job.state === "queued" ? "Waiting" : "Training"}</Badge>}
          {job.state === "failed" && <Badge tone="error">Failed</Badge>}
        </div>
        <p className="muted small">From {job.sources.map(({ name }) => name).join(", ")}</p>
        {job.state === "done" && (
          <p className="muted small">
            Trained {formatRelativeTime(job.updatedAt)} · {job.model ?? "stored as it was read, with no model"}
            {tokenCount > 0 && ` · ${formatCount(tokenCount, "token")}`}
          </p>
        )}
        {isActiveJob(job) && (
          <progress aria-label={`Progress of ${job.title}`} max={job.total || 1} value={job.done || undefined} />
        )}
        {job.error && <Note tone={isActiveJob(job) ? "warning" : "error"}>{job.error}</Note>}
      </div>
      <div className="row">
        {hasMemoryFile && <OpenMemoryLink agent={agent} name={job.title} path={job.memory} />}
        {canEdit && !isActiveJob(job) && (
          <IconButton label={`Retrain ${job.title}`} icon={RefreshCw} onClick={() => setRetrainOpen(true)} />
        )}
        {canEdit && (
          <DeleteMemoryButton
            name={job.title}
            path={job.memory}
            onDelete={() => client.DELETE("/v1/ws/{ws}/agents/{slug}/train/{job}", requestInit)}
          />
        )}
      </div>
      {isRetrainOpen && (
        <FormDialog
          title={`Retrain ${job.title}?`}
          action="Retrain"
          onClose={() => setRetrainOpen(false)}
          onSubmit={() => client.POST("/v1/ws/{ws}/agents/{slug}/train/{job}/retrain", requestInit)}
        >
          <p>Drive files and web pages are read again. The new memory replaces this one, and any edits to it.</p>
        </FormDialog>
      )}
    </li>
  );
}

/** A row for a memory file that no training job created. */
export function MemoryRow({ agent, memory }: { agent: Agent; memory: Agent["memories"][number] }) {
  const { ws } = useShellContext();
  const canEdit = useWritable(joinPath(agent.path, memory.path));
  return (
    <li>
      <div className="grow stack tight">
        <strong>{memory.name}</strong>
        <p className="muted small">A file in the agent's folder</p>
      </div>
      <div className="row">
        <OpenMemoryLink agent={agent} {...memory} />
        {canEdit && (
          <DeleteMemoryButton
            name={memory.name}
            path={memory.path}
            onDelete={() => fetchOrThrow(getFileUrl(ws, agent.path, memory.path), { method: "DELETE" })}
          />
        )}
      </div>
    </li>
  );
}

function OpenMemoryLink({ agent, name, path }: { agent: Agent; name: string; path: string }) {
  const { ws } = useShellContext();
  const canEdit = useWritable(joinPath(agent.path, path));
  const label = `${canEdit ? "Edit" : "Read"} ${name}`;
  return (
    <Link href={getEditorHref(ws, agent.slug, path)} className="button quiet icon" aria-label={label} title={label}>
      {canEdit ? <Pencil /> : <Eye />}
    </Link>
  );
}

function DeleteMemoryButton({
  name,
  path,
  onDelete,
}: {
  name: string;
  path: string;
  onDelete: () => Promise<unknown>;
}) {
  const [isConfirmOpen, setConfirmOpen] = useState(false);
  return (
    <>
      <IconButton label={`Delete ${name}`} icon={Trash2} onClick={() => setConfirmOpen(true)} />
      {isConfirmOpen && (
        <FormDialog
          title={`Delete ${name}?`}
          action="Delete"
          danger
          onClose={() => setConfirmOpen(false)}
          onSubmit={onDelete}
        >
          <p>
            The agent stops using this memory from its next reply.{" "}
            {isWithin(path, ".agents/local")
              ? "It is not in the history, so this cannot be undone."
              : "Its history keeps past versions."}
          </p>
        </FormDialog>
      )}
    </>
  );
}
