import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { Button, Form, TextField } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { ErrorNote } from "../ui/states";
import { showToast } from "../ui/toast";
import { useConfig, useServerConfig } from "./config";
import type { Agent } from "./identity";
import { Section } from "./section";

const hostPattern = /^(\*|(\*\.)?([\p{L}\p{N}_.-]+|\[[\da-f:.]+\])(:\d+)?)$/iu;

const hostSections = {
  shell: {
    title: "Shell",
    description: "The hosts that shell commands may connect to. If the list is empty, they have no network access.",
    label: "Hosts",
    action: "Save hosts",
  },
  webFetch: {
    title: "Web fetch",
    description:
      "In a chat with private data, a URL that the model composed needs approval. List the sites that you trust with that data, and it will not ask for them.",
    label: "Trusted sites",
    action: "Save sites",
  },
};

/** Edits shell.hosts or webFetch.hosts, as selected by configKey. */
export function HostsField({ agent, configKey }: { agent: Agent; configKey: keyof typeof hostSections }) {
  const { title, description, label, action } = hostSections[configKey];
  const { config, saveConfig } = useConfig(agent);
  const saveMutation = useMutation({
    mutationFn: async (input: string) => {
      const hosts = input.split(/[\s,]+/).filter(Boolean);
      // Validate before saving, because an invalid agent.json makes the agent unusable.
      const invalidHost = hosts.find((name) => !hostPattern.test(name));
      if (invalidHost)
        throw new Error(
          `${invalidHost} is not a host. Enter example.com or *.example.com, with an optional port, or *.`,
        );
      await saveConfig({ ...config, [configKey]: { ...config?.[configKey], hosts } });
    },
    onSuccess: () => showToast("The hosts are saved."),
  });
  if (!config) return null;
  const storedHosts = config[configKey]?.hosts?.join(", ");
  return (
    <Section title={title} description={description}>
      <Form className="row" onSubmit={({ getText }) => saveMutation.mutate(getText("hosts"))}>
        <input
          key={storedHosts}
          className="input"
          name="hosts"
          aria-label={label}
          placeholder="api.example.com:443, *.example.org"
          autoCapitalize="none"
          defaultValue={storedHosts}
        />
        <Button type="submit" busy={saveMutation.isPending}>
          {action}
        </Button>
      </Form>
      <ErrorNote error={saveMutation.error} />
    </Section>
  );
}

/** Edits oauth.clientId of the MCP server name. */
export function OAuthClientButton({ agent, name }: { agent: Agent; name: string }) {
  const { config, saveConfig } = useServerConfig(agent);
  const [editing, setEditing] = useState(false);
  const server = config?.mcpServers?.[name];
  if (!server) return null;
  function saveClientId(clientId: string) {
    const merged = { ...server?.oauth, clientId: clientId || undefined };
    const oauth = Object.values(merged).some((value) => value !== undefined) ? merged : undefined;
    return saveConfig({ ...config, mcpServers: { ...config?.mcpServers, [name]: { ...server, oauth } } });
  }
  return (
    <>
      <Button onClick={() => setEditing(true)}>OAuth client</Button>
      {editing && (
        <FormDialog
          title={`OAuth client for ${name}`}
          action="Save"
          onClose={() => setEditing(false)}
          onSubmit={({ getText }) => saveClientId(getText("clientId").trim())}
        >
          <TextField
            label="Client ID"
            name="clientId"
            hint="Only for a server where you register a client beforehand. The server's key is then the client's secret."
            autoComplete="off"
            autoFocus
            defaultValue={server.oauth?.clientId}
          />
        </FormDialog>
      )}
    </>
  );
}
