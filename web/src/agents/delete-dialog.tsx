import { Download } from "lucide-react";
import { api, getFileUrl, fetchOrThrow, type Schemas, runWithPollingPaused } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { formatCount } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { Note } from "../ui/states";
import { startDownload, getZipUrl } from "./file-content";
import { getBaseName, isWithin } from "./paths";
import type { FileEntry } from "./tree";
import { useUnsavedPaths } from "./unsaved-edits";

function listEffects(preview?: Schemas["DeletePreview"]): string[] {
  if (!preview) return [];
  return [
    ...preview.agents.map(({ label, path, registered }) =>
      registered
        ? `The agent ${label} (${path}) stops answering until its folder is restored from its history.`
        : `The unregistered agent ${label} (${path}) loses its name, apps and completed onboarding.`,
    ),
    ...preview.localDirectories.map(
      (path) =>
        `The onboarding answers and other files in ${path} are deleted permanently: they are not in any history.`,
    ),
    ...preview.shares.map(({ path, toEmail }) => `The share of ${path} with ${toEmail} ends.`),
    ...preview.listings.map(
      ({ path, subscriberCount }) =>
        `The marketplace listing of ${path} ends${subscriberCount ? `, with updates for ${formatCount(subscriberCount, "subscriber")}` : ""}.`,
    ),
  ];
}

/** Confirms deleting entry, and lists everything else that the deletion affects. */
export function DeleteDialog({
  entry,
  onDeleted,
  onClose,
}: {
  entry: FileEntry;
  onDeleted?: () => void;
  onClose: () => void;
}) {
  const { ws } = useShellContext();
  const isDirectory = entry.type === "directory";
  const preview = api.useQuery(
    "get",
    "/v1/ws/{ws}/delete-preview",
    { params: { path: { ws }, query: { path: entry.path } } },
    { enabled: isDirectory, staleTime: 0 },
  );
  const effects = [
    ...listEffects(preview.data),
    ...useUnsavedPaths()
      .filter((path) => onDeleted && isWithin(path, entry.path))
      .map((path) => `Your unsaved text in ${path} is discarded.`),
  ];

  async function deleteEntry() {
    // The preview may not have loaded yet, or may be stale.
    const latest = isDirectory ? await preview.refetch({ throwOnError: true }) : undefined;
    if (listEffects(latest?.data).some((effect) => !effects.includes(effect)))
      throw new Error("Nothing was deleted, because the list above has changed. Review it, then press Delete again.");
    await runWithPollingPaused(async () => {
      await fetchOrThrow(getFileUrl(ws, entry.path), { method: "DELETE" });
      onDeleted?.();
    });
  }
  return (
    <FormDialog
      title={`Delete ${getBaseName(entry.path)}?`}
      action="Delete"
      danger
      onClose={onClose}
      onSubmit={deleteEntry}
    >
      <p>
        {isDirectory ? "The folder and its contents are" : "The file is"} deleted from the drive. Only files recorded in
        an agent's history can be restored.
      </p>
      {effects.length > 0 && (
        <Note tone="warning">
          <ul className="affected-list stack tight" aria-label="Also affected">
            {effects.map((effect) => (
              <li key={effect}>{effect}</li>
            ))}
          </ul>
        </Note>
      )}
      {!!preview.data?.localDirectories.length && (
        <Button icon={Download} onClick={() => startDownload(getZipUrl(ws, entry.path))}>
          Download a copy first
        </Button>
      )}
    </FormDialog>
  );
}
