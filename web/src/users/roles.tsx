import type { Schemas } from "../api/client";
import { Choice, type FormFields } from "../ui/controls";

export type Role = Schemas["Member"]["role"];

export const roles: Record<Role, { label: string; description: string }> = {
  viewer: { label: "Viewer", description: "Chats with agents and reads the drive." },
  editor: { label: "Editor", description: "Chats, and changes agents and files." },
  owner: { label: "Owner", description: "Edits everything, and manages members and keys." },
};

export function RolePicker({ defaultRole = "viewer" }: { defaultRole?: Role }) {
  return (
    <fieldset className="choices stack tight">
      <legend>Role</legend>
      {Object.entries(roles).map(([role, { label, description }]) => (
        <Choice
          key={role}
          type="radio"
          name="role"
          value={role}
          label={label}
          hint={description}
          defaultChecked={role === defaultRole}
        />
      ))}
    </fieldset>
  );
}

export const getSelectedRole = (fields: FormFields) => fields.getText("role") as Role;
