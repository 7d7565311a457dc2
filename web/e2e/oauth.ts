import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import type { Page } from "@playwright/test";
import type { ModelRequest } from "./model";
import { test as base } from "./roost";

type RpcRequest = { id?: number; method: string; params?: { name?: string; protocolVersion?: string } };

/** An OAuth-protected MCP server and its authorization server. Its only tool, list_notes, returns "Buy milk." */
export class OAuthServer {
  /** The MCP endpoint, for agent.json. */
  url = "";
  host = "";
  /** The names of the tools that were called. */
  calls: string[] = [];

  private challenges = new Map<string, string>(); // by authorization code
  private tokens = new Set<string>();
  private server = createServer((request, response) => {
    void text(request).then((body) => this.handleRequest(request, body, response));
  });

  async start() {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.host = `127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    this.url = `http://${this.host}/mcp`;
  }

  stop() {
    this.server.close().closeAllConnections();
  }

  /** Revokes every access token, as a user could at the provider. */
  revokeTokens() {
    this.tokens.clear();
  }

  private handleRequest(request: IncomingMessage, body: string, response: ServerResponse) {
    const { origin, pathname, searchParams } = new URL(request.url!, this.url);
    const sendJson = (status: number, value: object) =>
      response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(value));
    switch (pathname) {
      case "/.well-known/oauth-protected-resource/mcp":
        return sendJson(200, { resource: this.url, authorization_servers: [origin] });
      case "/.well-known/oauth-authorization-server":
        return sendJson(200, {
          issuer: origin,
          authorization_endpoint: `${origin}/authorize`,
          token_endpoint: `${origin}/token`,
          registration_endpoint: `${origin}/register`,
          code_challenge_methods_supported: ["S256"],
        });
      case "/register":
        return sendJson(201, { ...(JSON.parse(body) as object), client_id: randomUUID() });
      case "/authorize":
        return response.writeHead(200, { "Content-Type": "text/html" }).end(this.renderConsentPage(searchParams));
      case "/token":
        return sendJson(...this.exchangeCode(new URLSearchParams(body)));
      case "/mcp":
        if (!this.tokens.has(request.headers.authorization?.replace("Bearer ", "") ?? "")) {
          const metadata = `${origin}/.well-known/oauth-protected-resource/mcp`;
          return response.writeHead(401, { "WWW-Authenticate": `Bearer resource_metadata="${metadata}"` }).end();
        }
        if (request.method === "POST") {
          const call = JSON.parse(body) as RpcRequest;
          if (call.id !== undefined) return sendJson(200, { jsonrpc: "2.0", id: call.id, ...this.handleRpc(call) });
        }
        return response.writeHead(202).end();
      default:
        return response.writeHead(404).end();
    }
  }

  private renderConsentPage(query: URLSearchParams): string {
    const code = randomUUID();
    this.challenges.set(code, query.get("code_challenge")!);
    const callbackUrl = `${query.get("redirect_uri")}?state=${query.get("state")}`;
    return `<!doctype html><title>Notes</title><link rel="icon" href="data:,"><h1>Let Roost read your notes?</h1>
      <a href="${callbackUrl}&amp;code=${code}">Allow</a> <a href="${callbackUrl}&amp;error=access_denied">Deny</a>`;
  }

  private exchangeCode(form: URLSearchParams): [number, object] {
    const code = form.get("code") ?? "";
    const verifier = form.get("code_verifier") ?? "";
    const isVerified = this.challenges.get(code) === createHash("sha256").update(verifier).digest("base64url");
    this.challenges.delete(code);
    if (!isVerified || form.get("resource") !== this.url) return [400, { error: "invalid_grant" }];
    const token = randomUUID();
    this.tokens.add(token);
    return [200, { access_token: token, token_type: "Bearer", expires_in: 3600 }];
  }

  private handleRpc({ method, params }: RpcRequest): object {
    switch (method) {
      case "initialize": {
        const serverInfo = { name: "notes", version: "1" };
        return { result: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo } };
      }
      case "tools/list":
        return {
          result: {
            tools: [{ name: "list_notes", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }],
          },
        };
      case "tools/call":
        this.calls.push(params?.name ?? "");
        return { result: { content: [{ type: "text", text: "Buy milk." }] } };
      default:
        return { error: { code: -32601, message: "Method not found" } };
    }
  }
}

/** The base test with an OAuthServer fixture, whose host is in ROOST_ALLOW_HOSTS. */
export const test = base.extend<{ oauth: OAuthServer }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's dependencies from this pattern
  oauth: async ({}, run) => {
    const oauth = new OAuthServer();
    await oauth.start();
    await run(oauth);
    oauth.stop();
  },
  env: ({ env, oauth }, run) => run({ ...env, ROOST_ALLOW_HOSTS: oauth.host }),
});

/** Returns the Markdown link "[Connect notes](…)" if the last message of request is a connect_integration result. */
export function findConnectLink(request: ModelRequest): string | undefined {
  return /\[Connect .*?\]\(\S+\)/.exec(request.messages.at(-1)?.content ?? "")?.[0];
}

/** Opens the chat's last connect link, clicks decision on the consent page, and returns the new tab. */
export async function completeAuthorization(page: Page, decision: "Allow" | "Deny" = "Allow"): Promise<Page> {
  const link = page.getByRole("link", { name: /^Connect / }).last();
  const [popup] = await Promise.all([page.context().waitForEvent("page"), link.click()]);
  await popup.getByRole("link", { name: decision }).click();
  return popup;
}
