import { useState } from "react";
import { useLocation } from "wouter";
import { client } from "../api/client";
import { TextField } from "../ui/controls";
import { toSlug } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { NameField } from "./fields";
import { refreshMe } from "./current-user";

export function NewWorkspaceDialog({ onClose }: { onClose: () => void }) {
  const [, navigate] = useLocation();
  const [name, setName] = useState("");
  const [typedSlug, setTypedSlug] = useState<string>();
  const slug = typedSlug ?? toSlug(name);
  async function createWorkspace() {
    await client.POST("/v1/workspaces", { body: { name, slug } });
    await refreshMe(); // Shell must have the workspace before the navigation
    navigate(`/w/${slug}`);
  }
  return (
    <FormDialog title="New workspace" action="Create workspace" onClose={onClose} onSubmit={createWorkspace}>
      <p className="muted">A workspace is a drive and its agents, shared with the people you invite.</p>
      <NameField
        required
        autoFocus
        placeholder="Customer support"
        value={name}
        onChange={(event) => setName(event.target.value)}
      />
      <TextField
        label="Slug"
        hint="Lower-case letters, digits and hyphens. It appears in links, and cannot be changed."
        required
        maxLength={40}
        pattern="[a-z0-9]+(-[a-z0-9]+)*"
        placeholder="customer-support"
        autoCapitalize="none"
        value={slug}
        onChange={(event) => setTypedSlug(event.target.value)}
      />
    </FormDialog>
  );
}
