import { useState } from "react";
import { buildFormData, uploadWithProgress } from "../api/client";
import { SharedPathNotice } from "../sharing/shared-notice";
import { useShellContext } from "../shell/context";
import { TextArea, TextField, type FormFields } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import type { Agent } from "./identity";
import { joinPath } from "./paths";

const splitLines = (text: string) => text.split("\n").flatMap((line) => line.trim() || []);

export function AddSourcesDialog({ agent, onClose }: { agent: Agent; onClose: () => void }) {
  const { ws } = useShellContext();
  const [files, setFiles] = useState<File[]>([]);
  async function startTraining({ getText }: FormFields) {
    const config = {
      title: getText("title"),
      driveFiles: splitLines(getText("paths")),
      urls: splitLines(getText("urls")),
    };
    if (files.length + config.driveFiles.length + config.urls.length === 0)
      throw new Error("Add at least one file, path or web page.");
    await uploadWithProgress("POST", `/v1/ws/${ws}/agents/${agent.slug}/train`, buildFormData("config", config, files));
  }
  return (
    <FormDialog title="Add sources" action="Train" onClose={onClose} onSubmit={startTraining}>
      <TextField label="Title" name="title" hint="Optional. The sources become one memory." maxLength={200} autoFocus />
      <TextField label="Files" type="file" multiple onChange={(event) => setFiles([...(event.target.files ?? [])])} />
      <TextArea
        label="Paths in the drive"
        name="paths"
        hint="One per line, relative to the drive root."
        placeholder="policies/refunds.pdf"
        rows={2}
      />
      <TextArea label="Web pages" name="urls" hint="One URL per line." placeholder="https://" rows={2} />
      <SharedPathNotice path={joinPath(agent.path, ".agents/memories")} />
    </FormDialog>
  );
}
