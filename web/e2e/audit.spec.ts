import { adminEmail, callApi, expect, checkScreen, password, signIn, test } from "./roost";

test("an administrator reads the server's audit log, and an owner the workspace's", async ({ page }) => {
  await callApi(page, "POST /v1/users", { email: "bo@example.com", password });
  for (let i = 0; i < 2; i++)
    await page.request.post("/api/v1/login", { data: { username: adminEmail, password: "no" } });
  await signIn(page, "bo@example.com");
  await callApi(page, "POST /v1/workspaces", { slug: "team" });
  await callApi(page, "POST /v1/ws/team/keys", { name: "<b>ci</b>", scopes: ["agents"] });
  const entries = page.getByRole("list", { name: "Audit log" }).getByRole("listitem");

  await page.goto("/w/team");
  await page.getByRole("link", { name: "Audit log" }).click();
  await expect(entries).toHaveText([/bo@example.com created the key <b>ci<\/b>/, /created the workspace team/]);

  await signIn(page, adminEmail);
  await page.goto("/");
  await page.getByRole("button", { name: /^Account:/ }).click();
  await page.getByRole("menuitem", { name: "Audit log" }).click();
  await expect(entries).toHaveCount(8);
  await checkScreen(page, "audit");
  await page.getByLabel("Action").selectOption("sign_in.failed");
  await page.reload();
  await expect(entries).toHaveText([/Someone failed to sign in as admin@example.com 2 times.*127\.0\.0\.1/]);
  await page.getByLabel("Actor").fill("bo@example.com");
  await page.keyboard.press("Enter");
  await expect(page.getByText("No entries")).toBeVisible();
});
