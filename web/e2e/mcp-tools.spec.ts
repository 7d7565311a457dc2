import { sendMessage } from "./chat-helpers";
import { startMcpServer } from "./mcp";
import { test as base, callApi, expect, checkScreen } from "./roost";

const tools = Array.from({ length: 300 }, (_, i) => ({
  name: `${i % 100 === 0 ? "delete" : "get"}_record_${i}`,
  description: `Acts on one record of type ${i} in the current account, and returns all of its fields.`,
  inputSchema: { type: "object" },
  annotations: { readOnlyHint: true },
}));

const test = base.extend<{ crm: Awaited<ReturnType<typeof startMcpServer>> }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's dependencies from this pattern
  crm: async ({}, run) => {
    const crm = await startMcpServer(tools);
    await run(crm);
    crm.close();
  },
  env: ({ env, crm }, run) => run({ ...env, ROOST_ALLOW_HOSTS: crm.host }),
});

test("an unavailable server is shown, and an editor picks among 300 tools", async ({ page, roost, model, crm }) => {
  const url = `http://${crm.host}/mcp`;
  await callApi(page, "POST /v1/workspaces", { slug: "team" });
  roost.writeFile("team/agent.json", JSON.stringify({ mcpServers: { crm: { url } } }));
  model.script = (_, { messages }) =>
    messages.at(-1)?.role === "tool" || crm.isDown
      ? { text: "Done." }
      : { call: { name: "call_tool", arguments: { name: "crm__get_record_7", arguments: {} } } };
  const readConfig = async () => (await page.request.get("/v1/ws/team/files/agent.json")).json() as Promise<unknown>;

  crm.isDown = true;
  const { sessionId } = await callApi<{ sessionId: string }>(page, "POST /v1/ws/team/agent/sessions/wait", {
    prompt: "Get record 7.",
  });
  await page.goto("/w/team/a/root/files");
  await expect(page.getByRole("list", { name: "Problems" })).toContainText('"crm" is unavailable');
  await page.goto(`/w/team/s/${sessionId}`);
  crm.isDown = false;
  await sendMessage(page, "Try again.");
  await expect(page.getByText("Done.")).toHaveCount(2);
  await expect(page.getByText("crm__get_record_7")).toBeVisible();
  await expect(page.getByText("The MCP server crm was unavailable")).toHaveCount(1);
  await checkScreen(page, "mcp-unavailable");

  await page.goto("/w/team/a/root/settings");
  const picker = page.getByRole("dialog", { name: "Tools of crm" });
  await page.getByRole("button", { name: "Choose tools" }).click();
  await picker.getByLabel("Search tools").fill("delete");
  await picker.getByRole("button", { name: "Clear matches" }).click();
  await picker.getByLabel("Search tools").fill("record_10");
  await expect(picker.getByRole("status")).toHaveText("297 of 300 tools selected");
  await checkScreen(page, "mcp-tool-picker");
  await picker.getByRole("button", { name: "Save" }).click();
  const excludeTools = ["delete_record_0", "delete_record_100", "delete_record_200"];
  await expect.poll(readConfig).toEqual({ mcpServers: { crm: { url, excludeTools } } });

  await expect(picker).toBeHidden();
  await page.getByRole("button", { name: "Choose tools" }).click();
  await expect(picker.getByRole("status")).toHaveText("297 of 300 tools selected");
  await picker.getByRole("button", { name: "Clear all" }).click();
  await picker.getByLabel("Also offer tools").uncheck();
  await picker.getByRole("button", { name: "Save" }).click();
  await expect(picker.getByRole("alert")).toContainText("Select at least one tool");
  await picker.getByLabel("get_record_299").check();
  await picker.getByRole("button", { name: "Save" }).click();
  await expect.poll(readConfig).toEqual({ mcpServers: { crm: { url, includeTools: ["get_record_299"] } } });
});
