import { useShellContext } from "../shell/context";
import { CopyableText } from "./components";

/** Shows the configuration that an OpenAI or MCP client needs to call this workspace's agents. */
export function ClientConfig() {
  const { ws } = useShellContext();
  const baseUrl = `${location.origin}/v1`;
  const pythonExample = `from openai import OpenAI

client = OpenAI(
    base_url="${baseUrl}",
    api_key="YOUR_KEY",
)
reply = client.chat.completions.create(
    model="${ws}/root",
    messages=[{"role": "user", "content": "Hello"}],
)
print(reply.choices[0].message.content)`;
  const mcpServer = { type: "http", url: `${baseUrl}/ws/${ws}/mcp`, headers: { Authorization: "Bearer YOUR_KEY" } };
  return (
    <section className="card stack" aria-labelledby="other-tools">
      <h2 id="other-tools">Use from other tools</h2>
      <p className="muted">
        A tool needs a key with the scope <code>sessions</code>. Make it personal to approve an agent’s actions here.
      </p>
      <h3>OpenAI clients</h3>
      <p className="muted small">
        Each agent is a model: <code>{ws}/</code> and its slug.
      </p>
      <CopyableText name="Base URL" text={baseUrl} />
      <CopyableText name="Example" text={pythonExample} />
      <h3>MCP clients</h3>
      <p className="muted small">
        With <code>files:read</code> too, they can search an agent’s knowledge.
      </p>
      <CopyableText name="Configuration" text={JSON.stringify({ mcpServers: { roost: mcpServer } }, null, 2)} />
    </section>
  );
}
