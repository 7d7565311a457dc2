import { useState } from "react";
import type { AgentSummary } from "../agents/identity";
import { Section } from "../agents/section";
import { Button } from "../ui/controls";
import { FormDialog } from "../ui/overlays";
import { ErrorNote } from "../ui/states";
import { useSetOnboarded } from "./state";

type Props = { agent: AgentSummary };

export function MarkOnboardedButton({ agent }: Props) {
  const mutation = useSetOnboarded(agent.slug);
  return (
    <>
      <Button busy={mutation.isPending} onClick={() => mutation.mutate(mutation.buildRequest(true))}>
        Mark as set up
      </Button>
      <ErrorNote error={mutation.error} />
    </>
  );
}

export function ResetOnboardingButton({ agent }: Props) {
  const mutation = useSetOnboarded(agent.slug);
  const [isConfirmOpen, setConfirmOpen] = useState(false);
  return (
    <>
      <Button onClick={() => setConfirmOpen(true)}>Start over</Button>
      {isConfirmOpen && (
        <FormDialog
          title={`Set up ${agent.label} again?`}
          action="Start over"
          onClose={() => setConfirmOpen(false)}
          onSubmit={() => mutation.mutateAsync(mutation.buildRequest(false))}
        >
          <p>Nobody in this workspace can use it until that is finished. The answers that it has saved are kept.</p>
        </FormDialog>
      )}
    </>
  );
}

/** The onboarding section of the settings tab. Renders nothing if agent has no onboarding. */
export function OnboardingSettings({ agent }: Props) {
  const { kind, owed: isPending } = agent.onboarding;
  if (kind !== "chat" && kind !== "app") return null;
  return (
    <Section
      title="Onboarding"
      description={
        isPending
          ? "It is locked until it is set up, or marked as set up."
          : "It is set up. Its saved answers are in .agents/local."
      }
      action={isPending ? <MarkOnboardedButton agent={agent} /> : <ResetOnboardingButton agent={agent} />}
    />
  );
}
