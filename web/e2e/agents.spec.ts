import { readFile } from "node:fs/promises";
import type { Page } from "@playwright/test";
import { createPdf } from "./pdf";
import { callApi, expect, checkScreen, password, signIn, test } from "./roost";

const getButton = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const getTreeItem = (page: Page, name: string) => page.getByRole("treeitem", { name, exact: true });
const getTab = (page: Page, name: string) =>
  page.getByRole("navigation", { name: "Agent" }).getByRole("link", { name });
const getEditor = (page: Page) => page.getByRole("textbox", { name: /^Text of/ });
const readDriveFile = (page: Page, path: string) => callApi<string>(page, `GET /v1/ws/admin/files/${encodeURI(path)}`);
const registerAgent = (page: Page, slug: string, ws = "admin") =>
  callApi(page, `POST /v1/ws/${ws}/agents`, { path: slug, slug });

async function appendText(page: Page, text: string) {
  await getEditor(page).press("Control+End");
  await page.keyboard.type(text);
}

async function selectAction(page: Page, name: string, action: string) {
  await getButton(page, `Actions for ${name}`).click();
  await page.getByRole("menuitem", { name: action }).click();
}

test("a directory is registered, edited, rolled back and unregistered", async ({ page, roost }) => {
  const original = "\uFEFF# Sales\r\nBe brief.\r\n";
  roost.writeFile("admin/teams/Sales Desk/AGENTS.md", original);
  roost.writeFile("admin/teams/Sales Desk/agent.json", `{"mcpServers": {"crm": {"url": "${roost.url}/mcp"}}}`);
  await page.goto("/");
  await expect(page.getByText("Create your own agent")).toBeVisible();
  await checkScreen(page, "home-first");

  await getButton(page, "Register a folder").click();
  await getTreeItem(page, "teams").click();
  await getTreeItem(page, "Sales Desk").click();
  await expect(page.getByLabel("Slug")).toHaveValue("sales-desk");
  await checkScreen(page, "register");
  await getButton(page, "Register").click();
  await expect(page).toHaveURL("/w/admin/a/sales-desk/files");
  await callApi(page, "GET /v1/ws/admin/agents/sales-desk/revisions"); // records the first revision now

  await getTreeItem(page, "AGENTS.md").click();
  await appendText(page, "Quote in euros.\n");
  await getTab(page, "Skills").click();
  await page.goBack();
  page.once("dialog", (dialog) => void dialog.accept());
  await page.reload();
  await expect(getEditor(page)).toContainText("Quote in euros.");
  await checkScreen(page, "editor");
  await page.keyboard.press("Control+s");
  await expect(page.getByText("Saved", { exact: true })).toBeVisible();
  expect(await readDriveFile(page, "teams/Sales Desk/AGENTS.md")).toBe(`${original}Quote in euros.\r\n`);

  await getTab(page, "History").click();
  await page.getByRole("link", { name: "Changed AGENTS.md" }).click();
  await expect(page.getByRole("insertion")).toHaveText("+Quote in euros.");
  await checkScreen(page, "history");
  await page.getByRole("link", { name: "Revision 1" }).click();
  await getButton(page, "Roll back to this").click();
  await getButton(page, "Roll back").click();
  await expect(page.getByRole("deletion")).toHaveText("-Quote in euros.");
  expect(await readDriveFile(page, "teams/Sales Desk/AGENTS.md")).toBe(original);

  await getTab(page, "Settings").click();
  await page.getByLabel("Name").fill("Sales");
  await getButton(page, "Rename").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Sales");
  await getButton(page, "Choose an image").click();
  const buffer = await page.screenshot({ clip: { x: 0, y: 0, width: 96, height: 96 } });
  await page.getByLabel("Image").setInputFiles({ name: "me.png", mimeType: "image/png", buffer });
  await getButton(page, "Set icon").click();
  await expect(page.locator(".agent-header img")).toHaveJSProperty("naturalWidth", 96);
  await getButton(page, "Set key").click();
  await page.getByLabel("Key", { exact: true }).fill("secret");
  await getButton(page, "Save").click();
  await expect(page.getByText("Has a key")).toBeVisible();
  await getButton(page, "Disable").click();
  await expect(getButton(page, "Enable")).toBeVisible();
  await checkScreen(page, "settings");
  await getButton(page, "Unregister").click();
  await page.getByRole("dialog").getByRole("button", { name: "Unregister" }).click();
  await expect(page.getByText("Create your own agent")).toBeVisible();
});

