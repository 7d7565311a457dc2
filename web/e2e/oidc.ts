import { createHash, generateKeyPairSync, randomUUID, sign } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";

const encodeJwtPart = (value: object) => Buffer.from(JSON.stringify(value)).toString("base64url");

/** An OpenID Connect provider with a consent page. Its authorization endpoint is cross-site to Roost. */
export class MockOidcProvider {
  issuer = "";
  /** The claims of the next user to sign in. */
  claims: object = {};

  private keys = generateKeyPairSync("rsa", { modulusLength: 2048 });
  private requests = new Map<string, URLSearchParams>(); // by authorization code
  private server = createServer((request, response) => {
    void text(request).then((body) => this.handleRequest(request, new URLSearchParams(body), response));
  });

  async start() {
    await once(this.server.listen(0, "127.0.0.1"), "listening");
    this.issuer = `http://127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }

  stop() {
    this.server.close().closeAllConnections();
  }

  private handleRequest(request: IncomingMessage, form: URLSearchParams, response: ServerResponse) {
    const { pathname, searchParams } = new URL(request.url!, this.issuer);
    const sendJson = (status: number, value: object) =>
      response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(value));
    switch (pathname) {
      case "/.well-known/openid-configuration":
        return sendJson(200, {
          issuer: this.issuer,
          authorization_endpoint: `${this.issuer.replace("127.0.0.1", "id.localhost")}/authorize`,
          token_endpoint: `${this.issuer}/token`,
          jwks_uri: `${this.issuer}/keys`,
        });
      case "/keys":
        return sendJson(200, { keys: [this.keys.publicKey.export({ format: "jwk" })] });
      case "/authorize": {
        const code = randomUUID();
        this.requests.set(code, searchParams);
        const callbackUrl = `${searchParams.get("redirect_uri")}?state=${searchParams.get("state")}`;
        return response
          .writeHead(200, { "Content-Type": "text/html" })
          .end(
            `<a href="${callbackUrl}&code=${code}">Allow</a> <a href="${callbackUrl}&error=access_denied">Cancel</a>`,
          );
      }
      case "/token": {
        const authRequest = this.requests.get(form.get("code") ?? "");
        const challenge = createHash("sha256")
          .update(form.get("code_verifier") ?? "")
          .digest("base64url");
        if (authRequest?.get("code_challenge") !== challenge) return sendJson(400, { error: "invalid_grant" });
        return sendJson(200, {
          access_token: randomUUID(),
          token_type: "Bearer",
          id_token: this.createIdToken(authRequest),
        });
      }
      default:
        return response.writeHead(204).end();
    }
  }

  private createIdToken(authRequest: URLSearchParams): string {
    const claims = {
      iss: this.issuer,
      aud: authRequest.get("client_id"),
      nonce: authRequest.get("nonce"),
      ...this.claims,
    };
    const signingInput = `${encodeJwtPart({ alg: "RS256" })}.${encodeJwtPart({ ...claims, exp: Math.floor(Date.now() / 1000) + 600 })}`;
    return `${signingInput}.${sign("sha256", Buffer.from(signingInput), this.keys.privateKey).toString("base64url")}`;
  }
}
