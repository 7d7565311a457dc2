import { expect, test } from "@playwright/test";
import { getAnswerText, hasCompleteHistory, reduceRows, type Exchange } from "./exchange";
import { createRows, type EventSpec } from "./test-rows";

const createCall = (id: string) => ({ id, name: "shell", arguments: "{}" });
const createResult = (callId: string, output = "ok") => ({ callId, name: "shell", output });
const createPassage = (text: string) => ({ chunk_id: text, filename: "a.pdf", page_number: 1, score: 1, text });
const createExchange = (fields: Partial<Exchange>): Exchange => ({
  seq: 1,
  inputSeq: 1,
  question: { type: "user" },
  parts: [],
  streamingText: "",
  sources: [],
  files: [],
  ...fields,
});

test.describe("reduceRows", () => {
  const cases: { name: string; events: EventSpec[]; expected: Partial<Exchange>[] }[] = [
    { name: "no rows yield no exchanges", events: [], expected: [] },
    {
      name: "a user event opens an exchange",
      events: [[1, "user", { text: "Hi" }]],
      expected: [{ question: { type: "user", text: "Hi" } }],
    },
    {
      name: "a start event opens an exchange without a question",
      events: [
        [1, "start"],
        [1, "delta", { text: "Welcome" }],
      ],
      expected: [{ question: undefined, streamingText: "Welcome" }],
    },
    {
      name: "the agent's first message is a finished exchange",
      events: [[0, "assistant", { text: "Hello" }]],
      expected: [
        { inputSeq: 0, question: undefined, parts: ["Hello"], endEvent: { type: "assistant", text: "Hello" } },
      ],
    },
    {
      name: "deltas are concatenated",
      events: [
        [1, "user"],
        [1, "delta", { text: "One " }],
        [1, "delta"],
        [1, "delta", { text: "two" }],
      ],
      expected: [{ streamingText: "One two" }],
    },
    {
      name: "an assistant event replaces the streaming text",
      events: [
        [1, "user"],
        [1, "delta", { text: "On" }],
        [1, "assistant", { text: "One" }],
        [1, "complete"],
      ],
      expected: [{ parts: ["One"], endEvent: { type: "complete" } }],
    },
    ...(["interrupted", "failed"] as const).map((type) => ({
      name: `the ${type} event ends the exchange and preserves partial text`,
      events: [
        [1, "user"],
        [1, "delta", { text: "On" }],
        [1, type],
      ] satisfies EventSpec[],
      expected: [{ streamingText: "On", endEvent: { type } }],
    })),
    {
      name: "a tool result is matched to its call by ID",
      events: [
        [1, "user"],
        [1, "assistant", { text: "Running", calls: [createCall("a"), createCall("b")] }],
        [1, "tool_result", { tool: createResult("b") }],
      ],
      expected: [
        { parts: ["Running", { call: createCall("a") }, { call: createCall("b"), result: createResult("b") }] },
      ],
    },
    {
      name: "a reused call ID does not overwrite an earlier result",
      events: [
        [1, "user"],
        [1, "assistant", { calls: [createCall("a")] }],
        [1, "tool_result", { tool: createResult("a", "first") }],
        [1, "assistant", { calls: [createCall("a")] }],
        [1, "tool_result", { tool: createResult("a", "second") }],
      ],
      expected: [
        { parts: ["first", "second"].map((output) => ({ call: createCall("a"), result: createResult("a", output) })) },
      ],
    },
    {
      name: "sources accumulate from context events and tool results",
      events: [
        [1, "user"],
        [1, "context", { sources: [createPassage("a")] }],
        [1, "tool_result", { sources: [createPassage("b")] }],
      ],
      expected: [{ sources: [createPassage("a"), createPassage("b")] }],
    },
    {
      name: "a rewritten file is listed once, with its latest size",
      events: [
        [1, "user"],
        [1, "tool_result", { attachments: [{ name: "a.csv", size: 1 }] }],
        [1, "tool_result", { attachments: [{ name: "b.csv", size: 2 }] }],
        [1, "tool_result", { attachments: [{ name: "a.csv", size: 3 }] }],
      ],
      expected: [
        {
          files: [
            { name: "a.csv", size: 3 },
            { name: "b.csv", size: 2 },
          ],
        },
      ],
    },
    {
      name: "an approval request ends the turn",
      events: [
        [1, "user"],
        [1, "assistant", { calls: [createCall("a")] }],
        [1, "ask"],
      ],
      expected: [{ parts: [{ call: createCall("a") }], endEvent: { type: "ask" } }],
    },
    {
      name: "an answer reopens the exchange under the new inputSeq",
      events: [
        [1, "user"],
        [1, "assistant", { calls: [createCall("a")] }],
        [1, "ask"],
        [4, "answer"],
        [4, "tool_result", { tool: createResult("a") }],
      ],
      expected: [{ inputSeq: 4, parts: [{ call: createCall("a"), result: createResult("a") }] }],
    },
    {
      name: "events of the running turn bypass a queued question",
      events: [
        [1, "user"],
        [2, "user"],
        [1, "delta", { text: "One" }],
      ],
      expected: [{ streamingText: "One" }, { seq: 2, inputSeq: 2 }],
    },
    {
      name: "events whose question is on an earlier page are ignored",
      events: [
        [90, "answer"],
        [90, "assistant", { text: "Old" }],
        [90, "complete"],
        [4, "user"],
      ],
      expected: [{ seq: 4, inputSeq: 4 }],
    },
  ];
  for (const { name, events, expected } of cases) {
    test(name, () => {
      const rows = createRows(events);
      // The result must not depend on how the rows are batched.
      for (let split = 0; split <= rows.length; split++) {
        const exchanges = reduceRows(reduceRows([], rows.slice(0, split)), rows.slice(split));
        expect(exchanges, `split at row ${split}`).toEqual(expected.map(createExchange));
      }
    });
  }

  test("does not mutate previous, and preserves the identity of unaffected exchanges", () => {
    const rows = createRows([
      [1, "user"],
      [2, "user"],
      [1, "assistant", { text: "One" }],
    ]);
    const previous = reduceRows([], rows.slice(0, 2));
    const snapshot = structuredClone(previous);
    const next = reduceRows(previous, rows.slice(2));
    expect(previous).toEqual(snapshot);
    expect(next[0]).not.toBe(previous[0]);
    expect(next[1]).toBe(previous[1]);
  });
});

