import type { Page } from "@playwright/test";
import { adminEmail, callApi, expect, checkScreen, test } from "./roost";

const workspace = "/v1/ws/admin";
const getButton = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const getEditor = (page: Page) => page.getByRole("textbox", { name: /^Text of/ });
const getApp = (slug: string) => ({ path: `sales/${slug}`, slug, command: `serve ${slug}`, apiScopes: [] });
const registerSales = (page: Page, fields = {}) =>
  callApi(page, `POST ${workspace}/agents`, { path: "sales", slug: "sales", ...fields });

test.use({ expectedErrors: /status of (404|409|412)/ });

test("Add app and Register a folder never overwrite, and registering again restores an agent", async ({ page }) => {
  await registerSales(page, { name: "Sales desk", apps: [getApp("app")] });
  await page.goto("/w/admin/a/sales/apps");
  await expect(page.getByRole("list", { name: "This agent’s apps" })).toBeVisible();
  await getButton(page, "Add app").click();
  await expect(page.getByLabel("Folder")).toHaveValue("sales/app-2");
  await registerSales(page, { apps: [getApp("app-2")] }); // the open form is now stale
  await page.getByLabel("Slug").fill("orders");
  await page.getByLabel("Command", { exact: true }).fill("serve orders");
  await getButton(page, "Add").click();
  await expect(page.getByRole("alert")).toContainText('"app-2"');

  await page.goto("/w/admin");
  await getButton(page, "Register a folder").click();
  await page.getByLabel("Folder", { exact: true }).fill("sales");
  await page.getByLabel("Name").fill("Renamed");
  await getButton(page, "Register").click();
  await expect(page.getByRole("alert")).toContainText("already registered");

  await callApi(page, `DELETE ${workspace}/agents/sales`);
  await page.getByLabel("Name").clear();
  await getButton(page, "Register").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Sales desk");
  expect(await callApi(page, `GET ${workspace}/apps`)).toMatchObject({
    items: [{ command: "serve app" }, { command: "serve app-2" }],
  });
});

test("Add budget limit and Add price keep the default limits and never overwrite", async ({ page }) => {
  await callApi(page, "PUT /v1/admin/caps", { kind: "person", name: "", cost: 5 });
  await page.goto("/usage");
  await page.getByRole("link", { name: "Budgets" }).click();
  await getButton(page, "Add budget limit").click();
  await expect(page.getByLabel("Dollars a month")).toHaveValue("5");
  await callApi(page, "PUT /v1/admin/caps", { kind: "person", name: adminEmail, cost: 20 });
  await page.getByLabel("Email").fill(adminEmail);
  await page.getByLabel("Tokens a month").fill("1000");
  await getButton(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("already has a");
  await getButton(page, "Cancel").click();
  await expect(page.getByRole("list", { name: "Budget limits" })).toContainText("$20.00 a month");

  await getButton(page, "Add price").click();
  await callApi(page, "PUT /v1/admin/prices", { model: "openai/scripted", input: 3, cached: 1, output: 9 });
  await page.getByLabel("Model", { exact: true }).fill("openai/scripted");
  for (const label of ["Input", "Cached input", "Output"]) await page.getByLabel(label, { exact: true }).fill("0");
  await getButton(page, "Save").click();
  await expect(page.getByRole("alert")).toContainText("already has a price");
});

test("the delete dialog lists agents, onboarding answers, shares and listings", async ({ page, roost }) => {
  roost.writeFile("admin/sales/AGENTS.md", "Be brief.");
  roost.writeFile("admin/sales/.agents/local/memories/answers.md", "We sell in euros.");
  await registerSales(page, { name: "Sales desk" });
  await callApi(page, `POST ${workspace}/listings`, { agentSlug: "sales" });
  await page.goto("/w/admin/drive");
  await getButton(page, "Actions for sales").click();
  await page.getByRole("menuitem", { name: "Delete" }).click();
  const effects = page.getByRole("list", { name: "Also affected" }).getByRole("listitem");
  await expect(effects).toHaveText([/agent Sales desk/, /onboarding answers.*sales\/\.agents\/local/, /listing/]);

  await callApi(page, `POST ${workspace}/shares`, { path: "sales", toEmail: "ada@example.com" });
  await getButton(page, "Delete").click();
  await expect(page.getByRole("alert")).toContainText("Nothing was deleted");
  await expect(effects.filter({ hasText: "ada@example.com" })).toBeVisible();
  await checkScreen(page, "delete-directory");
  await getButton(page, "Delete").click();
  await expect(page.getByRole("dialog")).toBeHidden();
  expect((await page.request.get(`${workspace}/files/sales`)).status()).toBe(404);
});

test("unsaved text survives a concurrent move or delete", async ({ page, roost }) => {
  test.slow(); // it waits for polls
  roost.writeFile("admin/sales/AGENTS.md", "Be brief.");
  roost.writeFile("admin/backup/AGENTS.md", "Be brief.");
  await registerSales(page);
  await page.goto("/w/admin/a/sales/files?file=AGENTS.md");
  await getEditor(page).press("Control+End");
  await page.keyboard.type(" Quote in euros.");
  await callApi(page, `POST ${workspace}/file-actions`, { action: "move", from: "sales", to: "revenue" });
  await expect(page.getByRole("heading", { level: 2, name: "revenue" })).toBeVisible({ timeout: 15_000 });
  await expect(getEditor(page)).toHaveText("Be brief. Quote in euros.");
  await expect(page.getByText("Unsaved", { exact: true })).toBeVisible();

  await callApi(page, `DELETE ${workspace}/files/revenue`);
  await page.getByRole("link", { name: "revenue/AGENTS.md" }).click({ timeout: 15_000 });
  await expect(getEditor(page)).toHaveText("Be brief. Quote in euros.");
  await checkScreen(page, "orphaned-edit");
  await getButton(page, "Choose its new path").click();
  await page.getByLabel("Path", { exact: true }).fill("backup/AGENTS.md");
  await getButton(page, "Open").click();
  await getButton(page, "Save").click();
  await expect(page.getByText("Saved", { exact: true })).toBeVisible();
  expect(await callApi(page, `GET ${workspace}/files/backup/AGENTS.md`)).toBe("Be brief. Quote in euros.");
});
