import { useState } from "react";
import { useLocation } from "wouter";
import { client, queryClient } from "../api/client";
import { getWorkspaceLabel, useShellContext } from "../shell/context";
import { TextField } from "../ui/controls";
import { toSlug } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { getAgentsQueryOptions, getSubscriptionHref, subscriptionsPath } from "./installed";
import type { Listing } from "./listing";
import { getErrorCode, rethrowWithMessage } from "./errors";

const maxNameLength = 32;

/** Increments the numeric suffix of name: "Scribe", "Scribe 2", "Scribe 3". */
function incrementSuffix(name: string, separator: string, maxLength = Infinity): string {
  const [, stem = name, number = 1] = new RegExp(`^(.+)${separator}(\\d+)$`).exec(name) ?? [];
  const suffix = `${separator}${Number(number) + 1}`;
  return stem.slice(0, maxLength - suffix.length) + suffix;
}

type Props = { listing: Listing; clone: boolean; onClose: () => void };

/** Installs or clones listing, and opens the new agent. If the path already exists, suggests another. */
export function InstallDialog({ listing, clone, onClose }: Props) {
  const { ws, workspace } = useShellContext();
  const [, navigate] = useLocation();
  const [typedName, setName] = useState<string>();
  const [typedPath, setPath] = useState<string>();
  const name = typedName ?? listing.agentName;
  const path = typedPath ?? `agents/${toSlug(typedName ?? "") || listing.agentSlug}`;

  function handleInstallError(error: unknown): never {
    if (getErrorCode(error) !== "path_exists") rethrowWithMessage(error);
    if (!clone) setName(incrementSuffix(name, " ", maxNameLength));
    setPath(incrementSuffix(path, "-"));
    throw new Error(`${path} already exists and was not changed. Use the folder suggested above, or enter another.`);
  }

  async function installListing() {
    const params = { path: { ws } };
    const body = { listingId: listing._id, path: path.trim() };
    // Without a name, the agent inherits the name of its origin.
    const response = clone
      ? client.POST(`${subscriptionsPath}/clone`, { params, body })
      : client.POST(subscriptionsPath, { params, body: { ...body, name: typedName?.trim() || undefined } });
    const { subscription } = (await response.catch(handleInstallError)).data!;
    const agents = await queryClient.fetchQuery({ ...getAgentsQueryOptions(ws), staleTime: 0 }).catch(() => undefined);
    navigate(getSubscriptionHref(ws, subscription, agents) ?? `/w/${ws}/subscriptions`);
  }

  const action = clone ? "Clone" : "Install";
  return (
    <FormDialog title={`${action} ${listing.title}`} action={action} onClose={onClose} onSubmit={installListing}>
      <p className="muted">
        {clone
          ? "A clone is yours to edit, and gets no updates."
          : "It is read-only, and updates automatically. New permissions stay disabled until an editor acknowledges them."}{" "}
        It is added to the workspace <strong>{getWorkspaceLabel(workspace)}</strong>.
      </p>
      {!clone && (
        <TextField
          label="Name"
          required
          autoFocus
          maxLength={maxNameLength}
          value={name}
          onChange={({ target }) => setName(target.value)}
        />
      )}
      <TextField
        label="Folder"
        hint="A new folder in the drive."
        required
        autoFocus={clone}
        autoCapitalize="none"
        value={path}
        onChange={({ target }) => setPath(target.value)}
      />
    </FormDialog>
  );
}