test.describe("hasCompleteHistory", () => {
  const cases: { name: string; events: EventSpec[]; expected: boolean }[] = [
    { name: "no rows", events: [], expected: false },
    {
      name: "no question",
      events: [
        [90, "delta"],
        [90, "complete"],
      ],
      expected: false,
    },
    {
      name: "a running turn with its question",
      events: [
        [1, "user"],
        [1, "delta"],
      ],
      expected: true,
    },
    {
      name: "a running turn without its question",
      events: [
        [1, "user"],
        [90, "delta"],
      ],
      expected: false,
    },
    ...(["complete", "ask", "interrupted", "failed"] as const).map((type) => ({
      name: `a turn without its question that ended with ${type}`,
      events: [
        [90, "delta"],
        [90, type],
        [3, "user"],
      ] satisfies EventSpec[],
      expected: true,
    })),
    {
      name: "a turn resumed by an answer",
      events: [
        [1, "user"],
        [1, "ask"],
        [3, "answer"],
        [3, "delta"],
      ],
      expected: true,
    },
  ];
  for (const { name, events, expected } of cases)
    test(`is ${expected} for ${name}`, () => expect(hasCompleteHistory(createRows(events))).toBe(expected));
});

test("getAnswerText joins complete and streaming text, and omits tool calls", () => {
  const parts = ["One", { call: createCall("a") }, "Two"];
  expect(getAnswerText(createExchange({ parts }))).toBe("One\n\nTwo");
  expect(getAnswerText(createExchange({ parts, streamingText: "Thr" }))).toBe("One\n\nTwo\n\nThr");
});
