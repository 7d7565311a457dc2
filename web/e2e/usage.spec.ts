import { readFileSync } from "node:fs";
import { getComposer, sendMessage, startSession } from "./chat-helpers";
import { callApi, expect, checkScreen, password, signIn, test } from "./roost";

test.use({ expectedErrors: /status of 429/ });

test("an administrator prices a model and sets a budget limit, which then blocks a chat", async ({ page, model }) => {
  model.script = () => ({ text: "Done.", usage: { prompt_tokens: 90_000, completion_tokens: 10_000 } });
  const session = await startSession(page, "One");
  await page.goto("/");
  await page.getByRole("button", { name: /^Account:/ }).click();
  await page.getByRole("menuitem", { name: "Usage" }).click();
  const cost = page.getByRole("region", { name: "Cost" });
  await expect(cost).toContainText("Unpriced");

  await page.getByRole("link", { name: "Set prices" }).click();
  await page.getByRole("button", { name: "Set price: openai/scripted" }).click();
  await page.getByLabel("Input", { exact: true }).fill("10");
  await page.getByLabel("Cached input").fill("1");
  await page.getByLabel("Output").fill("60");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("list", { name: "Prices" })).toContainText("$10.00 input");
  await page.getByRole("button", { name: "Set budget limit: Each user" }).click();
  await page.getByLabel("Dollars a month").fill("1");
  await page.getByRole("button", { name: "Save" }).click();
  await expect(page.getByRole("list", { name: "Budget limits" })).toContainText("$1.00 a month");
  await checkScreen(page, "budgets");

  await startSession(page, "Two");
  await page.getByRole("link", { name: "Yours" }).click();
  await expect(cost).toContainText("$1.50 + unpriced");
  await expect(cost).toContainText("Budget limit of $1.00 reached");
  await expect(page.getByRole("img", { name: /^Tokens by day/ })).toBeVisible();
  await page.getByLabel("Break down by").selectOption("Model");
  await expect(page.getByRole("row", { name: /openai\/scripted/ })).toContainText("200,000");
  await checkScreen(page, "usage");
  await page.getByRole("button", { name: "Show cost" }).click();
  await expect(page.getByRole("img", { name: /^Cost by day. The maximum was \$1.50/ })).toBeVisible();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "CSV" }).click(),
  ]);
  expect(readFileSync(await download.path(), "utf8")).toMatch(/admin@example.com,.*,1\.500000000/);
  await page.getByRole("button", { name: "Previous month" }).click();
  await page.reload();
  await expect(page.getByText("No usage this month")).toBeVisible();

  await page.goto(`/w/admin/s/${session}`);
  await sendMessage(page, "Three");
  await expect(page.getByRole("alert")).toContainText(/monthly.*\$1\b/i);
  await expect(getComposer(page)).toHaveValue("Three");

  await callApi(page, "POST /v1/users", { email: "ada@example.com", password });
  await signIn(page, "ada@example.com");
  await page.goto("/usage");
  await expect(page.getByText("No usage this month")).toBeVisible();
  await expect(page.getByRole("navigation", { name: "Usage" }).getByRole("link")).toHaveCount(3);
});
