import { useRef, useState } from "react";
import { fetchOrThrow } from "../api/client";
import { SharedPathNotice } from "../sharing/shared-notice";
import { useShellContext } from "../shell/context";
import { Choice, TextField, type FormFields } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { createFile, writeFile, getZipUrl } from "./file-content";
import { joinPath } from "./paths";

/** Uploads files into directory sequentially. A retry resumes at the file that failed. */
export function UploadDialog({ title, directory, onClose }: { title: string; directory: string; onClose: () => void }) {
  const { ws } = useShellContext();
  const [files, setFiles] = useState<File[]>([]);
  const [uploadedCount, setUploadedCount] = useState(0);
  const uploadedFiles = useRef(new Set<File>());
  const isZip = (file: File) => /\.zip$/i.test(file.name);

  async function uploadFiles(fields: FormFields) {
    const overwrite = fields.getText("replace") !== "";
    for (const file of files.filter((file) => !uploadedFiles.current.has(file))) {
      const path = joinPath(directory, file.name);
      if (isZip(file) && fields.getText("unpack"))
        await fetchOrThrow(`${getZipUrl(ws, directory)}&overwrite=${overwrite}`, { method: "POST", body: file });
      else await (overwrite ? writeFile(ws, path, file, "*") : createFile(ws, path, file));
      uploadedFiles.current.add(file);
      setUploadedCount((uploadedCount) => uploadedCount + 1);
    }
  }
  return (
    <FormDialog title={title} action="Upload" onClose={onClose} onSubmit={uploadFiles}>
      <TextField
        label="Choose files, or drop them here"
        hint={directory ? `They are uploaded to ${directory}.` : "They are uploaded to the drive root."}
        type="file"
        multiple
        required
        onChange={(event) => {
          setFiles([...(event.target.files ?? [])]);
          setUploadedCount(0);
        }}
      />
      {files.some(isZip) && <Choice label="Unpack zip files" name="unpack" defaultChecked />}
      <Choice label="Replace files that have the same name" name="replace" />
      <SharedPathNotice path={directory} />
      {uploadedCount > 0 && (
        <p className="muted small" role="status">
          {uploadedCount} of {files.length} uploaded
        </p>
      )}
    </FormDialog>
  );
}
