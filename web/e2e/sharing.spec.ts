import type { Page } from "@playwright/test";
import { adminEmail, callApi, expect, checkScreen, password, signIn, test } from "./roost";

const ada = "ada@example.com";
const crm = { mcpServers: { crm: { url: "https://crm.example.com/mcp" } } }; // no chat runs, so nothing calls it

/** Signs in as email and opens url. It unloads the app first, so that no request is sent as the wrong user. */
async function switchUser(page: Page, email: string, url: string) {
  await page.goto("about:blank");
  await signIn(page, email);
  await page.goto(url);
}

test("an agent is shared, accepted, updated, revoked and adopted", async ({ page, roost }) => {
  test.slow(); // it checks five screens
  const dialog = page.getByRole("dialog");
  const banner = page.getByRole("region", { name: "Replica" });
  roost.writeFile("admin/desk/AGENTS.md", "You run the front desk.\n");
  roost.writeFile("admin/desk/agent.json", JSON.stringify({ description: "Greets visitors.", ...crm }));
  roost.writeFile("admin/desk/.agents/local/private.md", "Stays here.");
  await callApi(page, "POST /v1/ws/admin/agents", { path: "desk", slug: "desk", name: "Desk" });
  await callApi(page, "PUT /v1/ws/admin/agents/desk/mcp-servers/crm/key", { key: "the owner's" });
  await callApi(page, "POST /v1/users", { email: ada, password });

  await page.goto("/w/admin/a/desk");
  await page.getByRole("button", { name: "Share" }).click();
  await expect(dialog.getByRole("list", { name: "Files" })).toHaveText(/^AGENTS\.md.*agent\.json[^/]*$/);
  await expect(dialog).toContainText("Call the MCP server crm");
  await dialog.getByLabel("Email").fill(ada);
  await dialog.getByRole("button", { name: "Share", exact: true }).click();
  await expect(dialog.getByRole("list", { name: "Shares" })).toContainText("Waiting");
  await checkScreen(page, "share");

  await switchUser(page, ada, "/");
  await page.getByRole("link", { name: "Sharing 1 new" }).click();
  await expect(page.getByRole("list", { name: "Requests" })).toContainText(adminEmail);
  await checkScreen(page, "requests");
  await page.getByRole("button", { name: "Review and accept" }).click();
  await expect(dialog).toContainText("needs a key of their own for crm");
  await checkScreen(page, "accept");
  await dialog.getByRole("button", { name: "Accept" }).click();

  await expect(banner).toContainText(`Shared by ${adminEmail}`);
  await banner.getByRole("button", { name: "Add your key" }).click();
  await dialog.getByLabel("Key").fill("her own");
  await dialog.getByRole("button", { name: "Save" }).click();
  await expect(dialog).toBeHidden();
  await expect(banner).not.toContainText("needs a key");
  await page.goto("/w/ada/a/desk/files?file=AGENTS.md");
  await expect(page.getByText("Read only", { exact: true })).toBeVisible();
  await expect(page.getByRole("button", { name: /^(New file|Save|Share)$/ })).toHaveCount(0);

  await switchUser(page, adminEmail, "/w/admin/a/desk/knowledge");
  await page.getByRole("button", { name: "Add documents" }).click();
  await expect(dialog).toContainText(`can be seen by ${ada}`);
  const update = { ...crm, tools: ["calculator"], onboarding: { kind: "chat" } };
  await callApi(page, "PUT /v1/ws/admin/files/desk/agent.json", JSON.stringify(update, null, 2));

  await switchUser(page, ada, "about:blank");
  const getResolvedAgent = async () => JSON.stringify(await callApi(page, "GET /v1/ws/ada/agents/desk/resolved"));
  await expect.poll(getResolvedAgent, { timeout: 30_000 }).toContain('"kind":"chat"');
  await page.goto("/w/ada/a/desk");
  await expect(page.getByText("Desk is not set up yet")).toBeVisible();
  await expect(banner).toContainText("1 new permission");
  await checkScreen(page, "banner");
  await banner.getByRole("button", { name: "Review update" }).click();
  await expect(dialog.getByRole("list", { name: "New permissions" })).toContainText("Use the tool calculator");
  await expect(dialog.locator("ins")).toContainText("onboarding");
  await checkScreen(page, "review");
  await dialog.getByRole("button", { name: "Acknowledge" }).click();
  await expect(dialog).toBeHidden();
  await expect(banner).not.toContainText("Review update");

  await switchUser(page, adminEmail, "/w/admin/sharing");
  await page.getByRole("button", { name: `Revoke desk for ${ada}` }).click();
  await dialog.getByRole("button", { name: "Revoke" }).click();
  await expect(page.getByText("Nothing yet.")).toBeVisible();

  await switchUser(page, ada, "/w/ada/a/desk/files");
  await expect(banner).toContainText("was revoked");
  await banner.getByRole("button", { name: "Adopt" }).click();
  await dialog.getByRole("button", { name: "Adopt" }).click();
  await expect(page.getByRole("button", { name: "New file" })).toBeVisible();
  await expect(banner).toBeHidden();
});

