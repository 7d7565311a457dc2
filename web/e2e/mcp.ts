import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";

/** Starts an MCP server on loopback that lists tools, and answers every call. It responds with 503 while isDown is set. */
export async function startMcpServer(tools: object[]) {
  const results: Record<string, object> = {
    initialize: {
      protocolVersion: "2025-06-18",
      capabilities: { tools: {} },
      serverInfo: { name: "crm", version: "1" },
    },
    "tools/list": { tools },
    "tools/call": { content: [{ type: "text", text: "OK." }] },
  };
  const handle = { host: "", isDown: false, close: () => server.close().closeAllConnections() };
  const server = createServer((request, response) => {
    if (handle.isDown) return void response.writeHead(503).end();
    if (request.method !== "POST") return void response.writeHead(405).end();
    void json(request).then((body) => {
      const { id, method } = body as { id?: number; method: string };
      if (id === undefined) return response.writeHead(202).end();
      const result = results[method];
      const outcome = result ? { result } : { error: { code: -32601, message: "Method not found" } };
      response
        .writeHead(200, { "Content-Type": "application/json" })
        .end(JSON.stringify({ jsonrpc: "2.0", id, ...outcome }));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  handle.host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  return handle;
}
