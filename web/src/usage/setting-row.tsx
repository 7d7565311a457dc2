import { Pencil, Trash } from "lucide-react";
import { useState, type ReactNode } from "react";
import { hasStatus, queryClient } from "../api/client";
import { IconButton } from "../ui/controls";
import { FormDialog } from "../ui/overlays";

type SettingRowProps = {
  name: string;
  /** "price" or "budget limit". */
  itemLabel: string;
  onEdit: () => void;
  removal?: { description: string; onConfirm: () => Promise<unknown> };
  children: ReactNode;
};

/** A list row for a price or a budget limit. */
export function SettingRow({ name, itemLabel, onEdit, removal, children }: SettingRowProps) {
  const [isRemoveOpen, setRemoveOpen] = useState(false);
  return (
    <li>
      <div className="grow">
        <strong>{name}</strong>
        <p className="muted small">{children}</p>
      </div>
      {removal && (
        <IconButton label={`Remove ${itemLabel}: ${name}`} icon={Trash} onClick={() => setRemoveOpen(true)} />
      )}
      <IconButton label={`Set ${itemLabel}: ${name}`} icon={Pencil} onClick={onEdit} />
      {isRemoveOpen && removal && (
        <FormDialog
          title={`Remove this ${itemLabel}?`}
          action="Remove"
          danger
          onClose={() => setRemoveOpen(false)}
          onSubmit={removal.onConfirm}
        >
          <p>{removal.description}</p>
        </FormDialog>
      )}
    </li>
  );
}

/** Rethrows error. A 412 first invalidates the list, which may not show the existing price or budget limit yet. */
export function refreshOnConflict(error: unknown): never {
  if (hasStatus(error, 412)) void queryClient.invalidateQueries();
  throw error;
}
