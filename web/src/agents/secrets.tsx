import { useState } from "react";
import { api, client, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button, TextField } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { Badge } from "../ui/states";
import type { Agent } from "./identity";
import { Section } from "./section";

const route = "/v1/ws/{ws}/agents/{slug}/secrets/{name}";

const states = {
  missing: { label: "Missing", tone: "warning", action: "Enter value" },
  stored: { label: "Stored", tone: "success", action: "Replace value" },
  bound_elsewhere: { label: "Bound elsewhere", tone: "warning", action: "Enter again" },
  unused: { label: "Unused", tone: undefined, action: undefined },
} as const;

export function Secrets({ agent }: { agent: Agent }) {
  const { ws } = useShellContext();
  const secrets = api.useQuery(
    "get",
    "/v1/ws/{ws}/agents/{slug}/secrets",
    { params: { path: { ws, slug: agent.slug } } },
    { refetchInterval: 5_000 },
  ).data?.items;
  if (!secrets?.length) return null;
  return (
    <Section title="Secrets" description="A value is stored outside the folder, and is never shown again or shared.">
      <ul className="list" aria-label="Secrets">
        {secrets.map((secret) => (
          <SecretRow key={secret.name} slug={agent.slug} secret={secret} />
        ))}
      </ul>
    </Section>
  );
}

function SecretRow({ slug, secret: { name, state, destinations } }: { slug: string; secret: Schemas["AgentSecret"] }) {
  const { ws } = useShellContext();
  const [dialog, setDialog] = useState<"set" | "remove">();
  const params = { path: { ws, slug, name } };
  const closeDialog = () => setDialog(undefined);
  const { label, tone, action } = states[state];
  return (
    <li className="wrap">
      <div className="grow">
        {name}
        {state === "bound_elsewhere" && (
          <p className="muted small">Its destination has changed, so it is not sent there until you enter it again.</p>
        )}
      </div>
      <Badge tone={tone}>{label}</Badge>
      {action && <Button onClick={() => setDialog("set")}>{action}</Button>}
      {state !== "missing" && (
        <Button tone="quiet" onClick={() => setDialog("remove")}>
          Remove value
        </Button>
      )}
      {dialog === "set" && (
        <FormDialog
          title={`Secret ${name}`}
          action="Save"
          onClose={closeDialog}
          onSubmit={({ getText }) => client.PUT(route, { params, body: { value: getText("value") } })}
        >
          <p>It will be sent only to:</p>
          {destinations.map((destination) => (
            <p key={destination}>
              <code>{destination}</code>
            </p>
          ))}
          <TextField label="Value" name="value" type="password" autoComplete="off" required autoFocus />
        </FormDialog>
      )}
      {dialog === "remove" && (
        <FormDialog
          title={`Remove the value of ${name}?`}
          action="Remove"
          danger
          onClose={closeDialog}
          onSubmit={() => client.DELETE(route, { params })}
        >
          <p>A server that references it is unavailable until you enter it again.</p>
        </FormDialog>
      )}
    </li>
  );
}
