import { callApi, expect, checkScreen, test } from "./roost";

// A guest book app that stores names in its data directory, and lists agents through the Roost API.
const serverScript = `
import http.server, json, os, urllib.parse, urllib.request
env = os.environ
book = env["ROOST_APP_DATA"] + "/book"
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        ask = urllib.request.Request(f"{env['ROOST_API_URL']}/v1/ws/{env['ROOST_WORKSPACE']}/agents",
            headers={"Authorization": "Bearer " + env["ROOST_APP_API_KEY"]})
        agent = json.load(urllib.request.urlopen(ask))["agents"][0]["slug"]
        self.send_response(200); self.send_header("Content-Type", "text/html"); self.end_headers()
        self.wfile.write(f"""<html lang=en><title>Guests</title><h1>{open('title').read()} of {agent}</h1>
            <p>Signed: {open(book).read()}</p><p>Cookies: [{self.headers.get('Cookie', '')}]</p>
            <form method=post><label>Your name <input name=who></label><button>Sign</button></form>""".encode())
    def do_POST(self):
        who = urllib.parse.parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())["who"][0]
        with open(book, "a") as f: f.write(who)
        self.send_response(303); self.send_header("Set-Cookie", "signed=1"); self.send_header("Location", "/"); self.end_headers()
http.server.ThreadingHTTPServer(("127.0.0.1", int(env["PORT"])), Page).serve_forever()
`;

test.use({ expectedErrors: /status of 502/ });

test("an app is added, fixed, used in its iframe and removed", async ({ page, roost }) => {
  test.slow(); // it checks three screens
  const getButton = (name: string) => page.getByRole("button", { name, exact: true });
  const frame = page.frameLocator("iframe");
  const appLink = page.getByRole("navigation", { name: "Apps" }).getByRole("link", { name: "Guest book" });
  const openAppsTab = () => page.getByRole("link", { name: "Manage" }).click();
  async function selectAction(name: string) {
    await getButton("Actions for Guest book").click();
    await page.getByRole("menuitem", { name }).click();
  }
  await callApi(page, "POST /v1/ws/admin/agents", { path: "desk", slug: "desk" });
  roost.writeFile("admin/desk/app/server.py", serverScript);
  await page.goto("/w/admin/a/desk/apps");
  await expect(page.getByText("No apps yet")).toBeVisible();

  await getButton("Add app").click();
  await page.getByLabel("Name", { exact: true }).fill("Guest book");
  await page.getByLabel("Slug").fill("guests");
  await page.getByLabel("Command", { exact: true }).fill("python3 server.py");
  await page.getByLabel("Install command").fill("cat requirements.txt");
  await page.getByRole("checkbox", { name: "agents" }).check();
  await checkScreen(page, "apps-form");
  await getButton("Add").click();
  await appLink.click();
  await expect(frame.getByText("requirements.txt: No such file")).toBeVisible({ timeout: 30_000 });
  await openAppsTab();
  await expect(page.getByRole("alert")).toContainText("exit code 1");
  await checkScreen(page, "apps-failed");

  await selectAction("Edit");
  await page.getByLabel("Install command").fill('echo Guests > title; touch "$ROOST_APP_DATA/book"');
  await getButton("Save").click();
  await appLink.click();
  await expect(frame.getByRole("heading")).toHaveText("Guests of desk", { timeout: 30_000 });
  await frame.getByLabel("Your name").fill("a visitor");
  await frame.getByRole("button", { name: "Sign" }).click();
  await expect(frame.getByText("Cookies: [signed=1]")).toBeVisible();

  roost.writeFile("admin/desk/app/server.py", serverScript.replace("Signed:", "Signed by"));
  await getButton("Reload").click();
  await expect(frame.getByText("Signed by a visitor")).toBeVisible({ timeout: 30_000 });

  await openAppsTab();
  await expect(page.getByText("Running")).toBeVisible();
  await selectAction("Logs");
  await expect(page.getByRole("region", { name: "Output" })).toContainText('"POST / HTTP/1.1" 303');
  await checkScreen(page, "apps-logs");
  await getButton("Close").click();
  await selectAction("Remove");
  await getButton("Remove").click();
  await expect(page.getByText("No apps yet")).toBeVisible();
  await expect(appLink).toBeHidden();
});
