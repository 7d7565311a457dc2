import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

export type ModelRequest = { model: string; messages: { role: string; content: string | null }[] };

export type ModelReply = {
  text?: string;
  call?: { name: string; arguments: object };
  /** The stream pauses after the first word until this promise resolves. */
  pauseUntil?: Promise<unknown>;
  /** The delay between words. */
  wordDelayMs?: number;
  status?: number;
  finishReason?: string;
  usage?: { prompt_tokens: number; completion_tokens: number };
};

/** A mock Chat Completions server. By default it echoes the last line of the last message. */
export class MockModel {
  url = "";
  requests: ModelRequest[] = [];
  script: (lastLine: string, request: ModelRequest) => ModelReply = (line) => ({ text: `You said: ${line}` });

  private server = createServer((request, response) => {
    if (request.method === "GET") {
      response.setHeader("Content-Type", "application/json");
      response.end(JSON.stringify({ object: "list", data: [{ id: "scripted" }, { id: "scripted-mini" }] }));
    } else {
      void json(request).then((body) => this.handleRequest(body as ModelRequest, response));
    }
  });

  async start() {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}/v1`;
  }

  stop() {
    this.server.close().closeAllConnections();
  }

  private async handleRequest(request: ModelRequest, response: ServerResponse) {
    this.requests.push(request);
    const lastContent = request.messages.at(-1)?.content;
    const reply = this.script(typeof lastContent === "string" ? (lastContent.split("\n").at(-1) ?? "") : "", request);
    if (reply.status) {
      response
        .writeHead(reply.status, { "Content-Type": "application/json" })
        .end(JSON.stringify({ error: { message: reply.text } }));
      return;
    }
    response.writeHead(200, { "Content-Type": "text/event-stream" });
    const sendChunk = (delta: object, finish_reason?: string) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    for (const content of reply.text?.split(/(?<= )/) ?? []) {
      sendChunk({ content });
      await reply.pauseUntil;
      if (reply.wordDelayMs) await sleep(reply.wordDelayMs);
    }
    if (reply.call) {
      const call = { name: reply.call.name, arguments: JSON.stringify(reply.call.arguments) };
      sendChunk({ tool_calls: [{ index: 0, id: `call_${this.requests.length}`, type: "function", function: call }] });
    }
    sendChunk({}, reply.finishReason ?? (reply.call ? "tool_calls" : "stop"));
    if (reply.usage) response.write(`data: ${JSON.stringify({ choices: [], usage: reply.usage })}\n\n`);
    response.end("data: [DONE]\n\n");
  }
}
