import { useState } from "react";
import { buildFormData, uploadWithProgress, type Schemas } from "../api/client";
import { getErrorMessage } from "../ui/states";

export type Settings = Schemas["Settings"];
export type Tab = "general" | "tools" | "mcp" | "documents" | "rag";
export type Editor = ReturnType<typeof useEditor>;

type PendingChanges = { edits: Settings; files: File[] };
const noChanges: PendingChanges = { edits: {}, files: [] };

/** Pending changes by editor key. They are stored outside React, so they survive navigation. */
const pendingByKey = new Map<string, PendingChanges>();

function filterSettings(settings: Settings, predicate: (field: keyof Settings) => boolean): Settings {
  return Object.fromEntries(Object.entries(settings).filter(([field]) => predicate(field as keyof Settings)));
}

/** Returns the edits that differ from stored, omitting blank MCP servers. */
function diffSettings(edits: Settings, stored: Settings): Settings {
  const servers = edits.mcp_config_plain
    ?.filter((server) => server.name || server.url || server.api_key)
    .map((server) => ({ ...server, name: server.name || (/\/\/([^/]+)/.exec(server.url ?? "")?.[1] ?? "server") }));
  const normalized = servers ? { ...edits, mcp_config_plain: servers } : edits;
  const baseline = { documents_remove: [], ...stored };
  const changes = filterSettings(
    normalized,
    (field) =>
      normalized[field] !== undefined && JSON.stringify(normalized[field]) !== JSON.stringify(baseline[field] ?? ""),
  );
  // A change of llm without model_config would reset the model that the form shows.
  return changes.llm ? { ...changes, model_config: edits.model_config } : changes;
}

function getTabForError(message: string): Tab {
  if (/^File /.test(message)) return "documents";
  return /mcp/i.test(message) ? "mcp" : "general";
}

/** Returns the state of a settings form: the pending edits and files, overlaid on stored. */
export function useEditor(key: string, stored: Settings) {
  const [pending, setPending] = useState(pendingByKey.get(key) ?? noChanges);
  const [tab, setTab] = useState<Tab>("general");
  const [uploadProgress, setUploadProgress] = useState<number>();
  const [errorMessage, setErrorMessage] = useState<string>();
  const changes = diffSettings(pending.edits, stored);

  function updatePending(updater: (previous: PendingChanges) => PendingChanges) {
    const next = updater(pendingByKey.get(key) ?? noChanges);
    pendingByKey.set(key, next);
    setPending(next);
    setErrorMessage(undefined);
  }

  /** Sends settings and the pending files. After onAccepted resolves they are cleared; edits made meanwhile remain. */
  async function submitSettings<ResponseBody>(
    method: string,
    url: string,
    settings: Settings,
    onAccepted: (reply: ResponseBody) => Promise<unknown>,
  ) {
    setErrorMessage(undefined);
    setUploadProgress(0);
    try {
      const reply = await uploadWithProgress<ResponseBody>(
        method,
        url,
        buildFormData("config", settings, pending.files),
        setUploadProgress,
      );
      await onAccepted(reply);
      updatePending(({ edits, files }) => ({
        edits: filterSettings(edits, (field) => edits[field] !== pending.edits[field]),
        files: files.filter((file) => !pending.files.includes(file)),
      }));
      return reply;
    } catch (error) {
      setErrorMessage(getErrorMessage(error));
      setTab(getTabForError(getErrorMessage(error)));
      throw error;
    } finally {
      setUploadProgress(undefined);
    }
  }

  return {
    values: { ...stored, ...pending.edits },
    files: pending.files,
    changes,
    isDirty: Object.keys(changes).length > 0 || pending.files.length > 0,
    /** The upload progress from 0 to 1, or undefined if no request is in flight. */
    uploadProgress,
    /** The error message of the last request. */
    errorMessage,
    tab,
    setTab,
    setValues: (edits: Settings) =>
      updatePending((previous) => ({ ...previous, edits: { ...previous.edits, ...edits } })),
    setFiles: (files: File[]) => updatePending((previous) => ({ ...previous, files })),
    reset: () => updatePending(() => noChanges),
    submitSettings,
  };
}
