import { expect, test as base } from "@playwright/test";
import { mock } from "node:test";
import { ApiError, client, queryClient } from "../api/client";
import { getAnswerText, type EventRow } from "./exchange";
import { createRows, type EventSpec } from "./test-rows";
import { Transcript } from "./transcript";

const path = { ws: "team", sessionId: "s1" };
const pageSize = 3;

type HistoryRequest = { params: { query: { order: "newest" | "oldest"; cursor: string } } };
type Stream = { url: string; onmessage?: (event: { data: string }) => void; onerror?: () => void };

/** A Transcript with fakes for the history endpoint, EventSource, timers and the document's visibility. */
class Harness {
  transcript = new Transcript(path);
  /** The session's rows on the server. */
  rows: EventRow[] = [];
  /** If set, the history endpoint fails with this error. */
  error?: ApiError;
  streams = new Set<Stream>();
  invalidateQueries = mock.method(queryClient, "invalidateQueries", () => Promise.resolve());
  stopSync = () => {};
  private document = Object.assign(new EventTarget(), { hidden: false });
  private frameCallbacks: (() => void)[] = [];
  private timerCallbacks: (() => void)[] = [];

  constructor() {
    const { streams } = this;
    Object.assign(globalThis, {
      document: this.document,
      window: { setTimeout: (callback: () => void) => this.timerCallbacks.push(callback) },
      requestAnimationFrame: (callback: () => void) => this.frameCallbacks.push(callback),
      EventSource: class {
        constructor(public url: string) {
          streams.add(this);
        }
        close() {
          streams.delete(this);
        }
      },
    });
    mock.method(client, "GET", (_: string, { params: { query } }: HistoryRequest) => {
      if (this.error) return Promise.reject(this.error);
      const remaining =
        query.order === "oldest"
          ? this.rows.filter(({ seq }) => seq > Number(query.cursor))
          : this.rows.filter(({ seq }) => seq < Number(query.cursor || Infinity)).reverse();
      const items = remaining.slice(0, pageSize);
      return Promise.resolve({
        data: { items, nextCursor: remaining.length > pageSize ? String(items.at(-1)!.seq) : null },
      });
    });
  }

  get state() {
    return this.transcript.getState();
  }
  get answers() {
    return this.state.exchanges?.map(getAnswerText);
  }
  /** The "after" parameter of each open stream. */
  get streamCursors() {
    return [...this.streams].map(({ url }) => Number(url.split("after=")[1]));
  }

  async startSync(rows: EventRow[]) {
    this.rows = rows;
    this.stopSync = this.transcript.startSync();
    await this.runFrame();
  }
  /** Waits for pending requests, then runs the queued animation frame callbacks. */
  async runFrame() {
    await new Promise(setImmediate);
    for (const callback of this.frameCallbacks.splice(0)) callback();
  }
  async runTimers() {
    for (const callback of this.timerCallbacks.splice(0)) callback();
    await this.runFrame();
  }
  async setHidden(hidden: boolean) {
    this.document.hidden = hidden;
    this.document.dispatchEvent(new Event("visibilitychange"));
    await this.runFrame();
  }
  async emitRows(rows: EventRow[]) {
    for (const row of rows) this.streams.forEach((stream) => stream.onmessage?.({ data: JSON.stringify(row) }));
    await this.runFrame();
  }
}

const test = base.extend<{ harness: Harness }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's dependencies from this pattern
  harness: async ({}, run) => {
    await run(new Harness());
    mock.restoreAll();
  },
});

const createTurn = (inputSeq: number, text: string): EventSpec[] => [
  [inputSeq, "user"],
  [inputSeq, "assistant", { text }],
  [inputSeq, "complete"],
];
const streamedTurn = createRows([
  [1, "user"],
  ...[..."abcde"].map((text): EventSpec => [1, "delta", { text }]),
  [1, "complete"],
]);

