import type { Page } from "@playwright/test";
import { getComposer, markdownAnswer, sendMessage, sessionsPath, startSession } from "./chat-helpers";
import { createPdf } from "./pdf";
import { callApi, expect, checkScreen, test } from "./roost";

const getButton = (page: Page, name: string | RegExp) => page.getByRole("button", { name, exact: true });
const getMessages = (page: Page) => page.getByRole("region", { name: "Messages" });

/** Returns a promise that pauses a scripted answer after its first word, and the function that resolves it. */
function createLatch() {
  let release = () => {};
  return { pauseUntil: new Promise<void>((resolve) => (release = resolve)), release };
}

test("a new chat shows the agent's first message, and streams sanitized Markdown", async ({ page, roost, model }) => {
  roost.writeFile("admin/sales/AGENTS.md", "You sell.");
  roost.writeFile("admin/sales/agent.json", JSON.stringify({ suggestedFirstMessage: "What are you **buying**?" }));
  await callApi(page, "POST /v1/ws/admin/agents", { path: "sales", slug: "sales", name: "Sales" });
  const markup = `<img src="${model.url}/a.png" onerror="alert(1)">`;
  const { pauseUntil, release } = createLatch();
  model.script = (line) =>
    line === "Markup"
      ? { text: `${markup}\n\n![a chart](${model.url}/b.png) [run](javascript:alert(1))` }
      : { text: markdownAnswer, pauseUntil, wordDelayMs: 5 };

  await page.goto("/w/admin/a/sales/new");
  await expect(getMessages(page)).toHaveText("What are you buying?");
  await sendMessage(page, "What are the plans?");
  await expect(page).toHaveURL(/\/s\//);
  await expect(getMessages(page)).toContainText("Here");
  await expect(getComposer(page)).toBeFocused();
  release();
  await expect(page.getByRole("cell", { name: "$700" })).toBeVisible();
  await getButton(page, "Copy answer").click();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toBe(markdownAnswer);
  await expect(page.locator(".hljs-keyword").first()).toHaveText("def");
  await expect(getMessages(page).getByText("What are you buying?")).toHaveCount(1);
  expect(JSON.stringify(model.requests[0])).toContain("What are you **buying**?");
  await checkScreen(page, "chat");

  await sendMessage(page, "Markup");
  await expect(getMessages(page)).toContainText(markup);
  await expect(page.getByRole("link", { name: "a chart" })).toHaveAttribute("href", `${model.url}/b.png`);
  await expect(getMessages(page).locator("img, a[href^=javascript]")).toHaveCount(0);

  await page.getByRole("link", { name: "Sales", exact: true }).click();
  await sendMessage(page, "Markup");
  await expect(getMessages(page)).toContainText(markup);
  await page.reload();
  await expect(getMessages(page)).toContainText(markup);
  await callApi(page, "POST /v1/ws/admin/agents/sales/disabled", { disabled: true });
  await page.reload();
  await expect(getComposer(page)).toBeVisible();
  await page.goto("/w/admin/a/sales/new");
  await expect(page.getByRole("link", { name: "Enable it in its settings." })).toBeVisible();
  await expect(getComposer(page)).toHaveCount(0);
});

test.describe("with network errors", () => {
  test.use({ expectedErrors: /net::ERR_|status of 502/ });

  test("a reload, a failed stream and a lost response neither drop nor duplicate messages", async ({ page, model }) => {
    await page.goto(`/w/admin/s/${await startSession(page, "Hello")}`);
    const { pauseUntil, release } = createLatch();
    const text = Array.from({ length: 300 }, (_, i) => `w${i}`).join(" ");
    model.script = (line) => (line === "Count" ? { text, pauseUntil, wordDelayMs: 10 } : { text: `Then: ${line}` });
    await sendMessage(page, "Count");
    await sendMessage(page, "And next");
    await expect(page.getByText("Queued")).toBeVisible();
    await getComposer(page).fill("Half a thought");

    await page.route("**/events?*", (route) => route.fulfill({ status: 502 }), { times: 1 });
    await page.reload();
    await expect(page.getByText("Reconnecting")).toBeVisible();
    await expect(page.getByText("w0", { exact: true })).toBeVisible();
    await expect(getComposer(page)).toHaveValue("Half a thought");
    release();
    await expect(getMessages(page)).toContainText("w20 ");
    await page.reload();
    const answer = page.getByText(/^w0 /);
    await expect(answer).toContainText("w150 ");
    expect(text).toContain(await answer.innerText());
    await expect(page.getByText("Then: And next")).toBeVisible();
    await expect(answer).toHaveText(text);

    // The server accepts the message, but the response is lost.
    await page.route("**/messages", (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await sendMessage(page, "Only once");
    await expect(page.getByRole("alert")).toContainText("cannot be reached");
    await expect(getComposer(page)).toHaveValue("Only once");
    await getComposer(page).press("Enter");
    await expect(page.getByText("Then: Only once")).toBeVisible();
    await expect(getMessages(page).getByText("Only once", { exact: true })).toHaveCount(1);
    expect(model.requests).toHaveLength(4);
  });
});

test("a turn is stopped, fails, is retried, and requires approval to change the agent", async ({ page, model }) => {
  await page.goto(`/w/admin/s/${await startSession(page, "Hello")}`);
  model.script = () => ({ text: "Starting never ending", pauseUntil: createLatch().pauseUntil });
  await sendMessage(page, "Be brief from now on");
  await expect(page.getByText("Starting")).toBeVisible();
  await getButton(page, "Stop").click();
  await expect(page.getByText("Stopped")).toBeVisible();

  model.script = () => ({ status: 400, text: "The model is unavailable." });
  await getButton(page, "Retry").click();
  await expect(page.getByRole("alert")).toContainText("The model is unavailable.");

  model.script = (_, { messages }) =>
    messages.at(-1)?.role === "tool"
      ? { text: "The file is saved." }
      : {
          text: "I will note that.",
          call: { name: "write_file", arguments: { path: "AGENTS.md", content: "Be brief." } },
        };
  await getButton(page, "Retry").click();
  await expect(page.getByRole("group", { name: "Approval" })).toContainText("Be brief.");
  await page.reload();
  await expect(getButton(page, "Approve")).toBeInViewport();
  await checkScreen(page, "approval");
  const answerRequest = page.waitForRequest("**/answer");
  await getButton(page, "Approve").click();
  expect((await answerRequest).postDataJSON()).toMatchObject({ approve: true, inputSeq: expect.any(Number) });
  await expect(page.getByText("The file is saved.")).toBeVisible();
  expect(await callApi(page, "GET /v1/ws/admin/files/AGENTS.md")).toBe("Be brief.");
  await page.locator("summary", { hasText: "write_file" }).click();
  await expect(page.locator("details")).toContainText(/Result.*AGENTS\.md/);
  await checkScreen(page, "tool");
});

test("citations open the agent's documents and attachments at the cited page", async ({ page, roost, model }) => {
  roost.writeFile(
    "admin/knowledge/manual.pdf",
    createPdf("", "Welcome aboard.", "Refunds take nine days.", "Goodbye.").buffer,
  );
  roost.writeFile("admin/knowledge/<b>terms.md", "# Terms\n\n## Returns\n\nRefunds need a receipt.\n");
  model.script = () => ({ text: "Nine days, with a receipt." });
  await page.goto(`/w/admin/s/${await startSession(page, "How long do refunds take?")}`);
  const dialog = page.getByRole("dialog");
  const canvas = dialog.locator("canvas");

  await getButton(page, "manual.pdf p. 2").click();
  await expect(dialog).toContainText("Page 2 of 3");
  await expect(canvas).toHaveText("Refunds take nine days.");
  const hasDarkPixels = (element: HTMLCanvasElement) =>
    element
      .getContext("2d")!
      .getImageData(0, 0, element.width, element.height)
      .data.some((channel) => channel < 100);
  expect(await canvas.evaluate(hasDarkPixels)).toBe(true);
  await expect(dialog.getByRole("blockquote")).toContainText("Refunds take nine days.");
  await checkScreen(page, "citation");
  await getButton(page, "Next page").click();
  await expect(canvas).toHaveText("Goodbye.");
  await page.keyboard.press("Escape");

  await getButton(page, /^<b>terms\.md/).click();
  await expect(dialog.locator("mark")).toContainText("Refunds need a receipt.");
  await checkScreen(page, "section");
  await page.keyboard.press("Escape");

  const name = "<img src=x> #1.pdf";
  await page.locator("input[type=file]").setInputFiles(createPdf(name, "Order 17.", "It shipped on Monday."));
  await expect(getButton(page, `Remove ${name}`)).toBeVisible();
  await getComposer(page).evaluate((textarea) => {
    const createDataTransfer = (name: string) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File(["Fragile."], name));
      return transfer;
    };
    textarea.dispatchEvent(new DragEvent("drop", { bubbles: true, dataTransfer: createDataTransfer("dropped.txt") }));
    textarea.dispatchEvent(
      new ClipboardEvent("paste", { bubbles: true, clipboardData: createDataTransfer("pasted.txt") }),
    );
  });
  await getButton(page, "Remove dropped.txt").click();
  await expect(getButton(page, /^Remove /)).toHaveCount(2);
  await checkScreen(page, "sources");
  await sendMessage(page, "When did it ship?");
  await getButton(page, `${name} p. 2`).click();
  await expect(canvas).toHaveText("It shipped on Monday.");
  expect(JSON.stringify(model.requests.at(-1))).toMatch(/It shipped on Monday.*Fragile/);
});

test("chats are searched, paginated, renamed and deleted", async ({ page }) => {
  const longSessionId = await startSession(page, "Trip plans");
  for (let i = 1; i <= 80; i++)
    await callApi(page, `POST ${sessionsPath}/${longSessionId}/messages/wait`, { prompt: `Stop ${i}, by ferry` });
  await page.goto(`/w/admin/s/${await startSession(page, "Budget")}`);
  const chats = page.getByRole("navigation", { name: "Chats" });
  await expect(chats.getByRole("link")).toHaveText(["Budget", "Trip plans"]);
  await chats.getByRole("searchbox").fill("zeppelin");
  await expect(chats).toContainText("No matching chats.");
  await chats.getByRole("searchbox").fill("ferry");
  await expect(chats.getByRole("link")).toHaveText(["Trip plans"]);
  await chats.getByRole("link").click();
  await expect(page.getByText("You said: Stop 80,")).toBeInViewport();

  const oldest = await getMessages(page).getByRole("article").first().locator("p").first().textContent();
  await getButton(page, "Show earlier messages").click();
  await expect(getMessages(page).locator("article")).toHaveCount(81);
  await expect(page.getByText(oldest!, { exact: true })).toBeInViewport();

  await getButton(page, "Chat options").click();
  await page.getByRole("menuitem", { name: "Rename" }).click();
  await page.getByLabel("Title").fill("<i>Islands</i>");
  await getButton(page, "Rename").click();
  await expect(chats.getByRole("link")).toHaveText(["<i>Islands</i>"]);
  await getButton(page, "Chat options").click();
  await page.getByRole("menuitem", { name: "Delete" }).click();
  await getButton(page, "Delete").click();
  await expect(page).toHaveURL("/w/admin");
  await expect(chats.getByRole("link")).toHaveCount(0);
});
