import { adminEmail, callApi, expect, checkScreen, password, test } from "./roost";

test.use({ expectedErrors: /401/ });

test("the client snippets call the agents, and an answer's link opens its approval", async ({
  page,
  request,
  model,
}) => {
  await page.goto("/w/admin/keys");
  const getSnippet = (name: string) => page.getByRole("group", { name }).innerText();
  const [baseUrl, configuration] = [await getSnippet("Base URL"), await getSnippet("Configuration")];
  await checkScreen(page, "client-config");

  const scopes = ["sessions", "files:read", "files:write"];
  const { key } = await callApi<{ key: string }>(page, "POST /v1/ws/admin/keys", {
    name: "Mine",
    scopes,
    personal: true,
  });
  type Configuration = { mcpServers: { roost: { url: string; headers: Record<string, string> } } };
  const { url, headers } = (JSON.parse(configuration.replace("YOUR_KEY", key)) as Configuration).mcpServers.roost;
  const tools = await request.post(url, { headers, data: { jsonrpc: "2.0", id: 1, method: "tools/list" } });
  expect(await tools.text()).toContain("ask_agent");

  model.script = (_, { messages }) =>
    messages.at(-1)?.role === "tool"
      ? { text: "The file is saved." }
      : { call: { name: "write_file", arguments: { path: "AGENTS.md", content: "Be brief." } } };
  const data = { model: "admin/root", messages: [{ role: "user", content: "Be brief from now on." }] };
  const reply = await request.post(`${baseUrl}/chat/completions`, { headers, data });
  const link = /in Roost: ([^\s"]+)/.exec(await reply.text())![1]!;

  await page.context().clearCookies();
  await page.goto(link);
  await page.getByLabel("Email").fill(adminEmail);
  await page.getByLabel("Password", { exact: true }).fill(password);
  await page.getByRole("button", { name: "Sign in", exact: true }).click();
  await page.getByRole("button", { name: "Approve", exact: true }).click();
  await expect(page.getByText("The file is saved.")).toBeVisible();
  expect(await callApi(page, "GET /v1/ws/admin/files/AGENTS.md")).toBe("Be brief.");
});
