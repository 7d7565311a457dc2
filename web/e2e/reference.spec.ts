import { expect, checkScreen, test } from "./roost";

test("the API reference is linked from the app, searchable, and open to anyone", async ({ page }) => {
  await page.goto("/w/admin/keys");
  await page.getByRole("link", { name: "API reference" }).click();
  const doc = (await (await page.request.get("/openapi.json")).json()) as { paths: Record<string, object> };
  const rows = page.locator(".api-routes > details");
  await expect(rows).toHaveCount(Object.values(doc.paths).flatMap(Object.keys).length);

  // Every schema of the real document must render: the fixture fails on any page error.
  await rows.evaluateAll((elements) => elements.forEach((row) => row.setAttribute("open", "")));
  await expect(page.locator(".api-routes > details > div")).toHaveCount(await rows.count());

  await page.context().clearCookies();
  await page.goto("/reference?q=registerAgent+post#registerAgent");
  const registerRoute = page.locator("#registerAgent");
  await expect(registerRoute).toContainText("Needs the role editor. An API key needs the scope agents.");
  await registerRoute.getByText("Fields of apps").first().click();
  await expect(registerRoute.getByText("installCommand")).toBeVisible();
  await checkScreen(page, "reference");

  const search = page.getByRole("searchbox");
  await search.fill("post /api/v1/login");
  await search.press("Enter");
  await expect(rows).toHaveCount(1);
  await rows.locator("summary").press("Enter");
  await expect(rows).toContainText("Needs no credential.");
  await search.fill("no such thing at all");
  await search.press("Enter");
  await expect(page.getByText("No route matches")).toBeVisible();
});
