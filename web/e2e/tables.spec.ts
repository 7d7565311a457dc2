import { sendMessage } from "./chat-helpers";
import { callApi, checkScreen, expect, test } from "./roost";

test("a table query shows its SQL and result, and cites the file", async ({ page, roost, model }) => {
  roost.writeFile("admin/sales/knowledge/orders.csv", "region;amount\nNorth;1.200,50\nSouth;0,20\nNorth;0,10\n");
  await callApi(page, "POST /v1/ws/admin/agents", { path: "sales", slug: "sales", name: "Sales" });
  const sql = 'SELECT "region", sum("amount") AS total\nFROM "orders"\nGROUP BY 1';
  const calls = [{ name: "query_tables", arguments: { sql } }];
  model.script = () => (calls[0] ? { call: calls.shift() } : { text: "North leads." });
  await page.goto("/w/admin/a/sales/new");
  await sendMessage(page, "Which area leads?");
  await expect(page.getByText("North leads.")).toBeVisible();

  await page.getByText("Table query").click();
  const blocks = page.locator(".chat-tool pre");
  await expect(blocks.first()).toHaveText(sql);
  await expect(blocks.last()).toContainText("North,1200.6");
  await expect(page.getByRole("button", { name: /orders\.csv/ })).toBeVisible();
  await checkScreen(page, "table-query");
});
