import { adminEmail, callApi, expect, password, signIn, test } from "./roost";

test.use({ expectedErrors: /status of 409/ });

test("an editor takes over a replica's app whose installer has left", async ({ page, roost }) => {
  const ada = "ada@example.com";
  const takeOver = { name: "Take over", exact: true };
  const frame = page.frameLocator("iframe");
  const site = { path: "desk/site", slug: "site", command: "python3 -m http.server $PORT", apiScopes: [] };
  roost.writeFile("admin/desk/site/index.html", "<html lang=en><title>Desk</title><h1>Open again</h1>");
  await callApi(page, "POST /v1/ws/admin/agents", { path: "desk", slug: "desk", apps: [site] });
  const { listing } = await callApi<{ listing: { _id: string } }>(page, "POST /v1/ws/admin/listings", {
    agentSlug: "desk",
  });
  await callApi(page, "POST /v1/workspaces", { slug: "team" });
  const { user } = await callApi<{ user: { id: number } }>(page, "POST /v1/users", { email: ada, password });
  await callApi(page, "POST /v1/ws/team/members", { email: ada, role: "editor" });
  await signIn(page, ada);
  await callApi(page, "POST /v1/ws/team/marketplace/subscriptions", { listingId: listing._id });
  await signIn(page, adminEmail);
  await callApi(page, `POST /v1/users/${user.id}/deactivate`);

  await page.goto("/w/team/apps/site");
  await expect(frame.getByRole("paragraph")).toContainText(/take.* over/i, { timeout: 30_000 });
  await page.getByRole("button", takeOver).click();
  await page.getByRole("dialog").getByRole("button", takeOver).click();
  await expect(frame.getByRole("heading")).toHaveText("Open again", { timeout: 30_000 });
  await expect(page.getByRole("button", takeOver)).toHaveCount(0);
});
