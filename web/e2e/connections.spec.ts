import { sendMessage } from "./chat-helpers";
import { completeAuthorization, findConnectLink, test } from "./oauth";
import { callApi, expect, checkScreen } from "./roost";

test("a user connects from a chat, and later reconnects and disconnects", async ({ page, roost, model, oauth }) => {
  model.script = (line, request) => {
    if (line === "Connect") return { call: { name: "connect_integration", arguments: { integration: "notes" } } };
    if (line === "Read") return { call: { name: "notes__list_notes", arguments: {} } };
    return { text: findConnectLink(request) ?? `It says: ${line}` };
  };
  roost.writeFile("admin/scribe/AGENTS.md", "Keep notes.");
  roost.writeFile("admin/scribe/agent.json", JSON.stringify({ mcpServers: { notes: { url: oauth.url } } }));
  await callApi(page, "POST /v1/ws/admin/agents", { path: "scribe", slug: "scribe", name: "Scribe" });
  await page.goto("/w/admin/a/scribe");
  await sendMessage(page, "Connect");

  const deniedPage = await completeAuthorization(page, "Deny");
  await expect(deniedPage.getByRole("alert")).toContainText("denied");
  await expect(deniedPage.getByText("No connections yet")).toBeVisible();
  await checkScreen(deniedPage, "connections-denied");
  await deniedPage.getByRole("link", { name: "Go back" }).click();
  await expect(deniedPage.getByRole("link", { name: "Connect notes" })).toBeVisible();
  await deniedPage.close();

  const popup = await completeAuthorization(page);
  await expect(popup).toHaveURL(/\/w\/admin\/s\//);
  await expect(popup.getByRole("link", { name: "Connect notes" })).toBeVisible();
  await sendMessage(popup, "Read");
  await expect(popup.getByText("It says: Buy milk.")).toBeVisible();
  oauth.revokeTokens();
  await sendMessage(popup, "Read");
  await expect(popup.getByText(/It says: .*connect it again/)).toBeVisible();
  expect(oauth.calls).toEqual(["list_notes"]);

  await popup.goto("/connections");
  const row = popup.getByRole("list", { name: "Connections" }).getByRole("listitem");
  await expect(row).toContainText(/Ended.*For Scribe/);
  await checkScreen(popup, "connections");
  await popup.getByRole("button", { name: "Reconnect notes" }).click();
  await popup.getByRole("link", { name: "Allow" }).click();
  await expect(row).toContainText("Connected");

  await page.goto("/connections");
  await page.getByRole("button", { name: "Disconnect notes" }).click();
  await page.getByRole("button", { name: "Disconnect", exact: true }).click();
  await expect(page.getByText("No connections yet")).toBeVisible();
});
