import { execSync } from "node:child_process";
import type { Page } from "@playwright/test";
import { adminEmail, callApi, expect, checkScreen, password, signIn, test } from "./roost";

const markup = "<img src=x onerror=alert(1)>";
const getButton = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const getField = (page: Page, name: string) => page.getByRole("textbox", { name, exact: true });
const getHeading = (page: Page, name: string) => page.getByRole("heading", { name, exact: true });
const getRows = (page: Page, name: string) => page.getByRole("list", { name }).getByRole("listitem");
const getSnippet = (page: Page, name: string) => page.getByRole("group", { name }).innerText();

async function submitCredentials(page: Page, email: string, userPassword = password, action = "Sign in") {
  await getField(page, "Email").fill(email);
  await getField(page, "Password").fill(userPassword);
  await getButton(page, action).click();
}

test.describe("on a new server", () => {
  test.use({ firstRun: true });

  test("the console link creates the first account, and a deep link survives signing in", async ({ page, roost }) => {
    const link = /http\S+\/setup#\w+/.exec(roost.startupOutput)![0];
    await page.goto("/");
    await expect(getHeading(page, "Open the setup link")).toBeVisible();
    await checkScreen(page, "setup-needed");
    await page.goto(link);
    await getField(page, "Name").fill(markup);
    await checkScreen(page, "setup");
    await submitCredentials(page, adminEmail, password, "Create account");
    await expect(page).toHaveURL("/welcome");

    await page.goto(link);
    await expect(getHeading(page, "Roost is already set up")).toBeVisible();
    await page.getByRole("link", { name: "Go to your agents" }).click();
    await getButton(page, `Account: ${markup}`).click();
    await page.getByRole("menuitem", { name: "Sign out" }).click();
    await expect(getHeading(page, "Sign in")).toBeVisible();
    await page.goto("/w/admin/members");
    await expect(getHeading(page, "Sign in")).toBeVisible();
    await checkScreen(page, "sign-in");
    await submitCredentials(page, adminEmail);
    await expect(getHeading(page, "This is your personal workspace")).toBeVisible();
    await checkScreen(page, "members-personal");
  });
});

test("a new user joins a new workspace by link, sees a viewer's controls, and leaves", async ({ page }) => {
  await page.goto("/");
  await getButton(page, "Workspace: Personal").click();
  await page.getByRole("menuitem", { name: "New workspace" }).click();
  await getField(page, "Name").fill("Café Support!");
  await expect(getField(page, "Slug")).toHaveValue("cafe-support");
  await getButton(page, "Create workspace").click();
  await expect(page).toHaveURL("/w/cafe-support");
  await callApi(page, "POST /v1/ws/cafe-support/keys", { name: "The owner's", scopes: ["agents"] });
  await page.getByRole("link", { name: "Members" }).click();
  await getButton(page, "Invite by link").click();
  await getField(page, "Email (optional)").fill("new@example.com");
  await getButton(page, "Create link").click();
  await getButton(page, "Copy link").click();
  const link = await page.evaluate<string>("navigator.clipboard.readText()");
  await getButton(page, "Done").click();
  await expect(getRows(page, "Invitations")).toContainText(["new@example.com"]);
  await checkScreen(page, "members");

  await page.goto(link);
  await getButton(page, "Sign out to use it").click();
  await getField(page, "Name").fill(markup);
  await getField(page, "Password").fill(password);
  await checkScreen(page, "invite");
  await getButton(page, "Create account and join").click();
  await page.getByRole("link", { name: "API keys" }).click();
  await expect(getHeading(page, "No keys yet")).toBeVisible();
  await page.getByRole("link", { name: "Members" }).click();
  await expect(getRows(page, "Members")).toContainText([adminEmail, markup]);
  await expect(page.getByRole("main").getByRole("button")).toHaveCount(1);
  await getButton(page, "Leave workspace").click();
  await getButton(page, "Leave").click();
  await expect(page).toHaveURL("/w/new");
});