test.describe(() => {
  test.use({ expectedErrors: /412/ });

  test("the editor shows an external change, and a conflict preserves both versions", async ({ page, roost }) => {
    roost.writeFile("admin/notes.md", "first");
    await page.goto("/w/admin/drive?file=notes.md");
    await expect(getEditor(page)).toHaveText("first");
    roost.writeFile("admin/notes.md", "second");
    await expect(getEditor(page)).toHaveText("second");

    // The file changes after the last poll, so only If-Match can detect the conflict.
    await appendText(page, " and mine");
    await page.route("**/files/notes.md", (route) => {
      if (route.request().method() === "PUT" && !route.request().postData()?.includes("again"))
        roost.writeFile("admin/notes.md", "theirs");
      return route.continue();
    });
    await getButton(page, "Save").click();
    await expect(page.getByLabel("Theirs (saved)")).toHaveValue("theirs");
    await expect(page.getByLabel("Mine (unsaved)")).toHaveValue("second and mine");
    await checkScreen(page, "conflict");
    await getButton(page, "Keep both").click();
    await expect(getEditor(page)).toHaveText("theirs");
    const copyName = await page.getByRole("treeitem", { name: /^notes\.mine-\w+\.md$/ }).getAttribute("aria-label");
    expect(await readDriveFile(page, copyName!)).toBe("second and mine");

    await appendText(page, " again");
    roost.writeFile("admin/notes.md", "fourth");
    await getButton(page, "Compare").click();
    await getButton(page, "Use mine").click();
    await expect(page.getByText("Saved", { exact: true })).toBeVisible();
    expect(await readDriveFile(page, "notes.md")).toBe("theirs again");

    await appendText(page, "!");
    roost.writeFile("admin/notes.md", "fifth");
    await getButton(page, "Compare").click();
    await getButton(page, "Use theirs").click();
    await expect(getEditor(page)).toHaveText("fifth");
    await getEditor(page).press("Control+z");
    await expect(getEditor(page)).toHaveText("theirs again!");
  });
});

test("the drive is managed by keyboard and menus, and HTML in names is escaped", async ({ page, roost }) => {
  const markup = "<img src=x onerror=alert(1)> #%?";
  roost.writeFile(`admin/${markup}/${markup}.md`, "<b>one\r\ntwo\n");
  roost.writeFile("admin/latin1.txt", Buffer.from("caf\xe9", "latin1"));
  roost.writeFile("admin/huge.log", "x".repeat(1_000_001));
  await page.goto("/w/admin/drive");
  await expect(getTreeItem(page, markup)).toBeVisible();
  await checkScreen(page, "drive");
  await getButton(page, "Download all as zip").press("Tab");
  await page.keyboard.press("ArrowRight");
  await expect(getTreeItem(page, `${markup}.md`)).toBeVisible();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");
  await appendText(page, "three");
  await selectAction(page, `${markup}.md`, "Rename");
  await page.getByLabel("Path").fill("moved.md");
  await getButton(page, "Rename").click();
  await expect(page).toHaveURL(/file=moved.md/);
  await getButton(page, "Save").click();
  await expect.poll(() => readDriveFile(page, "moved.md")).toBe("<b>one\r\ntwo\nthree");

  await getTreeItem(page, "latin1.txt").click();
  await expect(page.getByText("This file is not UTF-8 text")).toBeVisible();
  await page.keyboard.press("h");
  await page.keyboard.press("Enter");
  await expect(page.getByText("This file is too large to show")).toBeVisible();

  await getButton(page, "New folder").click();
  await page.keyboard.type("drafts\n");
  await selectAction(page, "drafts", "New file");
  await expect(page.getByLabel("Name")).toBeFocused();
  await page.keyboard.type("empty.md\n");
  await expect(page.getByRole("textbox", { name: "Text of empty.md" })).toBeVisible();
  const zip = page.waitForEvent("download");
  await selectAction(page, "drafts", "Download as zip");
  const zipUpload = {
    name: "drafts.zip",
    mimeType: "application/zip",
    buffer: await readFile(await (await zip).path()),
  };
  await selectAction(page, "drafts", "Delete");
  await getButton(page, "Delete").click();
  await expect(getTreeItem(page, "drafts")).toBeHidden();
  await getButton(page, "Upload files").click();
  await page.getByLabel("Choose files").setInputFiles(zipUpload);
  await getButton(page, "Upload").click();
  await expect(getTreeItem(page, "empty.md")).toBeVisible();

  await selectAction(page, markup, "Register as an agent");
  await getButton(page, "Register").click();
  await expect(page.getByRole("heading", { level: 1 })).toContainText("img src=x");
  await expect(page.getByRole("heading", { level: 2, name: markup })).toBeVisible();
  await expect(page.locator("main img")).toHaveCount(0);
});

