import { readFile } from "node:fs/promises";
import { sendMessage } from "./chat-helpers";
import { callApi, expect, checkScreen, test } from "./roost";

test("the files that a command generates are downloaded from the chat", async ({ page, roost, model }) => {
  expect(roost.startupOutput).toContain("Sandbox: bubblewrap");
  roost.writeFile("admin/sales/agent.json", JSON.stringify({ tools: ["shell"] }));
  await callApi(page, "POST /v1/ws/admin/agents", { path: "sales", slug: "sales", name: "Sales" });
  const calls = [
    { name: "shell", arguments: { command: "mkdir out; echo draft > 'out/quote #1.csv'" } },
    { name: "shell", arguments: { command: "echo seats,10 > 'out/quote #1.csv'" } },
    { name: "write_file", arguments: { path: "/work/notes.md", content: "Ten seats." } },
  ];
  model.script = () => (calls[0] ? { call: calls.shift() } : { text: "Here is your quote." });

  await page.goto("/w/admin/a/sales/new");
  await sendMessage(page, "Quote ten seats");
  await expect(page.getByText("Here is your quote.")).toBeVisible();
  await page.reload();
  const files = page.getByRole("group", { name: "Generated files" }).getByRole("link");
  await expect(files).toHaveText([/out\/quote #1\.csv/, /notes\.md/]);
  const [download] = await Promise.all([page.waitForEvent("download"), files.first().click()]);
  expect(download.suggestedFilename()).toBe("quote #1.csv");
  expect(await readFile(await download.path(), "utf8")).toBe("seats,10\n");
  await checkScreen(page, "shell");
});
