import { callApi, checkScreen, expect, test } from "./roost";

test("an unknown key is a warning with a suggestion, and a new skill joins Claude Code's", async ({ page, roost }) => {
  roost.writeFile("admin/code/CLAUDE.md", "You review code.");
  roost.writeFile("admin/code/.claude/skills/review/SKILL.md", "---\nname: review\ndescription: Reviews.\n---\n");
  roost.writeFile("admin/code/agent.json", '{\n  "$schema": "schema.json",\n  "modle": "a"\n}\n');
  await callApi(page, "POST /v1/ws/admin/agents", { path: "code", slug: "code", name: "Code" });

  await page.goto("/w/admin/a/code/files");
  const diagnostics = page.getByRole("list", { name: "Problems" }).getByRole("listitem");
  await expect(diagnostics).toHaveText([/^Warning.*unknown key "modle" has no effect; did you mean "model"\?$/]);
  await diagnostics.getByRole("link", { name: "agent.json:3" }).click();
  await expect(page.getByText('"$schema"')).toBeVisible();
  await checkScreen(page, "unknown-key");

  await page.goto("/w/admin/a/code/skills");
  await page.getByRole("button", { name: "Add a skill" }).click();
  await page.getByRole("textbox", { name: "Name" }).fill("refunds");
  await page.getByRole("textbox", { name: "When to use it" }).fill("For refunds.");
  await page.getByRole("button", { name: "Add", exact: true }).click();
  await expect(page).toHaveURL(/\.claude/);
  await page.goto("/w/admin/a/code/skills");
  await expect(page.getByRole("list", { name: "Skills" }).getByRole("link")).toHaveText(["refunds", "review"]);
});
