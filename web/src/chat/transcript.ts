import { ApiError, client, queryClient } from "../api/client";
import { reduceRows, hasCompleteHistory, type Exchange, type EventRow } from "./exchange";
import { Store } from "./store";

export type SessionPath = { ws: string; sessionId: string };

export const getSessionUrl = ({ ws, sessionId }: SessionPath) => `/v1/ws/${ws}/agent/sessions/${sessionId}`;

type State = {
  /** Undefined until the newest page has loaded. */
  exchanges?: Exchange[];
  /** The cursor of the page before the oldest loaded row, or null if there is none. */
  earlierCursor?: string | null;
  /** True while the connection is down and being retried. */
  offline?: boolean;
  /** A 4xx error, which is not retried automatically. */
  error?: unknown;
};

const pageSize = 200;
const reconnectDelayMs = 1500;

/**
 * Mirrors the events of a session. Browsers allow six connections per host, so the stream is open only while a turn is
 * running and the chat is visible. Every request resumes after lastSeq, so a disconnect neither drops nor duplicates
 * rows.
 */
export class Transcript extends Store<State> {
  path?: SessionPath;
  private rows: EventRow[] = [];
  /** The number of rows applied to exchanges. The rest are applied in the next animation frame. */
  private reducedRowCount = 0;
  private expectedSeq = 0;
  private isActive = false;
  private isSyncing = false;
  private stream?: EventSource;
  private animationFrameId = 0;
  private reconnectTimerId = 0;

  constructor(path?: SessionPath) {
    super(path ? {} : { exchanges: [] });
    this.path = path;
  }

  private get lastSeq() {
    return this.rows.at(-1)?.seq ?? 0;
  }

  /** Starts syncing, and returns a function that stops it. */
  startSync(): () => void {
    const handleVisibilityChange = () => (document.hidden ? this.updateStream() : void this.syncRows());
    this.isActive = true;
    document.addEventListener("visibilitychange", handleVisibilityChange);
    void this.syncRows();
    return () => {
      this.isActive = false;
      document.removeEventListener("visibilitychange", handleVisibilityChange);
      clearTimeout(this.reconnectTimerId);
      this.updateStream();
    };
  }

  /** Streams events until the turn of inputSeq, which the server has accepted, ends. */
  expectInput(path: SessionPath, inputSeq: number) {
    this.path = path;
    this.expectedSeq = inputSeq;
    this.updateStream();
  }

  syncRows = async () => {
    if (!this.path || this.isSyncing || !this.isActive) return;
    this.isSyncing = true;
    try {
      if (this.state.exchanges) await this.loadNewer();
      else await this.loadEarlier();
      this.setState({ offline: false, error: undefined });
    } catch (error) {
      if (error instanceof ApiError && error.status >= 400 && error.status < 500) this.setState({ error });
      else this.scheduleReconnect();
    }
    this.isSyncing = false;
    this.updateStream();
  };

  loadEarlier = async () => {
    let rows: EventRow[] = [];
    let earlierCursor = this.state.earlierCursor;
    do {
      const page = await this.fetchPage("newest", earlierCursor ?? "");
      rows = [...page.items.reverse(), ...rows];
      earlierCursor = page.nextCursor;
    } while (earlierCursor && !hasCompleteHistory([...rows, ...this.rows]));
    this.rows = [...rows, ...this.rows];
    this.reducedRowCount = this.rows.length;
    this.setState({ exchanges: reduceRows([], this.rows), earlierCursor });
  };

  private async loadNewer() {
    for (let hasMore = true; hasMore;) {
      const page = await this.fetchPage("oldest", String(this.lastSeq));
      page.items.forEach((row) => this.appendRow(row));
      hasMore = page.nextCursor !== null;
    }
  }

  private async fetchPage(order: "newest" | "oldest", cursor: string) {
    const { data } = await client.GET("/v1/ws/{ws}/agent/sessions/{sessionId}/history", {
      params: { path: this.path!, query: { order, cursor, compact: true, limit: pageSize } },
    });
    return data!;
  }

  private appendRow(row: EventRow) {
    if (row.seq <= this.lastSeq) return;
    this.rows.push(row);
    this.animationFrameId ||= requestAnimationFrame(() => this.flushRows());
  }

  private flushRows() {
    const newRows = this.rows.slice(this.reducedRowCount);
    this.animationFrameId = 0;
    this.reducedRowCount = this.rows.length;
    this.setState({ exchanges: reduceRows(this.state.exchanges ?? [], newRows) });
    if (this.stream && !this.hasOpenTurn()) void queryClient.invalidateQueries(); // the turn may have changed files
    this.updateStream();
  }

  private hasOpenTurn(): boolean {
    const { exchanges } = this.state;
    return (
      !!exchanges &&
      (this.expectedSeq > (this.rows[this.reducedRowCount - 1]?.seq ?? 0) ||
        exchanges.some((exchange) => !exchange.endEvent))
    );
  }

  /** Opens or closes the event stream to match the current state. */
  private updateStream() {
    const { offline, error } = this.state;
    if (!this.path || !this.isActive || document.hidden || offline || error || !this.hasOpenTurn()) {
      this.stream?.close();
      this.stream = undefined;
    } else if (!this.stream) {
      this.stream = new EventSource(`${getSessionUrl(this.path)}/events?after=${this.lastSeq}`);
      this.stream.onmessage = ({ data }: MessageEvent<string>) => this.appendRow(JSON.parse(data) as EventRow);
      this.stream.onerror = () => this.scheduleReconnect();
    }
  }

  /**
   * Replaces the built-in retry of EventSource, which stops after a proxy's 502 and does not expose the status code.
   */
  private scheduleReconnect() {
    this.setState({ offline: true });
    this.updateStream();
    clearTimeout(this.reconnectTimerId);
    this.reconnectTimerId = window.setTimeout(() => void this.syncRows(), reconnectDelayMs);
  }
}
