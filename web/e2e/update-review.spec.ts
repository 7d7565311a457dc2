import { callApi, expect, checkScreen, test } from "./roost";

test("an update's model, approvals and changed code stay disabled until they are acknowledged", async ({
  page,
  roost,
}) => {
  test.slow(); // it checks two screens
  const dialog = page.getByRole("dialog");
  const banner = page.getByRole("region", { name: "Replica" });
  const crm = { url: "https://crm.example.com/mcp" }; // no chat runs, so nothing calls it
  const config = { model: "openai/first", tools: ["shell"], shell: { hosts: ["example.com"] }, mcpServers: { crm } };
  roost.writeFile("admin/desk/agent.json", JSON.stringify(config, null, 2));
  roost.writeFile("admin/desk/site/index.html", "<p>First</p>\n");
  const apps = [{ path: "desk/site", slug: "site", command: "python3 -m http.server $PORT", apiScopes: [] }];
  await callApi(page, "POST /v1/ws/admin/agents", { path: "desk", slug: "desk", name: "Desk", apps });
  const { listing } = await callApi<{ listing: { _id: string } }>(page, "POST /v1/ws/admin/listings", {
    agentSlug: "desk",
  });
  await callApi(page, "POST /v1/workspaces", { slug: "team" });
  await callApi(page, "POST /v1/ws/team/marketplace/subscriptions", { listingId: listing._id, path: "desk" });

  const update = {
    ...config,
    description: "Updated.",
    model: "google/second",
    webFetch: { hosts: ["news.example.com"] },
    mcpServers: { crm: { ...crm, approvedTools: ["add_note"] } },
  };
  await callApi(page, "PUT /v1/ws/admin/files/desk/site/index.html", "<p>Second</p>\n");
  await callApi(page, "PUT /v1/ws/admin/files/desk/agent.json", JSON.stringify(update, null, 2));
  const getResolved = async () => JSON.stringify(await callApi(page, "GET /v1/ws/team/agents/desk/resolved"));
  await expect.poll(getResolved, { timeout: 30_000 }).toContain("Updated.");
  expect(await getResolved()).toContain("openai/first");

  await page.goto("/w/team/apps/site");
  await expect(page.frameLocator("iframe").getByText("Second")).toBeVisible({ timeout: 30_000 });
  await expect(page.getByRole("link", { name: "Open in a new tab" })).toBeHidden();
  await page.getByRole("link", { name: "Manage" }).click();
  await expect(banner).toContainText("5 new permissions");
  await expect(page.getByText("the app has no network access")).toBeVisible();
  await checkScreen(page, "offline-app");
  await banner.getByRole("button", { name: "Review update" }).click();
  await expect(dialog.getByRole("list", { name: "New permissions" }).getByRole("listitem")).toContainText([
    "Send chats and documents to the model google/second",
    "Fetch pages from news.example.com without approval",
    "Call a tool of crm without approval add_note",
    "Give changed code network access from its shell",
    "Give the changed code of the app site network access",
  ]);
  await expect(dialog.locator("ins").last()).toContainText("Second");
  await checkScreen(page, "permissions");
  await dialog.getByRole("button", { name: "Acknowledge" }).click();

  await expect(banner).not.toContainText("new permission");
  await expect(page.getByText("the app has no network access")).toBeHidden();
  expect(await getResolved()).toContain("google/second");
});