test("diagnostics link to their lines, and skills and documents are added", async ({ page, roost }) => {
  roost.writeFile("admin/desk/agent.json", '{\n  "description": "Helps",\n  "tools": oops\n}\n');
  await registerAgent(page, "desk");
  await page.goto("/w/admin/a/desk/files");
  await page.getByRole("link", { name: "agent.json:3" }).click();
  await expect(page.locator(".cm-activeLine")).toHaveText('"tools": oops');
  await checkScreen(page, "diagnostic");
  await getEditor(page).press("Shift+End");
  await page.keyboard.insertText('"tools": []');
  await getButton(page, "Save").click();
  await expect(page.getByRole("list", { name: "Problems" })).toBeHidden();

  await getTab(page, "Skills").click();
  await getButton(page, "Add a skill").click();
  await page.getByLabel("Name").fill("refunds");
  await page.getByLabel("When to use it").fill('When: someone says "money back"');
  await getButton(page, "Add").click();
  await expect(getTreeItem(page, "SKILL.md")).toHaveAttribute("aria-selected", "true");
  await getTab(page, "Skills").click();
  await expect(page.getByRole("list", { name: "Skills" })).toContainText('When: someone says "money back"');
  await checkScreen(page, "skills");

  await getTab(page, "Knowledge").click();
  await getButton(page, "Add documents").click();
  const corruptPdf = { name: "broken.pdf", mimeType: "application/pdf", buffer: Buffer.from("%PDF-1.4") };
  await page
    .getByLabel("Choose files")
    .setInputFiles([createPdf("leave.pdf", "Welcome.", "Holidays are thirty days."), corruptPdf]);
  await checkScreen(page, "upload");
  await getButton(page, "Upload").click();
  await expect(page.getByRole("list", { name: "Documents" })).toContainText(/broken.pdf.*Failed.*2 pages.*Ready/);
  await page.getByLabel("Question").fill("holidays");
  await getButton(page, "Search").click();
  await expect(page.getByRole("list", { name: "Passages" })).toContainText(/leave.pdf.*page 2.*thirty days/);
  await checkScreen(page, "knowledge");
  await getButton(page, "Remove broken.pdf").click();
  await getButton(page, "Delete").click();
  await expect(page.getByRole("heading", { name: "1 document" })).toBeVisible();
  await page.getByRole("list", { name: "Passages" }).getByRole("link").click();
  await expect(page.locator("canvas")).toContainText("Holidays are thirty days.");
  await checkScreen(page, "pdf");
});

