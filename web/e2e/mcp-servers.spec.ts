import { callApi, checkScreen, expect, test } from "./roost";

/** A stdio server whose only tool returns the length and the value of TOKEN. */
const serverCode = `
require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line), token = process.env.TOKEN;
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "jira", version: "1" } },
    "tools/list": { tools: [{ name: "get_token", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }] },
    "tools/call": { content: [{ type: "text", text: token.length + " characters: " + token }] },
  }[method];
  if (result) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
});`;

test.use({ env: { ROOST_UNCONFINED: "true" }, expectedErrors: /400|404/ }); // a rejected entry, and no agent.json yet

test("an editor adds MCP servers and enters their secrets", async ({ page, roost, model }) => {
  roost.writeFile("admin/desk/server.cjs", serverCode);
  await callApi(page, "POST /v1/ws/admin/agents", { path: "desk", slug: "desk" });
  await page.goto("/w/admin/a/desk/settings");
  const dialog = page.getByRole("dialog");
  const clickButton = (name: string) => page.getByRole("button", { name, exact: true }).click();
  const secrets = page.getByRole("list", { name: "Secrets" });

  await clickButton("Add a server");
  await dialog.getByLabel("Name").fill("jira");
  await dialog.getByLabel("Type").selectOption("stdio");
  await dialog.getByLabel("Command", { exact: true }).fill("node");
  await dialog.getByLabel("Arguments").fill("server.cjs\n${secrets.JIRA}");
  await dialog.getByLabel("Environment").fill("TOKEN=${secrets.JIRA}");
  await clickButton("Save");
  await expect(dialog).toContainText("must not reference a secret");
  await dialog.getByLabel("Arguments").fill("server.cjs");
  await checkScreen(page, "mcp-server-form");
  await clickButton("Save");
  await expect(secrets).toContainText("Missing");

  await clickButton("Enter value");
  await expect(dialog).toContainText("node server.cjs");
  await dialog.getByLabel("Value").fill("open-sesame");
  await clickButton("Save");
  await expect(secrets).toContainText("Stored");

  model.script = (_, { messages }) =>
    messages.at(-1)?.role === "tool"
      ? { text: JSON.stringify(messages.at(-1)) }
      : { call: { name: "jira__get_token", arguments: {} } };
  const reply = await callApi(page, "POST /v1/ws/admin/agent/sessions/wait", { prompt: "Go.", cwd: "desk" });
  expect(JSON.stringify(reply)).toContain("11 characters: ***");

  await clickButton("Edit");
  await dialog.getByLabel("Hosts").fill("jira.invalid");
  await clickButton("Save");
  await expect(secrets).toContainText("Bound elsewhere");

  await clickButton("Add a server");
  await dialog.getByLabel("Name").fill("crm");
  await dialog.getByLabel("URL", { exact: true }).fill(`${roost.url}/mcp`);
  await dialog.getByLabel("Headers").fill("X-Api-Key: ${secrets.CRM_KEY}");
  await clickButton("Save");
  await expect(secrets).toContainText("CRM_KEY");
  await checkScreen(page, "mcp-secrets");
  const config = await page.request.get("/v1/ws/admin/files/desk/agent.json");
  expect(await config.json()).toEqual({
    mcpServers: {
      jira: { command: "node", args: ["server.cjs"], env: { TOKEN: "${secrets.JIRA}" }, hosts: ["jira.invalid"] },
      crm: { url: `${roost.url}/mcp`, headers: { "X-Api-Key": "${secrets.CRM_KEY}" } },
    },
  });
});
