import type { Page } from "@playwright/test";
import { callApi, expect, checkScreen, password, signIn, test } from "./roost";

const getButton = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const getLink = (page: Page, name: string) => page.getByRole("link", { name, exact: true });
const filesPath = "/v1/ws/admin/files";

test("the setup wizard names the default agent, and reports a result for each selected agent", async ({ page }) => {
  const wizard = page.getByLabel("Workspace setup");
  await page.goto("/market/official-spec-writer"); // a deep link works while workspace setup is pending
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Spec Writer");
  await getLink(page, "Agents").click();
  await wizard.getByRole("textbox").fill("Robin");
  await getButton(page, "Continue").click();

  await wizard.getByRole("textbox").fill("zzzz qqqq");
  await getButton(page, "Suggest agents").click();
  await expect(wizard.getByRole("heading")).toHaveText("No matching official agents");
  await getButton(page, "Back").click();
  await wizard.getByRole("textbox").fill("We write product specs and analyse user feedback.");
  await getButton(page, "Product").click();
  await checkScreen(page, "wizard-purpose");
  await getButton(page, "Suggest agents").click();
  await expect(wizard.getByRole("checkbox")).toHaveCount(4);
  await wizard.getByRole("checkbox", { name: /^Spec Writer/ }).check();
  await wizard.getByRole("checkbox", { name: /^Feedback Analyst/ }).check();
  await checkScreen(page, "wizard-recommendations");

  await callApi(page, `PUT ${filesPath}/agents/feedback-analyst/notes.md`, "mine");
  await getButton(page, "Install 2 agents").click();
  await expect(wizard.getByRole("listitem")).toContainText(["Installed", "Its folder already exists"]);
  await checkScreen(page, "wizard-results");
  await getButton(page, "Done").click();
  await page.reload();
  await expect(page.getByRole("list", { name: "Agents" }).getByRole("heading")).toHaveText(["Robin", "Spec Writer"]);
  await expect(wizard).toBeHidden();
});