test("an owner manages members, invitations and the name", async ({ page }) => {
  await callApi(page, "POST /v1/workspaces", { slug: "team" });
  await callApi(page, "POST /v1/users", { email: "b@example.com", password });
  await callApi(page, "POST /v1/ws/team/invitations", { role: "owner" });
  await page.goto("/w/team/members");
  await getButton(page, "Revoke: Anyone with an account").click();
  await getButton(page, "Revoke").click();
  await expect(page.getByText("No pending invitations.")).toBeVisible();
  await getButton(page, "Rename workspace").click();
  await getField(page, "Name").fill(markup);
  await getButton(page, "Rename").click();
  await getButton(page, "Add member").click();
  await getField(page, "Email").fill("b@example.com");
  await getButton(page, "Add").click();
  await getButton(page, "Viewer: change the role of b@example.com").click();
  await page.getByRole("radio", { name: /^Editor/ }).check();
  await getButton(page, "Change role").click();
  await expect(getRows(page, "Members")).toContainText(["Owner", "Editor"]);
  await getButton(page, "Remove b@example.com").click();
  await getButton(page, "Remove").click();
  await expect(getRows(page, "Members")).toHaveCount(1);

  const { url } = await callApi<{ url: string }>(page, "POST /v1/ws/team/invitations", { role: "owner" });
  await page.goto("about:blank");
  await page.context().clearCookies();
  await page.goto(url);
  await expect(getHeading(page, `Join ${markup}`)).toBeVisible();
  await submitCredentials(page, "b@example.com", password, "Sign in and join");
  await page.getByRole("link", { name: "Members" }).click();
  await getButton(page, "Owner: change the role of b@example.com").click();
  await page.getByRole("radio", { name: /^Viewer/ }).check();
  await getButton(page, "Change role").click();
  await expect(page.getByRole("main").getByRole("button")).toHaveCount(1);
});

test("a key created with only the keyboard works until it is revoked", async ({ page }) => {
  async function pressByKeyboard(name: string) {
    const focused = getButton(page, name).and(page.locator(":focus"));
    await expect(getButton(page, name)).toBeVisible();
    for (let tabCount = 0; tabCount < 30 && !(await focused.count()); tabCount++) await page.keyboard.press("Tab");
    await expect(getButton(page, name)).toBeFocused();
    await page.keyboard.press("Enter");
  }
  await page.goto("/w/admin/keys");
  await pressByKeyboard("New key");
  await expect(getField(page, "Name")).toBeFocused();
  await page.keyboard.type("Helpdesk");
  await checkScreen(page, "key-new");
  await pressByKeyboard("Create key");
  const command = await getSnippet(page, "Command");
  expect(command).toContain(await getSnippet(page, "Key"));
  const getStatus = () => execSync(`${command} -s --noproxy '*' -o /dev/null -w '%{http_code}'`, { encoding: "utf8" });
  expect(getStatus()).toBe("200");
  await checkScreen(page, "key-shown");
  await pressByKeyboard("Done");
  await expect(getButton(page, "New key")).toBeFocused();
  await checkScreen(page, "keys");
  await pressByKeyboard("Revoke Helpdesk");
  await pressByKeyboard("Revoke");
  await expect(getHeading(page, "No keys yet")).toBeVisible();
  expect(getStatus()).toBe("401");
});

test.describe("with rejected requests", () => {
  test.use({ expectedErrors: /status of 40[14]/ });

  test("a user is added and signs in, and the page retains no state of the previous user", async ({ page }) => {
    await page.goto("/invite#unknown");
    await expect(getHeading(page, "This invitation is invalid")).toBeVisible();
    await page.goto("/admin/users");
    await getButton(page, "Add user").click();
    await submitCredentials(page, "b@example.com", "the first password", "Add");
    await getButton(page, "Reset password of b@example.com").click();
    await getField(page, "New password").fill("the second password");
    await getButton(page, "Reset password").click();
    await expect(page.getByText("has a new password")).toBeVisible();
    await checkScreen(page, "users");

    await page.evaluate("window.previousUserMarker = true");
    await page.context().clearCookies();
    await page.getByRole("link", { name: "API keys" }).click();
    await submitCredentials(page, "b@example.com", "the first password");
    await expect(page.getByRole("alert")).toContainText("password");
    await submitCredentials(page, "b@example.com", "the second password");
    await expect(getHeading(page, "Page not found")).toBeVisible();
    expect(await page.evaluate("window.previousUserMarker")).toBeUndefined();

    await page.goto("/account");
    await getField(page, "Name").fill("Second user");
    await getButton(page, "Save name").click();
    await expect(getButton(page, "Account: Second user")).toBeVisible();
    await getField(page, "Current password").fill("the second password");
    await getField(page, "New password").fill(password);
    await getButton(page, "Change password").click();
    await expect(getField(page, "New password")).toBeEmpty();
    await checkScreen(page, "account");
    await signIn(page, "b@example.com");
  });
});