test("a viewer finds and reads agents, and sees no control that changes them", async ({ page, roost }) => {
  await callApi(page, "POST /v1/workspaces", { slug: "team" });
  await callApi(page, "POST /v1/users", { email: "viewer@example.com", password });
  await callApi(page, "POST /v1/ws/team/members", { email: "viewer@example.com", role: "viewer" });
  for (const slug of ["handbook", "legal", "onboarding", "recruiting", "sales", "support"]) {
    roost.writeFile(
      `team/${slug}/agent.json`,
      `{"description": "Answers <b>${slug}</b> questions from our documents."}`,
    );
    await registerAgent(page, slug, "team");
  }
  roost.writeFile("team/support/agent.json", "{");
  await callApi(page, "POST /v1/ws/team/agents/legal/disabled", { disabled: true });
  await callApi(page, "DELETE /v1/ws/team/files/recruiting");
  await callApi(page, "GET /v1/ws/team/agents/sales/revisions");
  roost.writeFile("team/sales/knowledge/prices.md", "A seat costs ten euros.");
  await signIn(page, "viewer@example.com");

  await page.goto("/w/team");
  const cards = page.getByRole("list", { name: "Agents" }).getByRole("link");
  await expect(cards).toContainText(["Default", "Disabled", "Folder missing", "1 problem"]);
  await checkScreen(page, "home");
  const controls = page.locator("main .button:visible");
  await expect(controls).toHaveText([]);
  await page.getByLabel("Filter agents").fill("SALES questions");
  await expect(cards).toContainText(["<b>sales</b>"]);
  await expect(cards).toHaveCount(1);
  await cards.click();

  await getTab(page, "Knowledge").click();
  await expect(controls).toHaveText(["New chat", "Search", "Text"]);
  await expect(getTab(page, "Settings")).toBeHidden();
  await page.getByRole("link", { name: "prices.md" }).click();
  await appendText(page, "typed");
  await expect(getEditor(page)).toHaveText("A seat costs ten euros.");
  await expect(page.getByRole("button", { name: /Save|New f|Upload/ })).toHaveCount(0);
  await getButton(page, "Actions for knowledge").click();
  await expect(page.getByRole("menuitem")).toHaveText(["Download as zip"]);
  await page.keyboard.press("Escape");
  await getTab(page, "Skills").click();
  await expect(page.getByText("No skills yet")).toBeVisible();
  await expect(controls).toHaveText(["New chat"]);
  await getTab(page, "History").click();
  await page.getByRole("link", { name: "Revision 1" }).click();
  await expect(page.getByRole("heading", { name: "Revision 1" })).toBeVisible();
  await expect(controls).toHaveText(["New chat"]);
});

for (const action of ["Rename", "Delete"]) {
  test(`${action} pauses polling, so the old path is not requested before the response arrives`, async ({
    page,
    roost,
  }) => {
    roost.writeFile("admin/notes/todo.md", "first");
    await page.clock.install();
    await page.goto("/w/admin/drive?file=notes/todo.md");
    await expect(getEditor(page)).toHaveText("first");
    await expect(getTreeItem(page, "todo.md")).toBeVisible();

    const staleRequests: string[] = [];
    await page.route(/\/(file-actions|files\/notes)$/, async (route) => {
      const response = await route.fetch();
      page.on("request", (request) => {
        if (/\/files(\/|\?.*path=)notes\b/.test(request.url())) staleRequests.push(request.url());
      });
      await page.clock.runFor(10_000); // the poll intervals of both the editor and the tree elapse
      await route.fulfill({ response });
    });
    await selectAction(page, "notes", action);
    if (action === "Rename") await page.getByLabel("Path").fill("archive");
    await getButton(page, action).click();
    await expect(page.getByRole("dialog")).toBeHidden();
    await expect(getTreeItem(page, "notes")).toBeHidden();
    expect(staleRequests).toEqual([]);

    roost.writeFile("admin/later.md", "Polling has resumed.");
    await page.clock.runFor(10_000);
    await expect(getTreeItem(page, "later.md")).toBeVisible();
  });
}