test.describe(() => {
  test.use({ expectedErrors: /409/ });

  test("a listing is found, read, tried, installed after a path conflict, and cloned", async ({ page }) => {
    const titles = page.getByRole("list", { name: "Listings" }).getByRole("heading");
    const dialog = page.getByRole("dialog");
    await callApi(page, `PUT ${filesPath}/agents/meeting-scribe/notes.md`, "mine");
    await page.goto("/market");
    await expect(titles).toHaveCount(16);
    await checkScreen(page, "catalog");
    await getButton(page, "Operations").click();
    await expect(titles).toHaveText(["Cash Forecaster", "Meeting Scribe"]);
    await page.getByRole("searchbox").fill("meeting");
    await getButton(page, "Search").click();
    await expect(titles).toHaveText(["Meeting Scribe"]);
    await titles.click();
    await expect(page.getByRole("list", { name: "Permissions" })).toContainText("datetime");
    await expect(page.getByRole("heading", { name: "How a chat starts" })).toBeVisible();
    await checkScreen(page, "listing");
    await page.getByRole("button", { name: /^agent\.json/ }).click();
    await expect(dialog).toContainText('"suggestedFirstMessage"');
    await page.keyboard.press("Escape");

    await getButton(page, "Try").click();
    await expect(page).toHaveURL(/\/drafts\//);
    await expect(getButton(page, "Save")).toBeEnabled();
    await page.goBack();

    await getButton(page, "Install").click();
    await dialog.getByRole("button", { name: "Install" }).click();
    await expect(dialog.getByRole("alert")).toContainText("agents/meeting-scribe already exists");
    await expect(dialog.getByLabel("Folder")).toHaveValue("agents/meeting-scribe-2");
    await checkScreen(page, "install");
    await dialog.getByRole("button", { name: "Install" }).click();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Meeting Scribe 2");
    expect(await callApi(page, `GET ${filesPath}/agents/meeting-scribe/notes.md`)).toBe("mine");

    await page.goBack();
    await expect(page.getByText("1 install", { exact: true })).toBeVisible();
    await getButton(page, "Clone").click();
    await dialog.getByLabel("Folder").fill("mine/scribe");
    await dialog.getByRole("button", { name: "Clone" }).click();
    await expect(page).toHaveURL(/\/w\/admin\/a\//);
    await callApi(page, `PUT ${filesPath}/mine/scribe/AGENTS.md`, "Mine now.");
  });

  test("a published agent is subscribed to, reviewed, quarantined, removed and detached", async ({ page }) => {
    const dialog = page.getByRole("dialog");
    const row = page.getByRole("list", { name: "Subscriptions" }).getByRole("listitem");
    const longTimeout = { timeout: 30_000 }; // updates apply in the background
    await callApi(page, `PUT ${filesPath}/desk/AGENTS.md`, "Answer questions about expenses.");
    await callApi(page, `PUT ${filesPath}/desk/.env`, "SECRET=1");
    await callApi(page, "POST /v1/ws/admin/agents", { path: "desk", slug: "desk", name: "Spec Writer" });
    await callApi(page, "POST /v1/workspaces", { name: "Finance", slug: "finance" });

    await page.goto("/w/admin/listings");
    await getButton(page, "Publish an agent").click();
    await expect(dialog.getByRole("list", { name: "Files" }).getByRole("listitem")).toHaveText([/^AGENTS\.md/]);
    await getButton(page, "Publish").click();
    await expect(dialog.getByRole("alert")).toContainText("An official agent has this title");
    await checkScreen(page, "publish");
    await callApi(page, "PATCH /v1/ws/admin/agents/desk", { name: "Expenses desk" });
    await dialog.getByLabel("Title").fill("Expenses");
    await getButton(page, "Publish").click();
    await getLink(page, "Expenses").click();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Expenses");
    const listingUrl = page.url();

    await callApi(page, "POST /v1/ws/finance/marketplace/subscriptions", { listingId: listingUrl.split("/").at(-1) });
    await callApi(page, `PUT ${filesPath}/desk/agent.json`, '{"tools": ["calculator"]}');
    await page.goto("/w/finance/subscriptions");
    await getButton(page, "Review update").click(longTimeout);
    await expect(dialog.getByRole("list", { name: "New permissions" })).toContainText("calculator");
    await getButton(page, "Acknowledge").click();
    await expect(dialog).toBeHidden();
    await expect(getButton(page, "Review update")).toBeHidden();

    await page.goto(listingUrl);
    await getButton(page, "Quarantine").click();
    await dialog.getByRole("button", { name: "Quarantine" }).click();
    await expect(getButton(page, "Lift quarantine")).toBeVisible();
    await expect(getButton(page, "Install again")).toBeHidden();
    await page.goto("/market/withdrawn");
    await expect(page.getByRole("list", { name: "Listings" })).toContainText("Quarantined");
    await callApi(page, "POST /v1/ws/finance/marketplace/subscriptions", { listingId: "official-trip-planner" });
    await getLink(page, "Installed").click();
    await expect(row).toContainText(["An administrator has paused its updates.", "Following"], longTimeout);
    await checkScreen(page, "subscriptions");
    await row
      .first()
      .getByRole("button", { name: /^Actions/ })
      .click();
    await page.getByRole("menuitem", { name: "Detach" }).click();
    await getButton(page, "Detach").click();
    await expect(row.first()).toContainText("Detached");

    await page.goto("/w/admin/listings");
    await expect(page.getByText("Quarantined")).toBeVisible();
    await checkScreen(page, "published");
    await getButton(page, "Remove").click();
    await dialog.getByRole("button", { name: "Remove" }).click();
    await expect(page.getByText("Nothing is published from Personal")).toBeVisible();
  });
});

test("a viewer gets no setup wizard, can only try a listing, and sees its missing requirements", async ({ page }) => {
  await callApi(page, "POST /v1/workspaces", { slug: "team" });
  await callApi(page, "POST /v1/users", { email: "viewer@example.com", password });
  await callApi(page, "POST /v1/ws/team/members", { email: "viewer@example.com", role: "viewer" });
  await callApi(
    page,
    `PUT ${filesPath}/courier/agent.json`,
    '{"tools": ["teleport"], "description": "Delivers parcels."}',
  );
  await callApi(page, "POST /v1/ws/admin/agents", { path: "courier", slug: "courier" });
  await callApi(page, "POST /v1/ws/admin/listings", { agentSlug: "courier", title: "Courier" });
  await signIn(page, "viewer@example.com");
  await page.goto("/w/team");
  await expect(page.getByRole("list", { name: "Agents" })).toBeVisible();
  await expect(page.getByLabel("Workspace setup")).toBeHidden();
  await getLink(page, "Marketplace").click();
  await page.getByRole("link", { name: /^Courier.*Cannot run on this server/ }).click();
  await expect(page.locator(".hero-card").getByRole("status")).toContainText("teleport");
  await checkScreen(page, "listing-missing-requirements");
  await expect(page.locator(".hero-card").getByRole("button")).toHaveText(["Try"]);

  await page.goto("/w/viewer"); // the viewer's personal workspace
  await getButton(page, "Skip").click();
  await expect(page.getByLabel("Workspace setup")).toBeHidden();
  expect(await callApi(page, "GET /v1/ws/viewer/onboarding")).toMatchObject({ onboarded: true });
});

test("the settings tab saves shell hosts and an OAuth client ID, and preserves other agent.json keys", async ({
  page,
  roost,
}) => {
  const crm = { url: `${roost.url}/mcp`, oauth: { scopes: ["read"] } };
  const config = { tools: ["shell"], mcpServers: { crm }, unknown: 1 };
  roost.writeFile("admin/desk/agent.json", JSON.stringify(config));
  await callApi(page, "POST /v1/ws/admin/agents", { path: "desk", slug: "desk" });
  await page.goto("/w/admin/a/desk/settings");
  await page.getByLabel("Hosts").fill("https://example.com");
  await getButton(page, "Save hosts").click();
  await expect(page.getByRole("alert")).toContainText("https://example.com is not a host");
  await page.getByLabel("Hosts").fill("example.com:443, *.example.org");
  await getButton(page, "Save hosts").click();
  await expect(page.getByText("The hosts are saved.")).toBeVisible();
  await getButton(page, "OAuth client").click();
  await page.getByLabel("Client ID").fill("roost");
  await getButton(page, "Save").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  expect(await (await page.request.get(`${filesPath}/desk/agent.json`)).json()).toEqual({
    ...config,
    shell: { hosts: ["example.com:443", "*.example.org"] },
    mcpServers: { crm: { ...crm, oauth: { scopes: ["read"], clientId: "roost" } } },
  });
});
