import { useMutation, type UseMutationResult } from "@tanstack/react-query";
import { ArrowRight } from "lucide-react";
import { useState, type ReactNode } from "react";
import { api, client, hasStatus, type Schemas } from "../api/client";
import { useShellContext } from "../shell/context";
import { Button, Form, TextArea, TextField } from "../ui/controls";
import { formatCount } from "../ui/format";
import { Avatar } from "../ui/layout";
import { ErrorNote } from "../ui/states";
import { showToast } from "../ui/toast";
import "./market.css";
import { RecommendationList, InstallResults } from "./recommendations";
import { toggleItem, TopicPicker, type Topic } from "./topics";

const stepCount = 3;
const maxHints = 3;

type FinishMutation = UseMutationResult<Schemas["StarterResult"][], Error, string[] | undefined>;

/** The workspace setup wizard: name the default agent, enter a purpose, and select recommended agents. */
export default function SetupWizard({ name: initialName, onClose }: { name: string; onClose: () => void }) {
  const { ws } = useShellContext();
  const params = { path: { ws } };
  const [step, setStep] = useState(1);
  const [name, setName] = useState(initialName);
  const [purpose, setPurpose] = useState("");
  const [hints, setHints] = useState<Topic[]>([]);
  const [selectedAgents, setSelectedAgents] = useState<string[]>([]);
  const recommendMutation = api.useMutation("post", "/v1/ws/{ws}/onboarding/recommendations", {
    onSuccess: () => {
      setSelectedAgents([]);
      setStep(3);
    },
  });
  const finishMutation: FinishMutation = useMutation({
    mutationFn: async (selectedNames) => {
      const answers = { duetName: name.trim() || initialName, purpose: purpose.trim() || undefined };
      const body = selectedNames ? { ...answers, selectedNames } : { ...answers, skip: true };
      return (await client.POST("/v1/ws/{ws}/onboarding", { params, body })).data!.results;
    },
    onSuccess: (results) => results.length === 0 && onClose(),
    onError: (error) => {
      if (!hasStatus(error, 409)) return;
      showToast("Someone else has just set this workspace up.");
      onClose();
    },
  });

  if (finishMutation.data) return <InstallResults results={finishMutation.data} onClose={onClose} />;
  const stepProps = { step, finishMutation, name, onBack: () => setStep(step - 1) };
  if (step === 1)
    return (
      <WizardStep {...stepProps} title="Meet your default agent" action="Continue" onSubmit={() => setStep(2)}>
        <p className="muted">It answers anything, and can work with every file in this workspace's drive.</p>
        <TextField
          label="What would you like to call it?"
          required
          maxLength={32}
          pattern="[^\[\]<>`]*"
          title="Without [ ] < > or `"
          value={name}
          onChange={({ target }) => setName(target.value)}
        />
      </WizardStep>
    );
  if (step === 2)
    return (
      <WizardStep
        {...stepProps}
        title="What is this workspace for?"
        action="Suggest agents"
        busy={recommendMutation.isPending}
        onSubmit={() => recommendMutation.mutate({ params, body: { purpose: purpose.trim(), tagHints: hints } })}
      >
        <TextArea
          label="In a sentence or two"
          placeholder="We answer customers' tickets and keep our help articles up to date."
          rows={2}
          required
          autoFocus
          maxLength={1000}
          value={purpose}
          onChange={({ target }) => setPurpose(target.value.trimStart())}
        />
        <p className="muted small">Add up to three topics, if you like.</p>
        <TopicPicker
          selected={hints}
          isAtLimit={hints.length === maxHints}
          onToggle={(tag) => setHints(toggleItem(hints, tag))}
        />
        <ErrorNote error={recommendMutation.error} />
      </WizardStep>
    );
  const recommendations = recommendMutation.data?.recommendations ?? [];
  return (
    <WizardStep
      {...stepProps}
      title={recommendations.length > 0 ? "Pick your first agents" : "No matching official agents"}
      action={selectedAgents.length > 0 ? `Install ${formatCount(selectedAgents.length, "agent")}` : "Finish"}
      onSubmit={() => finishMutation.mutate(selectedAgents)}
    >
      <RecommendationList
        recommendations={recommendations}
        selected={selectedAgents}
        onToggle={(agentName) => setSelectedAgents(toggleItem(selectedAgents, agentName))}
      />
    </WizardStep>
  );
}

type StepProps = {
  step: number;
  name: string;
  title: string;
  action: string;
  busy?: boolean;
  finishMutation: FinishMutation;
  onBack: () => void;
  onSubmit: () => void;
  children: ReactNode;
};

function WizardStep({ step, name, title, action, busy, finishMutation, onBack, onSubmit, children }: StepProps) {
  return (
    <Form className="hero-card setup-wizard card stack" aria-label="Workspace setup" onSubmit={onSubmit}>
      <header className="row">
        <Avatar name={name} size={3} />
        <div className="grow" aria-live="polite">
          <p className="step-label">
            Welcome · step {step} of {stepCount}
          </p>
          <h2>{title}</h2>
        </div>
      </header>
      {children}
      <ErrorNote error={finishMutation.error} />
      <fieldset className="row wrap" disabled={finishMutation.isPending}>
        {step > 1 && <Button onClick={onBack}>Back</Button>}
        <Button type="submit" tone="primary" busy={busy || (finishMutation.isPending && !!finishMutation.variables)}>
          {action} {step < stepCount && <ArrowRight />}
        </Button>
        <Button tone="quiet" onClick={() => finishMutation.mutate(undefined)}>
          Skip
        </Button>
      </fieldset>
    </Form>
  );
}
