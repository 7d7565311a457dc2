import { sendMessage } from "./chat-helpers";
import { startMcpServer } from "./mcp";
import { adminEmail, test as base, callApi, expect, checkScreen, password, signIn } from "./roost";

/** crmHost is an MCP server whose only tool, add_note, has no annotations. */
const test = base.extend<{ crmHost: string }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's dependencies from this pattern
  crmHost: async ({}, run) => {
    const crm = await startMcpServer([{ name: "add_note", inputSchema: { type: "object" } }]);
    await run(crm.host);
    crm.close();
  },
  env: ({ env, crmHost }, run) => run({ ...env, ROOST_ALLOW_HOSTS: crmHost }),
});

test("Always allow is offered only to editors, and then applies to everyone", async ({
  page,
  roost,
  model,
  crmHost,
}) => {
  const viewer = "viewer@example.com";
  const crm = { url: `http://${crmHost}/mcp` };
  await callApi(page, "POST /v1/workspaces", { slug: "team" });
  await callApi(page, "POST /v1/users", { email: viewer, password });
  await callApi(page, "POST /v1/ws/team/members", { email: viewer, role: "viewer" });
  roost.writeFile("team/agent.json", JSON.stringify({ description: "Sales", mcpServers: { crm } }));
  model.script = (_, { messages }) =>
    messages.at(-1)?.role === "tool"
      ? { text: "The note is saved." }
      : { call: { name: "crm__add_note", arguments: {} } };
  const approval = page.getByRole("group", { name: "Approval" });
  const alwaysAllow = approval.getByRole("button", { name: "Always allow" });
  async function startSessionAs(email: string) {
    await signIn(page, email);
    const path = "/v1/ws/team/agent/sessions";
    const { sessionId } = await callApi<{ sessionId: string }>(page, `POST ${path}/wait`, { prompt: "Add a note." });
    await page.goto(`/w/team/s/${sessionId}`);
  }

  await startSessionAs(viewer);
  await expect(approval).toContainText("overwrites data");
  await expect(alwaysAllow).toHaveCount(0);

  await startSessionAs(adminEmail);
  await expect(alwaysAllow).toHaveAccessibleDescription(/add_note \(crm\).*everyone/);
  await checkScreen(page, "always-allow");
  await alwaysAllow.click();
  await expect(page.getByText("The note is saved.")).toHaveCount(1);
  await sendMessage(page, "Add another.");
  await expect(page.getByText("The note is saved.")).toHaveCount(2);
  const config = await page.request.get("/v1/ws/team/files/agent.json");
  expect(await config.json()).toEqual({
    description: "Sales",
    mcpServers: { crm: { ...crm, approvedTools: ["add_note"] } },
  });

  await startSessionAs(viewer);
  await expect(page.getByText("The note is saved.")).toBeVisible();
});
