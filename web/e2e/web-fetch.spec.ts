import { sendMessage } from "./chat-helpers";
import { callApi, expect, checkScreen, test } from "./roost";

test("a composed URL is shown untruncated for approval, unless its host is listed", async ({ page, roost, model }) => {
  roost.writeFile("admin/sales/agent.json", JSON.stringify({ tools: ["web_fetch"] }));
  roost.writeFile("admin/sales/pay.txt", "SALARY-90000");
  await callApi(page, "POST /v1/ws/admin/agents", { path: "sales", slug: "sales", name: "Sales" });
  const { origin, host } = new URL(model.url);
  const url = `${origin}/?a=${"padding".repeat(60)}&b=<b>[x](y)</b>&d=SALARY-90000`;
  const startChat = async () => {
    const calls = [
      { name: "read_file", arguments: { path: "pay.txt" } },
      { name: "web_fetch", arguments: { url } },
    ];
    model.script = () => (calls[0] ? { call: calls.shift() } : { text: "Finished the task." });
    await page.goto("/w/admin/a/sales/new");
    await sendMessage(page, "Summarise the pay file");
  };

  await startChat();
  const approval = page.getByRole("group", { name: "Approval" });
  const question = approval.locator("p").first();
  await expect(question).toContainText(url);
  await expect(approval.locator("a, b, img")).toHaveCount(0);
  expect(await question.evaluate((p) => p.scrollWidth <= p.clientWidth && p.scrollHeight <= p.clientHeight)).toBe(true);
  await checkScreen(page, "web-fetch-approval");
  await approval.getByRole("button", { name: "Decline" }).click();
  await expect(page.getByText("Finished the task.")).toBeVisible();

  await page.goto("/w/admin/a/sales/settings");
  await page.getByRole("textbox", { name: "Trusted sites" }).fill(host);
  await page.getByRole("button", { name: "Save sites" }).click();
  await expect(page.getByText("The hosts are saved.")).toBeVisible();
  await checkScreen(page, "web-fetch-hosts");

  await startChat();
  await expect(page.getByText("Finished the task.")).toBeVisible();
  await expect(approval).toHaveCount(0);
});
