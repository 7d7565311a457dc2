import { api, client, buildFormData, queryClient, uploadWithProgress, type Schemas } from "../api/client";
import { Store } from "./store";
import { getSessionUrl, Transcript, type SessionPath } from "./transcript";

/** The options for the session that a first message creates. */
export type SessionOptions = {
  agent: { slug: string } | { draftId: string };
  useDefault?: boolean;
  firstMessage?: string;
};

export type Decision = "approve" | "alwaysAllow" | "decline";

export type Message = { text: string; files: File[] };

/** A message that is rendered optimistically, before it appears in the transcript. */
export type PendingMessage = Message & { id: string; progress: number; inputSeq?: number };

type State = { sessionId?: string; input: Message; outbox: PendingMessage[]; error?: unknown };

/** crypto.randomUUID is unavailable on plain-HTTP origins. */
function generateRequestId(): string {
  return crypto.getRandomValues(new Uint32Array(4)).join("-");
}

function joinMessageText(messages: Message[]): string {
  return messages.flatMap((entry) => entry.text || []).join("\n\n");
}

/**
 * An LRU cache by session ID. It makes switching chats instant, and preserves a new conversation across the navigation
 * to its URL.
 */
const conversationCache = new Map<string, Conversation>();

function cacheConversation(sessionId: string, conversation: Conversation) {
  conversationCache.delete(sessionId);
  conversationCache.set(sessionId, conversation);
  for (const evictedId of [...conversationCache.keys()].slice(0, -5)) conversationCache.delete(evictedId);
}

export function openConversation(
  ws: string,
  sessionId: string | undefined,
  agent: SessionOptions["agent"],
): Conversation {
  if (!sessionId) return new Conversation(ws, undefined, "slug" in agent ? agent.slug : agent.draftId);
  const conversation = conversationCache.get(sessionId) ?? new Conversation(ws, sessionId, "");
  cacheConversation(sessionId, conversation);
  return conversation;
}

/** The client-side state of a session: the composer input and the pending messages. */
export class Conversation extends Store<State> {
  readonly transcript: Transcript;
  private sendQueue = Promise.resolve();
  /** The last message that failed to send. The server may have received it, so a retry reuses its ID. */
  private failedMessage?: PendingMessage;

  constructor(
    private ws: string,
    sessionId: string | undefined,
    private agentKey: string,
  ) {
    super({ sessionId, input: { text: "", files: [] }, outbox: [] });
    this.state.input.text = sessionStorage.getItem(this.storageKey) ?? "";
    this.transcript = new Transcript(sessionId ? { ws, sessionId } : undefined);
  }

  private get storageKey() {
    return `typed:${this.ws}:${this.state.sessionId ?? this.agentKey}`;
  }

  /** Applies patch to the composer input. */
  updateInput(patch: Partial<Message>) {
    this.setState({ input: { ...this.state.input, ...patch } });
    this.persistInput();
  }

  /** Saves the text that the server has not accepted yet to sessionStorage, so that it survives a reload. */
  private persistInput() {
    const { outbox, input } = this.state;
    try {
      sessionStorage.setItem(this.storageKey, joinMessageText([...outbox.filter((entry) => !entry.inputSeq), input]));
    } catch {
      // If the storage quota is exceeded, the text remains in memory only.
    }
  }

  attachFiles(files: File[]) {
    if (files.length > 0) this.updateInput({ files: [...this.state.input.files, ...files] });
  }

  /**
   * Queues message; messages are sent sequentially to preserve order. Only a session's first message needs
   * sessionOptions.
   */
  sendMessage(message: Message, sessionOptions?: SessionOptions) {
    const isRetry = this.failedMessage?.text === message.text && this.failedMessage.files === message.files;
    const pending = { ...message, id: isRetry ? this.failedMessage!.id : generateRequestId(), progress: 0 };
    const lastRenderedSeq = this.transcript.getState().exchanges?.at(-1)?.seq ?? 0;
    const stillPending = this.state.outbox.filter((entry) => (entry.inputSeq ?? Infinity) > lastRenderedSeq);
    this.failedMessage = undefined;
    this.setState({ outbox: [...stillPending, pending], error: undefined });
    this.sendQueue = this.sendQueue
      .then(() => this.postMessage(pending, sessionOptions))
      .catch((error: unknown) => this.restoreInput(pending, error));
  }

