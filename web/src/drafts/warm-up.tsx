import { CircleCheck, CircleDashed, CircleMinus, CircleX, RotateCw } from "lucide-react";
import type { ReactNode } from "react";
import { Button, Spinner } from "../ui/controls";
import { Note } from "../ui/states";
import type { Tab } from "./editor";
import { phaseBadges } from "./phase";
import type { Draft, DraftStatus } from "./query";

type WarmUpStep = { id: keyof DraftStatus["progress"]; label: string; progressLabel: string; tab: Tab };

const toolsStep: WarmUpStep = { id: "tools", label: "Tool sync", progressLabel: "Syncing tools…", tab: "general" }; // it fails if no model is configured
const mcpStep: WarmUpStep = {
  id: "mcp",
  label: "MCP server connection",
  progressLabel: "Validating MCP servers…",
  tab: "mcp",
};
const ragStep: WarmUpStep = {
  id: "rag",
  label: "Document index build",
  progressLabel: "Building index…",
  tab: "documents",
};

/** Returns the failed steps. progress reports a failed step as in progress, so error and documents disambiguate. */
export function getFailedSteps({ phase, progress, error, documents }: DraftStatus): WarmUpStep[] {
  if (phase !== "error") return [];
  const failedSteps = [];
  if (progress.mcp === "validating" && error?.includes("MCP")) failedSteps.push(mcpStep);
  if (progress.rag === "building" && documents.every(({ state }) => state === "failed")) failedSteps.push(ragStep);
  return failedSteps.length > 0
    ? failedSteps
    : [toolsStep, ragStep, mcpStep].filter(({ id }) => !/ready|skipped/.test(progress[id])).slice(0, 1);
}

function getStepDisplay(step: WarmUpStep, status: DraftStatus): { icon: ReactNode; text: string; tone: string } {
  if (status.progress[step.id] === "ready") return { icon: <CircleCheck />, text: "Ready", tone: "success" };
  if (status.progress[step.id] === "skipped") return { icon: <CircleMinus />, text: "Skipped", tone: "" };
  if (getFailedSteps(status).includes(step)) return { icon: <CircleX />, text: "Failed", tone: "error" };
  if (status.phase === "error") return { icon: <CircleDashed />, text: "Not finished", tone: "" };
  return { icon: <Spinner />, text: step.progressLabel, tone: "" };
}

type Props = { draft: Draft; busy: boolean; onFix: () => void; onRetry: () => void; onCheck: () => void };

/** Shows the progress of each step, the error if there is one, and the available actions. */
export function WarmUpStatus({ draft: { status, pollInterval }, busy, onFix, onRetry, onCheck }: Props) {
  const processedCount = status.documents.filter(({ state }) => state !== "pending").length;
  return (
    <section className="draft-warm-up card stack" aria-label="Warm-up">
      <h2>{phaseBadges[status.phase].label}</h2>
      <div className="stack tight" aria-live="polite">
        {[toolsStep, mcpStep, ragStep].map((step) => {
          const { icon, text, tone } = getStepDisplay(step, status);
          return (
            <div key={step.id} className={`draft-step row wrap ${tone}`}>
              {icon}
              <span className="grow">{step.label}</span>
              <span className="muted small">{text}</span>
            </div>
          );
        })}
      </div>
      {status.documents.length > 1 && processedCount < status.documents.length && (
        <label className="row small muted">
          <progress className="grow" value={processedCount} max={status.documents.length} /> {processedCount} of{" "}
          {status.documents.length} documents read
        </label>
      )}
      {status.error && <Note tone="error">{status.error}</Note>}
      {status.phase === "error" && (
        <>
          <p className="muted small">Correct the settings and retry. Your uploads are kept.</p>
          <div className="actions">
            <Button className="draft-narrow-only" onClick={onFix}>
              Fix settings
            </Button>
            <Button icon={RotateCw} busy={busy} onClick={onRetry}>
              Retry
            </Button>
          </div>
        </>
      )}
      {pollInterval === undefined && (
        <>
          <Note tone="error">
            This has taken over five minutes. Check again, or remove a large document or a slow server.
          </Note>
          <Button onClick={onCheck}>Check again</Button>
        </>
      )}
    </section>
  );
}
