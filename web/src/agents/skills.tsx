import { GraduationCap, Plus } from "lucide-react";
import { useState } from "react";
import { Link, useLocation } from "wouter";
import { SharedPathNotice } from "../sharing/shared-notice";
import { useWritable } from "../sharing/replicas";
import { useShellContext } from "../shell/context";
import { Button, TextArea, TextField, type FormFields } from "../ui/controls";
import { formatCount } from "../ui/format";
import { FormDialog } from "../ui/overlays";
import { EmptyState } from "../ui/states";
import { createFile } from "./file-content";
import type { Agent } from "./identity";
import { getEditorHref, joinPath, slugPattern, isWithin } from "./paths";
import { DiagnosticList } from "./diagnostics";
import { Section, TabPanel } from "./section";

/** An agent reads the first of these directories that has a skill. */
const skillsPaths = [".agents/skills", ".claude/skills"] as const;
const isSkillFile = (file: string) => skillsPaths.some((directory) => isWithin(file, directory));
const skillsDescription =
  "A skill is a set of instructions for one kind of task, which the agent reads when it needs them.";

export default function SkillsTab({ agent }: { agent: Agent }) {
  const { ws } = useShellContext();
  const canEdit = useWritable(agent.path);
  const [isAddOpen, setAddOpen] = useState(false);
  const addButton = canEdit && (
    <Button icon={Plus} onClick={() => setAddOpen(true)}>
      Add a skill
    </Button>
  );
  return (
    <>
      <DiagnosticList slug={agent.slug} diagnostics={agent.problems.filter(({ file }) => isSkillFile(file))} />
      <TabPanel>
        {agent.skills.length === 0 ? (
          <EmptyState icon={GraduationCap} title="No skills yet" action={addButton}>
            {skillsDescription}
          </EmptyState>
        ) : (
          <Section title={formatCount(agent.skills.length, "skill")} description={skillsDescription} action={addButton}>
            <ul className="list" aria-label="Skills">
              {agent.skills.map(({ name, description, path }) => (
                <li key={path}>
                  <div className="grow">
                    <Link href={getEditorHref(ws, agent.slug, joinPath(path, "SKILL.md"))}>{name}</Link>
                    <p className="muted small">{description}</p>
                  </div>
                </li>
              ))}
            </ul>
          </Section>
        )}
      </TabPanel>
      {isAddOpen && <AddSkillDialog agent={agent} onClose={() => setAddOpen(false)} />}
    </>
  );
}

// JSON.stringify yields a valid YAML string for any input.
const renderSkillTemplate = (name: string, description: string) => `---
name: ${JSON.stringify(name)}
description: ${JSON.stringify(description)}
---

## Steps

1. Say what to do first.
2. Say what a good result looks like.
`;

function AddSkillDialog({ agent, onClose }: { agent: Agent; onClose: () => void }) {
  const { ws } = useShellContext();
  const [, navigate] = useLocation();
  // A skill in the other directory would hide the existing ones, or be ignored.
  const skillsPath =
    skillsPaths.find((directory) => agent.skills.some(({ path }) => isWithin(path, directory))) ?? skillsPaths[0];
  async function createSkill({ getText }: FormFields) {
    const file = joinPath(skillsPath, getText("name"), "SKILL.md");
    await createFile(
      ws,
      joinPath(agent.path, file),
      renderSkillTemplate(getText("name"), getText("description").trim()),
    );
    navigate(getEditorHref(ws, agent.slug, file, 8));
  }
  return (
    <FormDialog title="Add a skill" action="Add" onClose={onClose} onSubmit={createSkill}>
      <TextField
        label="Name"
        name="name"
        hint="Lower-case letters, digits and hyphens."
        placeholder="refunds"
        pattern={slugPattern}
        maxLength={64}
        required
        autoFocus
      />
      <TextArea
        label="When to use it"
        name="description"
        hint="The agent chooses a skill by this alone."
        placeholder="Use when a customer asks for money back."
        rows={3}
        maxLength={1024}
        required
      />
      <SharedPathNotice path={joinPath(agent.path, skillsPath)} />
    </FormDialog>
  );
}
