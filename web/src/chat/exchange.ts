import type { Schemas } from "../api/client";

export type EventRow = Schemas["Row"];
export type Passage = Schemas["Passage"];
export type ToolCallPart = { call: Schemas["LlmToolCall"]; result?: Schemas["ToolResult"] };

/** A user message and all resulting events, across approvals. The agent's first message has no question. */
export type Exchange = {
  seq: number;
  /** The input sequence number of the latest turn. */
  inputSeq: number;
  question?: Schemas["Event"];
  /** The complete messages and tool calls, in order. */
  parts: (string | ToolCallPart)[];
  /** The text of the message that is still streaming. */
  streamingText: string;
  sources: Passage[];
  /** The files that tools generated, unique by name. */
  files: Schemas["Attachment"][];
  endEvent?: Schemas["Event"];
};

const endEventTypes = new Set(["complete", "ask", "interrupted", "failed"]);

/** Returns previous with rows applied, oldest first. Unaffected exchanges keep their identity, so React skips them. */
export function reduceRows(previous: readonly Exchange[], rows: readonly EventRow[]): Exchange[] {
  const exchanges = [...previous];
  for (const { seq, inputSeq, event } of rows) {
    const emptyExchange = { seq, inputSeq, parts: [], streamingText: "", sources: [], files: [] };
    if (event.type === "user") exchanges.push({ ...emptyExchange, question: event });
    else if (event.type === "start") exchanges.push(emptyExchange);
    else if (inputSeq === 0) exchanges.push({ ...emptyExchange, parts: [event.text ?? ""], endEvent: event });
    else {
      const index =
        event.type === "answer"
          ? exchanges.length - 1
          : exchanges.findLastIndex((exchange) => exchange.inputSeq === inputSeq);
      // There is no match if the question is on an earlier page.
      if (exchanges[index]) exchanges[index] = applyEvent({ ...exchanges[index], inputSeq }, event);
    }
  }
  return exchanges;
}

function applyEvent(exchange: Exchange, event: Schemas["Event"]): Exchange {
  const sources = event.sources ? [...exchange.sources, ...event.sources] : exchange.sources;
  switch (event.type) {
    case "answer":
      return { ...exchange, endEvent: undefined };
    case "context": // replaces an earlier one, which did not fit the model
      return { ...exchange, sources: event.sources ?? [] };
    case "delta":
      return { ...exchange, streamingText: exchange.streamingText + (event.text ?? "") };
    case "assistant": {
      const calls = event.calls?.map((call) => ({ call })) ?? [];
      return {
        ...exchange,
        streamingText: "",
        parts: [...exchange.parts, ...(event.text ? [event.text] : []), ...calls],
      };
    }
    case "tool_result": {
      const isMatchingCall = (part: string | ToolCallPart): part is ToolCallPart =>
        typeof part !== "string" && !part.result && part.call.id === event.tool?.callId;
      const parts = exchange.parts.map((part) => (isMatchingCall(part) ? { ...part, result: event.tool } : part));
      const files = new Map([...exchange.files, ...(event.attachments ?? [])].map((file) => [file.name, file]));
      return { ...exchange, sources, parts, files: [...files.values()] };
    }
    default:
      return { ...exchange, endEvent: event };
  }
}

/**
 * Returns whether rows, the newest of a session, include at least one question and the question of every running turn.
 */
export function hasCompleteHistory(rows: readonly EventRow[]): boolean {
  const resolvedInputSeqs = new Set(reduceRows([], rows).map((exchange) => exchange.inputSeq));
  if (resolvedInputSeqs.size === 0) return false;
  for (const row of rows) if (endEventTypes.has(row.event.type)) resolvedInputSeqs.add(row.inputSeq);
  return rows.every((row) => resolvedInputSeqs.has(row.inputSeq));
}

/** Returns the assistant text of the exchange, without tool calls. */
export function getAnswerText({ parts, streamingText }: Exchange): string {
  return [...parts, streamingText]
    .filter((part): part is string => typeof part === "string" && part !== "")
    .join("\n\n");
}
