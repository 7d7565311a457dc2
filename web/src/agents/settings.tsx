import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { flushSync } from "react-dom";
import { useLocation } from "wouter";
import { api, client, runWithPollingPaused } from "../api/client";
import { OnboardingSettings } from "../onboarding/controls";
import { useWritable } from "../sharing/replicas";
import { useShellContext } from "../shell/context";
import { Button, Form, TextField } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { ErrorNote } from "../ui/states";
import { showToast } from "../ui/toast";
import { createFile } from "./file-content";
import { AgentIcon, type Agent } from "./identity";
import { McpKeys } from "./mcp-keys";
import { joinPath } from "./paths";
import { HostsField } from "./network-settings";
import { Secrets } from "./secrets";
import { Section, TabPanel } from "./section";

export default function SettingsTab({ agent }: { agent: Agent }) {
  const writable = useWritable(agent.path);
  return (
    <TabPanel>
      <NameSection agent={agent} />
      {agent.slug !== "root" && <IconSection agent={agent} />}
      <McpKeys agent={agent} />
      <Secrets agent={agent} />
      {writable && agent.tools.includes("shell") && <HostsField agent={agent} configKey="shell" />}
      {writable && agent.tools.includes("web_fetch") && <HostsField agent={agent} configKey="webFetch" />}
      <OnboardingSettings agent={agent} />
      {agent.slug !== "root" && <AvailabilitySection agent={agent} />}
    </TabPanel>
  );
}

function NameSection({ agent: { slug, label } }: { agent: Agent }) {
  const { ws } = useShellContext();
  const renameMutation = useMutation({
    mutationFn: async (name: string) => {
      if (slug === "root") await client.PATCH("/v1/ws/{ws}/agents/root", { params: { path: { ws } }, body: { name } });
      else await client.PATCH("/v1/ws/{ws}/agents/{slug}", { params: { path: { ws, slug } }, body: { name } });
    },
    onSuccess: () => showToast("The agent is renamed."),
  });
  return (
    <Section
      title="Name"
      description={
        slug === "root"
          ? "The default agent always exists, so it cannot be disabled or unregistered."
          : "Its URL does not change."
      }
    >
      <Form className="row" onSubmit={({ getText }) => renameMutation.mutate(getText("name").trim())}>
        <input className="input" name="name" aria-label="Name" defaultValue={label} maxLength={32} required />
        <Button type="submit" busy={renameMutation.isPending}>
          Rename
        </Button>
      </Form>
      <ErrorNote error={renameMutation.error} />
    </Section>
  );
}

function IconSection({ agent }: { agent: Agent }) {
  const { ws } = useShellContext();
  const writable = useWritable(agent.path);
  const [isPickerOpen, setPickerOpen] = useState(false);
  const [image, setImage] = useState<File>();
  const setIcon = (icon: string) =>
    client.PATCH("/v1/ws/{ws}/agents/{slug}", { params: { path: { ws, slug: agent.slug } }, body: { icon } });
  const removeMutation = useMutation({ mutationFn: () => setIcon("") });
  async function uploadIcon(image: File) {
    (await createImageBitmap(image).catch(() => Promise.reject(new Error("That file is not an image.")))).close();
    // A unique name avoids overwriting a file, and bypasses browser caches.
    const name = `icon-${Date.now().toString(36)}.${image.type.replace("image/", "")}`;
    await createFile(ws, joinPath(agent.path, name), image);
    await setIcon(name);
  }
  return (
    <Section
      title="Icon"
      description={agent.icon ? `It is ${agent.icon} in the agent's folder.` : "A square image looks best."}
    >
      <div className="row">
        <AgentIcon agent={agent} size={3} />
        {writable && !agent.missing && <Button onClick={() => setPickerOpen(true)}>Choose an image</Button>}
        {agent.icon && (
          <Button tone="quiet" busy={removeMutation.isPending} onClick={() => removeMutation.mutate()}>
            Remove icon
          </Button>
        )}
      </div>
      <ErrorNote error={removeMutation.error} />
      {isPickerOpen && (
        <FormDialog
          title="Choose an icon"
          action="Set icon"
          onClose={() => setPickerOpen(false)}
          onSubmit={() => uploadIcon(image!)}
        >
          <TextField
            label="Image"
            type="file"
            accept="image/png,image/jpeg,image/webp,image/gif"
            required
            onChange={(event) => setImage(event.target.files?.[0])}
          />
        </FormDialog>
      )}
    </Section>
  );
}

function AvailabilitySection({ agent }: { agent: Agent }) {
  const { ws } = useShellContext();
  const [, navigate] = useLocation();
  const writable = useWritable(agent.path);
  const [isConfirmOpen, setConfirmOpen] = useState(false);
  const params = { path: { ws, slug: agent.slug } };
  const disableMutation = api.useMutation("post", "/v1/ws/{ws}/agents/{slug}/disabled");
  const unregisterAgent = () =>
    runWithPollingPaused(async () => {
      await client.DELETE("/v1/ws/{ws}/agents/{slug}", { params });
      flushSync(() => navigate(`/w/${ws}`, { replace: true })); // before the refetch requests this agent
    });
  return (
    <div className="card stack">
      <Section
        title={agent.disabled ? "This agent is disabled" : "Disable"}
        description="Nobody can start a chat with a disabled agent. Existing chats continue."
        action={
          <Button
            busy={disableMutation.isPending}
            onClick={() => disableMutation.mutate({ params, body: { disabled: !agent.disabled } })}
          >
            {agent.disabled ? "Enable" : "Disable"}
          </Button>
        }
      >
        <ErrorNote error={disableMutation.error} />
      </Section>
      {writable && (
        <Section
          title="Unregister"
          description="The folder stops being an agent. No file is deleted."
          action={<Button onClick={() => setConfirmOpen(true)}>Unregister</Button>}
        />
      )}
      {isConfirmOpen && (
        <FormDialog
          title={`Unregister ${agent.label}?`}
          action="Unregister"
          danger
          onClose={() => setConfirmOpen(false)}
          onSubmit={unregisterAgent}
        >
          {agent.missing ? (
            <p>
              Its folder is missing, so its name, icon, apps and onboarding are deleted, and its shares and listings
              end. Its chats and history are kept. To restore the folder instead, roll back in its history.
            </p>
          ) : (
            <p>
              It stops answering, and its apps stop. To restore it with its name, icon, apps, onboarding, chats and
              history, register <code>{agent.path}</code> again. Use the slug <code>{agent.slug}</code> to keep its URL.
            </p>
          )}
        </FormDialog>
      )}
    </div>
  );
}
