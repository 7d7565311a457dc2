import { useMutation } from "@tanstack/react-query";
import { ChevronRight, ShieldQuestion, Table, Wrench } from "lucide-react";
import { useId, useState } from "react";
import type { Schemas } from "../api/client";
import { Button, Spinner } from "../ui/controls";
import { Badge, ErrorNote } from "../ui/states";
import type { Decision } from "./conversation";
import type { ToolCallPart } from "./exchange";

export function ToolCall({
  call,
  result,
  turnState,
}: ToolCallPart & { turnState: "running" | "awaitingApproval" | "ended" }) {
  const [open, setOpen] = useState(false);
  const sql = getSql(call);
  return (
    <details className="chat-tool" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary className="row muted small">
        {!result && turnState === "running" ? <Spinner /> : sql ? <Table /> : <Wrench />}
        {sql ? <span className="truncate">Table query</span> : <code className="truncate">{call.name}</code>}
        {result?.isError && <Badge tone="error">Failed</Badge>}
        {!result && turnState === "awaitingApproval" && <Badge tone="warning">Waiting</Badge>}
        {!result && turnState === "ended" && <Badge>Not run</Badge>}
        <ChevronRight className="chat-chevron" />
      </summary>
      {open && (
        <div className="stack tight">
          <VerbatimText label={sql ? "SQL" : "Input"} text={sql ?? call.arguments} />
          {result && <VerbatimText label="Result" text={result.output} />}
        </div>
      )}
    </details>
  );
}

/** Returns the statement of a query_tables call, or undefined for another tool or malformed arguments. */
function getSql(call: ToolCallPart["call"]): string | undefined {
  if (call.name !== "query_tables") return undefined;
  try {
    const { sql } = JSON.parse(call.arguments) as { sql?: unknown };
    return typeof sql === "string" && sql !== "" ? sql : undefined;
  } catch {
    return undefined;
  }
}

/** Renders text unparsed, because a JSON round trip could change a number in the call that the user approves. */
function VerbatimText({ label, text }: { label: string; text: string }) {
  return (
    <div className="chat-verbatim">
      <div className="muted small">{label}</div>
      <pre tabIndex={0}>{text}</pre>
    </div>
  );
}

type ApprovalProps = {
  approvals: Schemas["Approval"][];
  /** What "Always allow" adds to approvedTools. It is empty if this user cannot change the agent. */
  approvableTools: Schemas["MCPTool"][];
  onAnswer: (decision: Decision) => Promise<void>;
};

export function ApprovalPrompt({ approvals, approvableTools, onAnswer }: ApprovalProps) {
  const answerMutation = useMutation({ mutationFn: onAnswer });
  const isSubmitted = answerMutation.isPending || answerMutation.isSuccess;
  const hintId = useId();
  const pluralSuffix = approvals.length > 1 ? " all" : "";
  return (
    <div className="chat-approval card stack" role="group" aria-label="Approval">
      <strong className="row">
        <ShieldQuestion /> This needs your approval
      </strong>
      {approvals.map(({ call, question }, i) => (
        <div key={i} className="stack tight">
          <p tabIndex={0}>{question}</p>
          <VerbatimText label={call.name} text={call.arguments} />
        </div>
      ))}
      <ErrorNote error={answerMutation.error} />
      <div className="row wrap">
        <Button tone="primary" disabled={isSubmitted} onClick={() => answerMutation.mutate("approve")}>
          Approve{pluralSuffix}
        </Button>
        {approvableTools.length > 0 && (
          <Button disabled={isSubmitted} aria-describedby={hintId} onClick={() => answerMutation.mutate("alwaysAllow")}>
            Always allow
          </Button>
        )}
        <Button disabled={isSubmitted} onClick={() => answerMutation.mutate("decline")}>
          Decline{pluralSuffix}
        </Button>
      </div>
      {approvableTools.length > 0 && (
        <div id={hintId} className="muted small">
          “Always allow” approves {pluralSuffix ? "all of these calls" : "this call"}, and lets{" "}
          {approvableTools.map(({ server, name }) => `${name} (${server})`).join(", ")} run without approval for
          everyone who uses this agent. It is saved as <code>approvedTools</code> in agent.json.
        </div>
      )}
    </div>
  );
}
