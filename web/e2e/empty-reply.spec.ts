import { sendMessage } from "./chat-helpers";
import { callApi, checkScreen, expect, test } from "./roost";

test("a reply with no answer, or a filtered one, shows the cause", async ({ page, roost, model }) => {
  roost.writeFile("admin/sales/AGENTS.md", "You sell.");
  await callApi(page, "POST /v1/ws/admin/agents", { path: "sales", slug: "sales", name: "Sales" });
  model.script = (line) =>
    line === "Think"
      ? { text: "<think>Private reasoning", finishReason: "length" }
      : { text: "It starts like", finishReason: "content_filter" };
  const messages = page.getByRole("region", { name: "Messages" });

  await page.goto("/w/admin/a/sales/new");
  await sendMessage(page, "Think");
  await expect(messages).toContainText("reached its token limit while reasoning");
  await sendMessage(page, "Quote");
  await expect(messages).toContainText("content filter stopped this answer");
  await expect(messages).not.toContainText(/Private reasoning|Ask it to continue/);
  await checkScreen(page, "empty-reply");
});
