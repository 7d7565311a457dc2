import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import type { Page } from "@playwright/test";
import { createPdf } from "./pdf";
import { test as base, callApi, expect, checkScreen } from "./roost";

/** An MCP server with no tools. It requires the key "right", and responds after pauseUntil resolves. */
type McpServer = { url: string; pauseUntil?: Promise<void> };

const test = base.extend<{ mcp: McpServer }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's dependencies from this pattern
  mcp: async ({}, run) => {
    const mcp: McpServer = { url: "" };
    const server = createServer((request, response) => {
      if (request.headers.authorization !== "Bearer right") return void response.writeHead(401).end();
      if (request.method !== "POST") return void response.writeHead(405).end();
      void json(request).then(async (body) => {
        const { id, method } = body as { id?: number; method: string };
        if (id === undefined) return response.writeHead(202).end();
        await mcp.pauseUntil;
        const result = {
          initialize: {
            protocolVersion: "2025-06-18",
            capabilities: { tools: {} },
            serverInfo: { name: "crm", version: "1" },
          },
          "tools/list": { tools: [] },
        }[method];
        const reply = result ? { result } : { error: { code: -32601, message: "Method not found" } };
        response
          .writeHead(200, { "Content-Type": "application/json" })
          .end(JSON.stringify({ jsonrpc: "2.0", id, ...reply }));
      });
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    mcp.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`;
    await run(mcp);
    server.close().closeAllConnections();
  },
});
test.use({ env: { ROOST_ALLOW_HOSTS: "127.0.0.1/32", MAX_UPLOAD_BYTES: "100000" } });

const getButton = (page: Page, name: string) => page.getByRole("main").getByRole("button", { name, exact: true });
const getTab = (page: Page, name: string) => page.getByRole("tab", { name });
const createTextFile = (name: string, content: string) => ({
  name,
  mimeType: "text/plain",
  buffer: Buffer.from(content),
});
const getComposer = (page: Page) => page.getByRole("region", { name: "Preview" }).getByRole("textbox");

async function sendAndAwaitEcho(page: Page, question: string) {
  await getComposer(page).fill(question);
  await getComposer(page).press("Enter");
  await expect(page.getByText(`You said: ${question}`)).toBeVisible();
}

async function createWithServer(page: Page, name: string, url: string, key: string) {
  await page.goto("/new");
  await page.getByLabel("Name").fill(name);
  await getTab(page, "MCP servers").click();
  await getButton(page, "Add a server").click();
  await page.getByLabel("URL").fill(url);
  await page.getByLabel("API key").fill(key);
  await getButton(page, "Create").click();
}

test("a dropped PDF gives a cited answer, accepts a new prompt, and is saved with its chat", async ({
  page,
  model,
}) => {
  await page.goto("/new");
  const { name, buffer } = createPdf("Staff_handbook.pdf", "Welcome aboard.", "Holiday allowance is 27 days.");
  const dataTransfer = await page.evaluateHandle(
    ([name, content]) => {
      const data = new DataTransfer();
      data.items.add(new File([content], name));
      return data;
    },
    [name, buffer.toString()] as const,
  );
  await page.getByLabel("System prompt").dispatchEvent("drop", { dataTransfer });
  await expect(page.getByText(name)).toBeVisible();
  await checkScreen(page, "new");
  await getButton(page, "Create").click();
  await expect(page.getByRole("heading", { name: "Staff handbook", level: 1 })).toBeVisible();
  await expect(page.getByRole("main").getByText("24 hours left")).toBeVisible();
  await sendAndAwaitEcho(page, "What is the holiday allowance?");
  expect(JSON.stringify(model.requests.at(-1))).toContain("27 days");
  await expect(page.getByRole("region", { name: "Preview" }).getByText(name).first()).toBeVisible();
  await checkScreen(page, "draft");

  await page.getByLabel("System prompt").fill("Answer like a pirate.");
  await expect(getComposer(page)).toBeHidden();
  await checkScreen(page, "draft-changed");
  await getButton(page, "Apply and chat").click();
  await sendAndAwaitEcho(page, "And now?");
  expect(model.requests.at(-1)?.messages[0]?.content).toContain("like a pirate");

  await page.reload();
  await expect(page.getByText("You said: And now?")).toBeVisible();
  await getButton(page, "New chat").click();
  await expect(page.getByText("You said: And now?")).toBeHidden();
  await page.getByLabel("Model", { exact: true }).fill("scripted-mini");
  await expect(page.locator("datalist option")).toHaveCount(2);
  await getButton(page, "Apply").click();
  await sendAndAwaitEcho(page, "Afresh");
  expect(model.requests.at(-1)?.model).toBe("scripted-mini");

  // Save also applies the pending changes.
  const draftUrl = page.url();
  await page.getByLabel("System prompt").fill("Answer in verse.");
  await getTab(page, "Documents").click();
  await getButton(page, `Remove ${name}`).click();
  await page.getByLabel("choose files").setInputFiles(createTextFile("notes.txt", "The office opens at nine."));
  await getButton(page, "Save").click();
  await expect(page).toHaveURL(/\/w\/admin\/s\//);
  await expect(page.getByText("You said: Afresh")).toBeVisible();
  expect(await callApi(page, "GET /api/v1/user_agents")).toMatchObject({
    bots: [{ system_prompt_template: "Answer in verse.", documents: [{ name: "notes.txt" }] }],
  });
  await page.goto(draftUrl);
  await expect(page.getByRole("link", { name: "Open the agent" })).toHaveAttribute("href", "/w/admin/a/staff-handbook");
});

test("a failed warm-up opens the tab of the failed step, and is fixed and retried", async ({ page, mcp }) => {
  await createWithServer(page, "Sales", mcp.url, "wrong");
  await expect(page.getByRole("alert")).toContainText("handshake");
  await expect(getTab(page, "MCP servers")).toHaveAttribute("aria-selected", "true");
  await expect(getButton(page, "Save")).toBeDisabled();
  await checkScreen(page, "draft-failed");
  await page.setViewportSize({ width: 390, height: 780 });
  await getButton(page, "Fix settings").click();
  await checkScreen(page, "draft-mcp");
  await getButton(page, "Retry").click();
  await expect(page.getByRole("alert")).toContainText("handshake");
  await getButton(page, "Replace or remove").click();
  await page.getByLabel("API key").fill("right");
  await getButton(page, "Apply and retry").click();
  await expect(page.getByText("A key is stored.")).toBeVisible();
  await getButton(page, "Save").click();
  await expect(page).toHaveURL("/w/admin/a/sales");
});

test("a slow warm-up shows a timeout, notifies when it is ready, and is discarded", async ({ page, mcp }) => {
  let release = () => {};
  mcp.pauseUntil = new Promise((resolve) => (release = resolve));
  const name = "<img src=x> <b>Slow</b>";
  await page.clock.install();
  await createWithServer(page, name, mcp.url, "right");
  await expect(page.getByText("Validating MCP servers…")).toBeVisible();
  await checkScreen(page, "draft-warming");
  await page.clock.fastForward("05:01");
  await expect(page.getByRole("alert")).toContainText("over five minutes");
  await getButton(page, "Check again").click();
  await expect(page.getByRole("alert")).toBeHidden();

  const drafts = page.getByRole("navigation", { name: "Drafts" });
  await page.getByRole("link", { name: "New agent" }).click();
  await expect(drafts).toContainText(name);
  release();
  await expect(page.getByText(`${name} is ready to chat.`)).toBeVisible();
  await page.getByRole("link", { name: "Open", exact: true }).click();
  await getButton(page, "Discard").click();
  await expect(page.getByRole("dialog")).toContainText(name);
  await page.getByRole("dialog").getByRole("button", { name: "Discard" }).click();
  await expect(page).toHaveURL("/w/admin");
  await expect(drafts).toBeHidden();
});

test.describe(() => {
  test.use({ expectedErrors: /status of 413/ });

  test("an oversized file is rejected by name, the form is preserved, and each file shows its state", async ({
    page,
  }) => {
    const markup = "<img src=x onerror=alert(1)>.md";
    await page.goto("/new");
    await page.getByLabel("Name").fill("Library");
    await page
      .getByLabel("choose files")
      .setInputFiles([
        createTextFile(markup, "# Hours\n\nFrom nine.\n\n# Keys\n\nAt the desk."),
        createTextFile("huge.txt", "x".repeat(8e6)),
        createTextFile("broken.pdf", "%PDF-1.4 cut"),
      ]);
    await getTab(page, "RAG mode").click();
    await page.getByLabel("Page index").check();
    await checkScreen(page, "new-rag");
    await getTab(page, "Tools").click();
    await checkScreen(page, "new-tools");
    await page.getByLabel("Search tools").fill("calc");
    await page.getByRole("checkbox").check();
    await getButton(page, "Create").click();
    const files = page.getByRole("list", { name: "Documents" }).getByRole("listitem");
    await expect(files.filter({ hasText: "huge.txt" })).toContainText("Rejected");
    await checkScreen(page, "new-rejected");
    await getButton(page, "Remove huge.txt").click();
    await getButton(page, "Create").click();
    await getButton(page, "1 unreadable file").click();
    await expect(files.filter({ hasText: markup })).toContainText("Ready");
    await expect(files.filter({ hasText: "broken.pdf" })).toContainText("Unreadable");
    await checkScreen(page, "draft-documents");
    await getButton(page, "Text of broken.pdf").click();
    await expect(page.getByRole("dialog").getByRole("alert")).toContainText("broken.pdf cannot be read.");
    await page.keyboard.press("Escape");
    expect(await callApi(page, "GET /api/v1/agents/user/")).toMatchObject({
      bots: [{ name: "Library", tools_config_plain: ["calculator"], vector_config: { rag_mode: "pageindex" } }],
    });
  });
});

test.describe(() => {
  test.use({ env: { ROOST_DRAFT_TTL: "3s", OPENAI_BASE_URL: "", ROOST_MODEL: "" }, expectedErrors: /status of 404/ });

  test("the form reports a missing provider, and the draft screen reports expiry", async ({ page }) => {
    await page.goto("/new");
    await expect(page.getByRole("link", { name: "Add a provider" })).toHaveAttribute("href", "/admin/providers");
    await getButton(page, "Create").click();
    await expect(page.getByRole("main").getByText("under a minute left")).toBeVisible();
    await expect(page.getByRole("heading", { name: "This draft has expired", exact: true })).toBeVisible({
      timeout: 10_000,
    });
  });
});
