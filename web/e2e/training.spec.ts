import { callApi, expect, checkScreen, password, signIn, test } from "./roost";

test("an agent is trained, retrained, and its memories are deleted", async ({ page, roost, model }) => {
  test.slow(); // it checks four screens
  const getButton = (name: string) => page.getByRole("button", { name, exact: true });
  const rows = page.getByRole("list", { name: "Curated memories" }).getByRole("listitem");
  const tabs = page.getByRole("navigation", { name: "Agent" });
  let release = () => {};
  const pauseUntil = new Promise<void>((resolve) => (release = resolve));
  model.script = (_, { messages }) => ({ text: `Noted: ${messages.at(-1)?.content}`, pauseUntil });
  await callApi(page, "POST /v1/workspaces", { slug: "team" });
  await callApi(page, "POST /v1/ws/team/agents", { path: "desk", slug: "desk" });
  roost.writeFile("team/prices.md", "Tea costs 3.");
  await page.goto("/w/team/a/desk/training");
  await expect(page.getByText("Not trained yet")).toBeVisible();
  await checkScreen(page, "training-empty");

  roost.writeFile("team/desk/.agents/memories/tone.md", "Be brief.");
  await getButton("Add sources").click();
  await page.getByLabel("Title").fill("Shop facts");
  await page
    .getByLabel("Files", { exact: true })
    .setInputFiles({ name: "hours.txt", mimeType: "text/plain", buffer: Buffer.from("Closed on Mondays.") });
  await page.getByLabel("Paths in the drive").fill("prices.md\n");
  await checkScreen(page, "training-add");
  await getButton("Train").click();
  await expect(page.getByRole("progressbar", { name: "Progress of Shop facts" })).toBeVisible();
  await callApi(page, "POST /v1/ws/team/agents/desk/train", { title: "Private page", urls: [`${model.url}/models`] });
  await expect(page.getByRole("alert")).toContainText("Could not fetch");
  await checkScreen(page, "training-running");
  release();
  await expect(rows.filter({ hasText: "Shop facts" })).toContainText("Trained just now");

  roost.writeFile("team/prices.md", "Tea costs 4.");
  await getButton("Retrain Shop facts").click();
  await getButton("Retrain").click();
  await expect.poll(() => model.requests.length).toBe(4);
  await expect(rows.filter({ hasText: "Shop facts" })).toContainText("Trained just now");
  await checkScreen(page, "training-done");
  await page.getByRole("link", { name: "Edit Shop facts" }).click();
  await expect(page.getByRole("textbox", { name: /^Text of/ })).toContainText("Tea costs 4.");
  await page.goBack();
  for (const name of ["Shop facts", "tone.md"]) {
    await getButton(`Delete ${name}`).click();
    await getButton("Delete").click();
    await expect(page.getByRole("dialog")).toBeHidden();
  }
  await expect(rows).toHaveCount(1);

  await callApi(page, "POST /v1/users", { email: "viewer@example.com", password });
  await callApi(page, "POST /v1/ws/team/members", { email: "viewer@example.com", role: "viewer" });
  await signIn(page, "viewer@example.com");
  await page.reload();
  await expect(rows).toHaveCount(1);
  await expect(page.getByRole("button", { name: /^(Add sources|Retrain|Delete)/ })).toHaveCount(0);

  roost.writeFile("team/desk/agent.json", '{"trainable": false}');
  await page.reload();
  await expect(page).toHaveURL("/w/team/a/desk");
  await expect(tabs).toContainText("Skills");
  await expect(tabs).not.toContainText("Training");
});