  async answerApproval(inputSeq: number, decision: Decision) {
    const path = this.transcript.path!;
    const { data } = await client
      .POST("/v1/ws/{ws}/agent/sessions/{sessionId}/answer", {
        params: { path },
        body: {
          approve: decision !== "decline",
          alwaysAllow: decision === "alwaysAllow",
          inputSeq,
          clientRequestId: `answer-${inputSeq}-${decision}`,
        },
      })
      .catch((error: unknown) => {
        void this.transcript.syncRows(); // another tab may have answered
        throw error;
      });
    this.transcript.expectInput(path, data!.inputSeq);
  }

  async interruptTurn() {
    const path = this.transcript.path;
    if (!path) return;
    await client
      .POST("/v1/ws/{ws}/agent/sessions/{sessionId}/interrupt", { params: { path } })
      .catch((error: unknown) => this.setState({ error }));
  }

  private async postMessage({ id, text, files }: PendingMessage, sessionOptions?: SessionOptions) {
    const updatePending = (patch: Partial<PendingMessage>) =>
      this.setState({ outbox: this.state.outbox.map((entry) => (entry.id === id ? { ...entry, ...patch } : entry)) });
    const [url, fields] = await this.resolveEndpoint(sessionOptions);
    const body = buildFormData("message", { prompt: text, clientRequestId: id, ...fields }, files);
    const { session, sessionId, inputSeq } = await uploadWithProgress<Schemas["Accepted"]>(
      "POST",
      url,
      body,
      (progress) => updatePending({ progress }),
    );
    const path = { ws: this.ws, sessionId };
    queryClient.setQueryData(getSessionQueryOptions(path).queryKey, { session });
    void queryClient.invalidateQueries({ queryKey: ["get", "/v1/ws/{ws}/agent/sessions"] });
    this.transcript.expectInput(path, inputSeq);
    updatePending({ inputSeq });
    cacheConversation(sessionId, this);
    sessionStorage.removeItem(this.storageKey); // storageKey changes when sessionId is first set
    this.setState({ sessionId });
    this.persistInput();
  }

  private async resolveEndpoint(sessionOptions?: SessionOptions): Promise<[url: string, fields: object]> {
    const { ws, transcript } = this;
    if (transcript.path) return [`${getSessionUrl(transcript.path)}/messages`, {}];
    const { agent, useDefault, firstMessage } = sessionOptions!;
    const commonFields = { agentFirstMessage: firstMessage };
    const sessionsUrl = `/v1/ws/${ws}/agent/sessions`;
    if ("draftId" in agent) return [sessionsUrl, { ...commonFields, ...agent }];
    if (useDefault) return [`/v1/ws/${ws}/agents/${agent.slug}/sessions/default/messages`, commonFields];
    const { data } = await client.GET("/v1/ws/{ws}/agents/{slug}/resolved", {
      params: { path: { ws, slug: agent.slug } },
    });
    return [sessionsUrl, { ...commonFields, cwd: data!.path }];
  }

  /** Restores message to the composer after a failed send, before any text entered since. */
  private restoreInput(message: PendingMessage, error: unknown) {
    const { input, outbox } = this.state;
    this.failedMessage = message;
    this.setState({ error, outbox: outbox.filter((entry) => entry.id !== message.id) });
    this.updateInput({
      text: joinMessageText([message, input]),
      files: input.files.length > 0 ? [...message.files, ...input.files] : message.files,
    });
  }
}

export function getSessionQueryOptions(path: SessionPath) {
  return api.queryOptions("get", "/v1/ws/{ws}/agent/sessions/{sessionId}", { params: { path } });
}
