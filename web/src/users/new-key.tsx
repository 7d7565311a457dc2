import { client } from "../api/client";
import { useShellContext } from "../shell/context";
import { Choice, type FormFields } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { NameField } from "./fields";

/** The scopes that grant access to a route, with an example GET path. A key never exceeds its creator's role. */
const scopes = [
  { name: "sessions", description: "Chat with agents.", example: "/agent/sessions" },
  { name: "agents", description: "List agents, and as an editor register and change them.", example: "/agents" },
  { name: "files:read", description: "Read the drive and agents’ history.", example: "/files" },
  { name: "files:write", description: "Change the drive and roll back. It does not include reading." },
  {
    name: "members",
    description: "List members, and as an owner manage them, even make new owners.",
    example: "/members",
  },
] as const;

const writeExample = `/files/hello.txt -X PUT -H "If-None-Match: *" -d Hello`;

export type CreatedKey = { key: string; curl: string };

export function NewKeyDialog({
  onCreated,
  onClose,
}: {
  onCreated: (created: CreatedKey) => void;
  onClose: () => void;
}) {
  const { ws, canEdit } = useShellContext();
  async function createKey({ getText, getAll }: FormFields) {
    const selectedScopes = scopes.filter((scope) => getAll("scopes").includes(scope.name));
    if (!selectedScopes.length) throw new Error("Choose at least one scope.");
    const body = {
      name: getText("name"),
      scopes: selectedScopes.map((scope) => scope.name),
      personal: !!getText("personal"),
    };
    const { key } = (await client.POST("/v1/ws/{ws}/keys", { params: { path: { ws } }, body })).data!;
    const examplePath = selectedScopes.find((scope) => "example" in scope)?.example ?? writeExample;
    onCreated({
      key,
      curl: `curl -H "Authorization: Bearer ${key}" \\\n  ${location.origin}/v1/ws/${ws}${examplePath}`,
    });
  }
  return (
    <FormDialog title="New API key" action="Create key" onClose={onClose} onSubmit={createKey}>
      <NameField required autoFocus placeholder="Helpdesk" />
      <fieldset className="choices stack tight">
        <legend>Scopes</legend>
        {scopes
          .filter(({ name }) => canEdit || name !== "files:write")
          .map(({ name, description }) => (
            <Choice
              key={name}
              name="scopes"
              value={name}
              label={name}
              hint={description}
              defaultChecked={name === "sessions"}
            />
          ))}
      </fieldset>
      <Choice
        name="personal"
        label="Personal key"
        hint="It shares your chats. Otherwise it has its own, and sees none of yours."
      />
    </FormDialog>
  );
}
