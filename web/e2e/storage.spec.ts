import { callApi, expect, checkScreen, password, signIn, test } from "./roost";

test.use({ env: { ROOST_MAX_WORKSPACE_BYTES: "100000" } });

test("an owner sees a full workspace and prunes its history", async ({ page }) => {
  const workspace = "/v1/ws/team";
  await callApi(page, "POST /v1/workspaces", { slug: "team", name: "Team" });
  await callApi(page, `POST ${workspace}/agents`, { path: "desk", slug: "desk" });
  for (const letter of ["a", "b", "c"]) {
    await callApi(page, `PUT ${workspace}/files/desk/notes.txt`, letter.repeat(30_000));
    await callApi(page, `GET ${workspace}/agents/desk/revisions`);
  }
  await page.goto("/w/team/usage");
  await page.getByRole("link", { name: "Storage" }).click();
  await expect(page.getByText(/12\d KB of 100 KB used/)).toBeVisible();
  await expect(page.getByText("The storage quota is reached")).toBeVisible();
  await expect(page.getByRole("region", { name: "Drive" })).toContainText("30 KB");
  await checkScreen(page, "storage");

  await page.getByRole("button", { name: "Prune history" }).click();
  await page.getByRole("button", { name: "Prune", exact: true }).click();
  await expect(page.getByText("Pruned 0 revisions and freed 0 B.")).toBeVisible();

  await page.getByRole("button", { name: "Prune history" }).click();
  await page.getByLabel("History of", { exact: true }).selectOption("desk");
  await page.getByLabel("Days of history to keep").fill("0");
  await checkScreen(page, "prune");
  await page.getByRole("button", { name: "Prune", exact: true }).click();
  await expect(page.getByText(/Pruned \d revisions and freed 6\d KB/)).toBeVisible();
  await expect(page.getByText("60 KB of 100 KB used")).toBeVisible();
  await expect(page.getByText("The storage quota is reached")).toBeHidden();
  await callApi(page, `PUT ${workspace}/files/new.txt`, "accepted");

  await callApi(page, "POST /v1/users", { email: "ada@example.com", password });
  await callApi(page, `POST ${workspace}/members`, { email: "ada@example.com", role: "editor" });
  await signIn(page, "ada@example.com");
  await page.goto("/w/team");
  await page.getByRole("button", { name: /^Account:/ }).click();
  await page.getByRole("menuitem", { name: "Usage" }).click();
  await expect(page.getByRole("navigation", { name: "Usage" }).getByRole("link")).toHaveText(["Yours"]);
});