test.describe("the initial load", () => {
  const cases: {
    name: string;
    rows: EventRow[];
    answers: string[];
    earlierCursor: string | null;
    streamCursors: number[];
  }[] = [
    { name: "of an empty session opens no stream", rows: [], answers: [], earlierCursor: null, streamCursors: [] },
    {
      name: "stops at the newest page that contains a question",
      rows: createRows([...createTurn(1, "One"), ...createTurn(4, "Two")]),
      answers: ["Two"],
      earlierCursor: "4",
      streamCursors: [],
    },
    {
      name: "paginates back to the question of a running turn, and streams from its last row",
      rows: streamedTurn.slice(0, 6),
      answers: ["abcde"],
      earlierCursor: null,
      streamCursors: [6],
    },
    {
      name: "paginates past a queued question to that of the running turn",
      rows: createRows([
        [1, "user"],
        [1, "delta", { text: "a" }],
        [3, "user"],
        [1, "delta", { text: "b" }],
      ]),
      answers: ["ab", ""],
      earlierCursor: null,
      streamCursors: [4],
    },
  ];
  for (const { name, rows, ...expected } of cases) {
    test(name, async ({ harness }) => {
      await harness.startSync(rows);
      const { answers, state, streamCursors } = harness;
      expect({ answers, earlierCursor: state.earlierCursor, streamCursors }).toEqual(expected);
    });
  }
});

test("loadEarlier prepends the previous page", async ({ harness }) => {
  await harness.startSync(createRows([...createTurn(1, "One"), ...createTurn(4, "Two")]));
  await harness.transcript.loadEarlier();
  expect(harness.answers).toEqual(["One", "Two"]);
  expect(harness.state.earlierCursor).toBeNull();
});

test("expectInput opens a stream, and the end of the turn closes it and invalidates queries", async ({ harness }) => {
  await harness.startSync([]);
  harness.transcript.expectInput(path, 1);
  await harness.emitRows(streamedTurn.slice(0, -1));
  expect(harness.streamCursors).toEqual([0]);
  expect(harness.invalidateQueries.mock.callCount()).toBe(0);
  await harness.emitRows(streamedTurn.slice(-1));
  expect(harness.answers).toEqual(["abcde"]);
  expect(harness.streamCursors).toEqual([]);
  expect(harness.invalidateQueries.mock.callCount()).toBe(1);
});

test("duplicate rows are ignored, and subscribers are notified once per frame", async ({ harness }) => {
  await harness.startSync(streamedTurn.slice(0, 3));
  const listener = mock.fn();
  harness.transcript.subscribe(listener);
  await harness.emitRows(streamedTurn.slice(1, 6));
  expect(harness.answers).toEqual(["abcde"]);
  expect(listener.mock.callCount()).toBe(1);
});

test("a stream error reconnects, and loads every missed page", async ({ harness }) => {
  await harness.startSync(streamedTurn.slice(0, 2));
  harness.streams.forEach((stream) => stream.onerror?.());
  expect(harness.state.offline).toBe(true);
  expect(harness.streamCursors).toEqual([]);
  harness.rows = streamedTurn.slice(0, 6);
  await harness.runTimers();
  expect(harness.state.offline).toBe(false);
  expect(harness.answers).toEqual(["abcde"]);
  expect(harness.streamCursors).toEqual([6]);
});

for (const { status, isRetried } of [
  { status: 0, isRetried: true },
  { status: 502, isRetried: true },
  { status: 403, isRetried: false },
  { status: 404, isRetried: false },
]) {
  test(`status ${status} is ${isRetried ? "retried" : "reported, and not retried"}`, async ({ harness }) => {
    const error = new ApiError(status, "");
    harness.error = error;
    await harness.startSync(streamedTurn);
    expect(harness.state).toEqual(isRetried ? { offline: true } : { error });
    harness.error = undefined;
    await harness.runTimers();
    expect(harness.answers).toEqual(isRetried ? ["abcde"] : undefined);
  });
}

test("the stream is closed while the document is hidden, and after syncing stops", async ({ harness }) => {
  await harness.startSync(streamedTurn.slice(0, 2));
  await harness.setHidden(true);
  expect(harness.streamCursors).toEqual([]);
  harness.rows = streamedTurn.slice(0, 4);
  await harness.setHidden(false);
  expect(harness.answers).toEqual(["abc"]);
  expect(harness.streamCursors).toEqual([4]);
  harness.stopSync();
  expect(harness.streamCursors).toEqual([]);
});
