import { readFile } from "node:fs/promises";
import { callApi, expect, checkScreen, password, signIn, test } from "./roost";

test.use({ env: { ROOST_MEMORY_MODEL: "openai/observer", ROOST_OBSERVE_AFTER: "10ms" } });

test("a viewer searches, edits, deletes, exports and purges an agent's memories", async ({ page, model }) => {
  const notes = ["Lives in <b>Lisbon</b>.", "Prefers green tea.", "Leads the support team."];
  model.script = (_, request) => ({
    text: request.model === "observer" ? JSON.stringify({ notes: notes.map((text) => ({ text, from: [1] })) }) : "Hi.",
  });
  const getButton = (name: string) => page.getByRole("button", { name, exact: true });
  const rows = page.getByRole("list", { name: "Memories" }).getByRole("listitem");
  await callApi(page, "POST /v1/workspaces", { slug: "team" });
  await callApi(page, "POST /v1/users", { email: "viewer@example.com", password });
  await callApi(page, "POST /v1/ws/team/members", { email: "viewer@example.com", role: "viewer" });

  await page.goto("/w/team/a/root/memory");
  await expect(page.getByText("No memories yet")).toBeVisible();
  await checkScreen(page, "memory-empty");
  await getButton("Add a note").click();
  await page.getByLabel("What to remember").fill("The office closes at six.");
  await getButton("Save").click();
  await expect(rows).toContainText(["Workspace note"]);

  await signIn(page, "viewer@example.com");
  const { sessionId } = await callApi<{ sessionId: string }>(page, "POST /v1/ws/team/agent/sessions/wait", {
    prompt: "About me",
  });
  await expect.poll(() => callApi(page, "GET /v1/ws/team/agents/root/memory")).toHaveProperty("results.length", 4);
  await page.reload();
  await expect(rows).toContainText([...notes].reverse());
  await expect(getButton("Add a note")).toBeHidden();
  await expect(rows.last().getByRole("button")).toHaveCount(0);
  await expect(rows.first().getByRole("link")).toHaveAttribute("href", `/w/team/s/${sessionId}`);
  await checkScreen(page, "memory");

  await page.getByLabel("Search memory").fill("tea");
  await getButton("Search").click();
  await expect(rows).toHaveCount(1);
  await getButton("Edit: Prefers green tea.").click();
  await page.getByLabel("What to remember").fill("Prefers black tea.");
  await getButton("Save").click();
  await getButton("Delete: Prefers black tea.").click();
  await getButton("Delete").click();
  await expect(page.getByText("No memory matches")).toBeVisible();
  await page.getByLabel("Search memory").clear();
  await expect(rows).toHaveCount(3);

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "Export" }).click(),
  ]);
  expect(await readFile(await download.path(), "utf8")).toContain("Leads the support team.");

  await getButton("Delete my data").click();
  await checkScreen(page, "memory-delete");
  await getButton("Delete chats and memories").click();
  await expect(rows).toHaveText([/The office closes at six/]);
});
