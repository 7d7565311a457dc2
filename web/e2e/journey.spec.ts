import { createPdf } from "./pdf";
import { adminEmail, expect, password, test } from "./roost";

test.describe("a new user", () => {
  test.use({ firstRun: true });

  test("goes from the console link to a cited answer and a saved agent, with no model", async ({ page, roost }) => {
    const main = page.getByRole("main");
    await page.goto(/http\S+\/setup#\w+/.exec(roost.startupOutput)![0]);
    await page.getByRole("textbox", { name: "Email" }).fill(adminEmail);
    await page.getByRole("textbox", { name: "Password" }).fill(password);
    await page.getByRole("button", { name: "Create account" }).click();
    await page.getByRole("link", { name: "Skip for now" }).click();

    await page.getByLabel("choose files").setInputFiles(createPdf("kettle.pdf", "Welcome.", "Descale it monthly."));
    await main.getByRole("button", { name: "Create", exact: true }).click();
    const composer = page.getByRole("region", { name: "Preview" }).getByRole("textbox");
    await composer.fill("How often do I descale?");
    await composer.press("Enter");
    await expect(main.getByRole("blockquote")).toHaveText("Descale it monthly.");
    await main.getByRole("button", { name: "kettle.pdf p. 2" }).click();
    await expect(page.getByRole("dialog")).toContainText("Page 2 of 2");
    await page.keyboard.press("Escape");

    await main.getByRole("button", { name: "Save", exact: true }).click();
    await expect(page).toHaveURL(/\/w\/admin\/s\//);
    await main.getByRole("button", { name: "kettle.pdf p. 2" }).click();
    await expect(page.getByRole("dialog").locator("canvas")).toHaveText("Descale it monthly.");
    await page.keyboard.press("Escape");
    await page.getByRole("link", { name: "Agents", exact: true }).click();
    await expect(main.getByRole("link", { name: /kettle/i })).toBeVisible();
  });
});

test("the first screen loads under 200 KB of compressed script", async ({ page }) => {
  await page.goto("/");
  await expect(page.getByRole("main").getByRole("link", { name: /Roost/ })).toBeVisible();
  const bytes = await page.evaluate(() =>
    (performance.getEntriesByType("resource") as PerformanceResourceTiming[])
      .filter((entry) => entry.name.endsWith(".js"))
      .reduce((sum, entry) => sum + entry.encodedBodySize, 0),
  );
  console.log(`first screen: ${bytes} bytes of script`);
  expect(bytes).toBeGreaterThan(0);
  expect(bytes).toBeLessThan(200_000);
});
