import { Scissors } from "lucide-react";
import { useState } from "react";
import { api, client } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button, Choice, Select, TextField, type FormFields } from "../ui/controls";
import { formatCount, formatBytes } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { QueryResult, Note } from "../ui/states";
import { showToast } from "../ui/toast";
import { UsageLayout } from "./layout";

const categories = [
  { key: "driveBytes", label: "Drive", hint: "Delete files to free it." },
  { key: "historyBytes", label: "History", hint: "Prune old revisions to free it." },
  { key: "sessionBytes", label: "Chat and app files", hint: "Freed when a chat or an app is deleted." },
  { key: "draftBytes", label: "Drafts", hint: "Discard drafts to free it." },
  { key: "trainingBytes", label: "Training sources", hint: "Delete training jobs to free it." },
] as const;

/** Shows an owner the workspace's storage usage against its quota, and offers to prune history. */
export default function StorageUsage() {
  const { ws } = useShellContext();
  const [isPruneOpen, setPruneOpen] = useState(false);
  const query = api.useQuery("get", "/v1/ws/{ws}/storage", { params: { path: { ws } } }, { staleTime: 0 });
  return (
    <UsageLayout
      title="Storage"
      description={`Disk usage of the workspace ${ws}.`}
      actions={
        <Button icon={Scissors} onClick={() => setPruneOpen(true)}>
          Prune history
        </Button>
      }
    >
      <QueryResult query={query}>
        {(usage) => {
          const isFull = usage.usedBytes >= usage.limitBytes;
          return (
            <>
              <label className={`usage-limit ${isFull ? "reached" : ""}`}>
                <progress max={usage.limitBytes} value={usage.usedBytes} />
                {formatBytes(usage.usedBytes)} of {formatBytes(usage.limitBytes)} used
              </label>
              {isFull && (
                <Note tone="warning">
                  The storage quota is reached, so uploads and edits are rejected. Free some space, or ask an
                  administrator to raise ROOST_MAX_WORKSPACE_BYTES.
                </Note>
              )}
              <div className="usage-totals">
                {categories.map(({ key, label, hint }) => (
                  <section key={key} className="card stack tight" aria-label={label}>
                    <span className="muted">{label}</span>
                    <strong>{formatBytes(usage[key])}</strong>
                    <p className="muted small">{hint}</p>
                  </section>
                ))}
              </div>
            </>
          );
        }}
      </QueryResult>
      {isPruneOpen && <PruneDialog onClose={() => setPruneOpen(false)} />}
    </UsageLayout>
  );
}

function PruneDialog({ onClose }: { onClose: () => void }) {
  const { ws } = useShellContext();
  const params = { path: { ws } };
  const agents = api.useQuery("get", "/v1/ws/{ws}/agents", { params });
  async function pruneHistory(fields: FormFields) {
    const body = {
      keepDays: Number(fields.getText("keepDays")),
      agent: fields.getText("agent") || undefined,
      includeDeleted: fields.getText("includeDeleted") !== "",
    };
    const { data } = await client.POST("/v1/ws/{ws}/storage/prune", { params, body });
    if (data)
      showToast(`Pruned ${formatCount(data.prunedRevisions, "revision")} and freed ${formatBytes(data.freedBytes)}.`);
  }
  return (
    <FormDialog title="Prune history?" action="Prune" danger onClose={onClose} onSubmit={pruneHistory}>
      <p>
        Older revisions are deleted permanently, so nobody can compare or roll back to them. Current files, each agent's
        newest revision and the files of replicas are kept.
      </p>
      <Select label="History of" name="agent">
        <option value="">Every agent</option>
        <option value="root">The default agent</option>
        {agents.data?.agents.map(({ slug }) => (
          <option key={slug}>{slug}</option>
        ))}
      </Select>
      <TextField
        label="Days of history to keep"
        hint="0 keeps only the newest revision."
        name="keepDays"
        type="number"
        min={0}
        max={36500}
        defaultValue={30}
        required
      />
      <Choice
        type="checkbox"
        name="includeDeleted"
        label="Also delete the complete history of deleted folders"
        hint="Their files can then no longer be restored."
      />
    </FormDialog>
  );
}
