import { getComposer, sendMessage } from "./chat-helpers";
import { completeAuthorization, findConnectLink, test as withOAuth } from "./oauth";
import { callApi, expect, checkScreen, password, signIn, test } from "./roost";

const chatOnboarding = { onboarding: { kind: "chat" } };

withOAuth(
  "an onboarding chat connects an MCP server, resumes after the redirect, and unlocks the agent",
  async ({ page, roost, model, oauth }) => {
    withOAuth.slow(); // it checks three screens
    model.script = (line, request) => {
      const link = findConnectLink(request);
      if (link) return { text: `First: ${link}` };
      if (line.includes("opened onboarding")) return { text: "Welcome! Which city are you in?" };
      if (line === "Turku")
        return { call: { name: "save_answers", arguments: { path: "us.md", content: "In Turku." } } };
      if (line.startsWith("Saved"))
        return { call: { name: "connect_integration", arguments: { integration: "notes" } } };
      if (line === "Connected") return { call: { name: "complete_onboarding", arguments: {} } };
      return { text: `Done: ${line}` };
    };
    roost.writeFile("admin/desk/AGENTS.md", "You run the front desk.");
    roost.writeFile(
      "admin/desk/agent.json",
      JSON.stringify({ ...chatOnboarding, mcpServers: { notes: { url: oauth.url } } }),
    );
    await callApi(page, "POST /v1/ws/admin/agents", { path: "desk", slug: "desk", name: "Desk" });
    await page.goto("/w/admin");
    await page.getByRole("link", { name: /Needs setup/ }).click();
    await expect(page.getByRole("navigation", { name: "Agent" })).toContainText("Training");
    await expect(page.getByRole("main").getByRole("link", { name: "New chat" })).toBeHidden();
    await checkScreen(page, "locked");

    await page.getByRole("link", { name: "Set up Desk" }).click();
    await expect(page.getByText("Which city are you in?")).toBeVisible();
    await sendMessage(page, "Turku");
    await expect(page.getByRole("link", { name: /^Connect / })).toBeVisible();
    await checkScreen(page, "interview");

    const popup = await completeAuthorization(page);
    await expect(popup).toHaveURL(/\/w\/admin\/a\/desk\/setup/);
    await expect(popup.getByText("Which city are you in?")).toHaveCount(1);
    await sendMessage(popup, "Connected");
    await expect(popup.getByText("Done: Desk is onboarded.")).toBeVisible();
    await expect(popup.getByRole("main").getByRole("link", { name: "New chat" })).toBeVisible();
    await checkScreen(popup, "interview-done");
    expect(JSON.stringify(model.requests)).not.toMatch(/front desk|list_notes/);

    await popup.getByRole("link", { name: "Start chatting" }).click();
    await sendMessage(popup, "Hello");
    await expect(popup.getByText("Done: Hello")).toBeVisible();
    expect(JSON.stringify(model.requests.at(-1))).toMatch(/list_notes.*front desk.*In Turku/);
    await expect(popup.getByRole("navigation", { name: "Chats" }).getByRole("link")).toHaveText(["Hello"]);
  },
);

/** A form that saves its answer in the agent's directory and completes onboarding, both with the app's credential. */
const formApp = `
import json, os, urllib.parse, urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

def roost(method, path, body):
    url = f"{os.environ['ROOST_API_URL']}/v1/ws/{os.environ['ROOST_WORKSPACE']}{path}"
    headers = {"Authorization": "Bearer " + os.environ["ROOST_APP_API_KEY"], "Content-Type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(url, body.encode(), headers, method=method)).close()

class Form(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b'<!doctype html><html lang="en"><title>Set-up</title><form method="post">'
                         b'<label>City <input name="city"></label> <button>Finish</button></form>')

    def do_POST(self):
        fields = urllib.parse.parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        roost("PUT", "/files/desk/.agents/local/settings.json", json.dumps({"city": fields["city"][0]}))
        roost("POST", "/app/onboarded", json.dumps({"onboarded": True}))
        self.do_GET()

ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Form).serve_forever()
`;

test("an app's form completes onboarding", async ({ page, roost, model }) => {
  test.slow(); // it starts an app process
  const agentFields = { path: "desk", slug: "desk", name: "Desk" };
  roost.writeFile("admin/desk/agent.json", JSON.stringify({ onboarding: { kind: "app", app: "setup" } }));
  roost.writeFile("admin/desk/setup/form.py", formApp);
  await callApi(page, "POST /v1/ws/admin/agents", agentFields);
  await page.goto("/w/admin/a/desk");
  await expect(page.getByText("No app is registered at desk/setup.")).toBeVisible();
  await checkScreen(page, "no-app");

  const app = { path: "desk/setup", slug: "form", command: "python3 form.py", apiScopes: ["agents", "files:write"] };
  await callApi(page, "POST /v1/ws/admin/agents", { ...agentFields, apps: [app] });
  await page.getByRole("link", { name: "Set up Desk" }).click();
  const frame = page.frameLocator("iframe");
  await frame.getByLabel("City").fill("Turku");
  await checkScreen(page, "app");
  await frame.getByRole("button", { name: "Finish" }).click();
  await sendMessage(page, "Hello");
  await expect(page.getByText("You said: Hello")).toBeVisible();
  expect(model.requests[0]?.messages[0]?.content).toContain('{"city": "Turku"}');
  expect(await callApi(page, "GET /v1/ws/admin/apps")).toMatchObject({ items: [{ slug: "form", hidden: true }] });
  await page.goto("/v1/ws/admin/apps/form/launch");
  await expect(page.getByLabel("City")).toBeVisible();
});

test.describe("with no model", () => {
  test.use({ env: { OPENAI_BASE_URL: "", ROOST_MODEL: "" } });

  test("an editor unlocks and relocks an agent manually, and a viewer cannot", async ({ page, roost }) => {
    await callApi(page, "POST /v1/workspaces", { slug: "team" });
    roost.writeFile("team/desk/agent.json", JSON.stringify(chatOnboarding));
    await callApi(page, "POST /v1/ws/team/agents", { path: "desk", slug: "desk", name: "Desk" });
    await page.goto("/w/team/a/desk/setup");
    await expect(page.getByRole("main").getByRole("link", { name: "Add a model" })).toBeVisible();
    await checkScreen(page, "no-model");
    await page.getByRole("button", { name: "Mark as set up" }).click();
    await sendMessage(page, "Hello");

    await page.getByRole("navigation", { name: "Agent" }).getByRole("link", { name: "Settings" }).click();
    await page.getByRole("button", { name: "Start over" }).click();
    await page.getByRole("dialog").getByRole("button", { name: "Start over" }).click();
    await expect(page.getByRole("dialog")).toBeHidden();
    await page.getByRole("navigation", { name: "Chats" }).getByRole("link", { name: "Hello" }).click();
    await expect(page.getByText("Setup requires a model")).toBeVisible();
    await expect(getComposer(page)).toBeHidden();

    await callApi(page, "POST /v1/users", { email: "viewer@example.com", password });
    await callApi(page, "POST /v1/ws/team/members", { email: "viewer@example.com", role: "viewer" });
    await signIn(page, "viewer@example.com");
    await page.goto("/w/team/a/desk/setup");
    await expect(page.getByText("Ask an editor of this workspace to set it up.")).toBeVisible();
    await expect(page.getByRole("button", { name: "Mark as set up" })).toBeHidden();
  });
});
