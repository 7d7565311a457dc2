import { useState } from "react";
import { useLocation } from "wouter";
import { client, createOnlyHeaders } from "../api/client";
import { useShellContext } from "../shell/context";
import { TextField } from "../ui/controls";
import { toSlug } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { getAgentHref, joinPath, getBaseName, slugPattern } from "./paths";
import { FileTree, useTreeExpansion } from "./tree";

/** Registers directory as an agent. If directory is undefined, the user selects or enters one. */
export default function RegisterDialog({ directory, onClose }: { directory?: string; onClose: () => void }) {
  const { ws } = useShellContext();
  const [, navigate] = useLocation();
  const [path, setPath] = useState(directory ?? "");
  const [typedSlug, setSlug] = useState<string>();
  const expansion = useTreeExpansion(path);
  const slug = typedSlug ?? toSlug(getBaseName(joinPath(path)));

  async function registerAgent(name: string) {
    const body = { path: path.trim(), slug, name: name.trim() || undefined };
    const { data } = await client.POST("/v1/ws/{ws}/agents", {
      params: { path: { ws }, header: createOnlyHeaders },
      body,
    });
    if (data) navigate(getAgentHref(ws, data.agent.slug, "files"));
  }
  return (
    <FormDialog
      title="Register a folder"
      action="Register"
      onClose={onClose}
      onSubmit={(fields) => registerAgent(fields.getText("name"))}
    >
      <TextField
        label="Folder"
        hint="Any folder in the drive. It is created if it does not exist."
        placeholder="agents/handbook"
        required
        autoFocus
        value={path}
        onChange={(event) => setPath(event.target.value)}
      />
      {directory === undefined && (
        <div className="directory-picker">
          <FileTree
            root=""
            directoriesOnly
            selected={path}
            expansion={expansion}
            onSelect={(entry) => setPath(entry.path)}
          />
        </div>
      )}
      <TextField
        label="Name"
        name="name"
        hint="If this is empty, a folder that was an agent before gets its old name back."
        maxLength={32}
        placeholder={getBaseName(joinPath(path))}
      />
      <TextField
        label="Slug"
        hint="Used in URLs: lower-case letters, digits and hyphens."
        required
        maxLength={40}
        pattern={slugPattern}
        value={slug}
        onChange={(event) => setSlug(event.target.value)}
      />
    </FormDialog>
  );
}