test("plain directories are shared from the drive, declined and left", async ({ page, roost }) => {
  const dialog = page.getByRole("dialog");
  roost.writeFile("admin/papers/a.txt", "A paper.");
  roost.writeFile("admin/spam/b.txt", "Unwanted.");
  await callApi(page, "POST /v1/users", { email: ada, password });
  await callApi(page, "POST /v1/ws/admin/shares", { path: "spam", toEmail: ada });
  await page.goto("/w/admin/drive");
  await page.getByRole("button", { name: "Actions for papers" }).click();
  await page.getByRole("menuitem", { name: "Share" }).click();
  await dialog.getByLabel("Email").fill(ada);
  await page.keyboard.press("Enter");
  await expect(dialog).toContainText("Waiting");

  await switchUser(page, ada, "/w/ada/sharing");
  const requests = page.getByRole("list", { name: "Requests" }).getByRole("listitem");
  await requests.filter({ hasText: "spam" }).getByRole("button", { name: "Decline" }).click();
  await expect(requests).toHaveCount(1);
  await requests.getByRole("button", { name: "Review and accept" }).click();
  await expect(dialog).toContainText("a.txt");
  await dialog.getByLabel("Path").fill("papers");
  await dialog.getByRole("button", { name: "Accept" }).click();
  await page.getByRole("button", { name: "Actions for papers" }).click();
  await expect(page.getByRole("menuitem")).toHaveText(["Download as zip", "Rename or move"]);

  await page.goto("/w/ada/sharing");
  await page.getByRole("button", { name: "Actions for the replica papers" }).click();
  await page.getByRole("menuitem", { name: "Leave" }).click();
  await dialog.getByRole("button", { name: "Leave" }).click();
  await expect(page.getByText("None yet.")).toBeVisible();
});

test("the share preview lists the excluded files", async ({ page, roost }) => {
  for (const name of ["AGENTS.md", ".env.example", "prod.env", ".aws/credentials", "policy.md~", "node_modules/x.js"]) {
    roost.writeFile(`admin/desk/${name}`, "text\n");
  }
  await callApi(page, "POST /v1/ws/admin/agents", { path: "desk", slug: "desk", name: "Desk" });

  await page.goto("/w/admin/a/desk");
  await page.getByRole("button", { name: "Share" }).click();
  const dialog = page.getByRole("dialog");
  await expect(dialog.getByRole("list", { name: "Files" }).getByRole("listitem")).toHaveText([
    /^\.env\.example/,
    /^AGENTS\.md/,
  ]);
  await expect(dialog.getByRole("list", { name: "Excluded" }).getByRole("listitem")).toHaveText([
    /^\.aws.*credentials$/,
    /^node_modules.*dependencies$/,
    /^policy\.md~.*Backup file$/,
    /^prod\.env.*credentials$/,
  ]);
  await checkScreen(page, "share-excluded");
});

test("a replaced directory's share and listing are resumed, and subscribers are revoked", async ({ page, roost }) => {
  test.slow(); // it checks five screens
  const dialog = page.getByRole("dialog").last();
  const getButton = (name: string) => page.getByRole("button", { name, exact: true });
  roost.writeFile("admin/desk/AGENTS.md", "You run the front desk.\n");
  await callApi(page, "POST /v1/ws/admin/agents", { path: "desk", slug: "desk", name: "Desk" });
  await callApi(page, "POST /v1/ws/admin/shares", { path: "desk", toEmail: ada });
  const { listing } = await callApi<{ listing: { _id: string } }>(page, "POST /v1/ws/admin/listings", {
    agentSlug: "desk",
  });
  for (const slug of ["sales", "support"]) {
    await callApi(page, "POST /v1/workspaces", { slug, name: slug });
    await callApi(page, `POST /v1/ws/${slug}/marketplace/subscriptions`, { listingId: listing._id });
  }
  roost.removePath("admin/desk");
  roost.writeFile("admin/desk/salaries.csv", "name,salary\n");

  await page.goto("/w/sales/a/desk");
  await expect(page.getByRole("region", { name: "Replica" })).toContainText("removed or replaced", { timeout: 15_000 });
  await page.goto("/w/admin/sharing");
  const shares = page.getByRole("list", { name: "Shares" });
  await expect(shares).toContainText("Suspended");
  await checkScreen(page, "share-suspended");
  await getButton(`Resume desk for ${ada}`).click();
  await expect(dialog.getByRole("list", { name: "Files" })).toContainText("salaries.csv");
  await checkScreen(page, "share-resume");
  await dialog.getByRole("button", { name: "Resume" }).click();
  await expect(shares).toContainText("Waiting");

  await page.goto("/w/admin/listings");
  const published = page.getByRole("list", { name: "Published listings" });
  await expect(published).toContainText("Suspended");
  await checkScreen(page, "listing-suspended");
  await getButton("Resume Desk").click();
  await expect(dialog.getByRole("list", { name: "Files" })).toContainText("salaries.csv");
  await dialog.getByRole("button", { name: "Resume" }).click();
  await expect(published.getByRole("link", { name: "Desk" })).toBeVisible();

  await getButton("Remove").click();
  await dialog.getByRole("button", { name: "Remove" }).click();
  const removed = page.getByRole("list", { name: "Removed listings" });
  await expect(removed).toContainText("Desk");
  await checkScreen(page, "listing-removed");
  await removed.getByRole("button", { name: "Subscribers" }).click();
  const subscribers = page.getByRole("list", { name: "Subscribers" }).getByRole("listitem");
  await expect(subscribers).toHaveCount(2);
  await checkScreen(page, "subscribers");
  await getButton("Revoke sales").click();
  await getButton("Revoke").click();
  await expect(subscribers).toHaveText([/^support/]);
  await getButton("Revoke all").click();
  await getButton("Revoke").click();
  await expect(page.getByRole("heading", { name: "Removed, with subscribers", includeHidden: true })).toHaveCount(0);
  await page.goto("/w/support/a/desk");
  await expect(page.getByRole("region", { name: "Replica" })).toContainText("was revoked");
});
