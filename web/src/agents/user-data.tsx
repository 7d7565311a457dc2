import { Download, Trash2 } from "lucide-react";
import { useState } from "react";
import { client } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import type { Agent } from "./identity";
import { Section } from "./section";

/** Exports or deletes all data that agent stores about the current user. */
export function UserDataSection({ agent }: { agent: Agent }) {
  const { ws } = useShellContext();
  const [isDeleteOpen, setDeleteOpen] = useState(false);
  const { slug } = agent;
  return (
    <Section title="Your data" description="Your chats with this agent, and all that it remembers from them.">
      <div className="row wrap">
        <a className="button" href={`/v1/ws/${ws}/agents/${slug}/memory/export`} download={`${slug}-memory.json`}>
          <Download /> Export
        </a>
        <Button icon={Trash2} onClick={() => setDeleteOpen(true)}>
          Delete my data
        </Button>
      </div>
      {isDeleteOpen && (
        <FormDialog
          title="Delete your data?"
          action="Delete chats and memories"
          danger
          onSubmit={() => client.DELETE("/v1/ws/{ws}/agents/{slug}/memory", { params: { path: { ws, slug } } })}
          onClose={() => setDeleteOpen(false)}
        >
          <p>
            This deletes all your chats with {agent.label} and all that it remembers from them, and removes your
            connections for it. It cannot be undone. Workspace notes are not deleted.
          </p>
        </FormDialog>
      )}
    </Section>
  );
}
