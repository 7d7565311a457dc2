import type { Page } from "@playwright/test";
import { MockOidcProvider } from "./oidc";
import { adminEmail, test as base, callApi, expect, checkScreen, signIn } from "./roost";

const test = base.extend<{ provider: MockOidcProvider; settings: Record<string, string> }>({
  settings: [{}, { option: true }],
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's dependencies from this pattern
  provider: async ({}, run) => {
    const provider = new MockOidcProvider();
    await provider.start();
    await run(provider);
    provider.stop();
  },
  env: ({ provider, settings }, run) =>
    run({
      ROOST_OIDC_ISSUER: provider.issuer,
      ROOST_OIDC_CLIENT_ID: "roost",
      ROOST_OIDC_LABEL: "Example ID",
      ROOST_OIDC_GROUPS: "sellers=sales:editor",
      ...settings,
    }),
});

const getButton = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const createClaims = (email: string, extraClaims = {}) => ({
  sub: `id of ${email}`,
  email,
  email_verified: true,
  ...extraClaims,
});

async function signOn(page: Page, decision = "Allow", buttonName = "Continue with Example ID") {
  await getButton(page, buttonName).click();
  await page.getByRole("link", { name: decision }).click();
}

test("a new user joins by single sign-on, is deactivated, and their agents are transferred", async ({
  page,
  provider,
}) => {
  await callApi(page, "POST /v1/workspaces", { slug: "sales" });
  await callApi(page, "POST /v1/workspaces", { slug: "team" });
  const invitation = await callApi<{ url: string }>(page, "POST /v1/ws/team/invitations", {
    role: "viewer",
    email: "ada@example.com",
  });
  await page.context().clearCookies();

  provider.claims = createClaims("ada@example.com", { name: "Ada", groups: ["sellers"] });
  await page.goto("/w/sales/members");
  await signOn(page);
  await expect(page.getByRole("alert")).toContainText("no account");
  await checkScreen(page, "sso-sign-in");

  await page.goto(invitation.url);
  await signOn(page, "Cancel");
  await expect(page.getByRole("alert")).toContainText("cancelled");
  await signOn(page);
  await expect(page).toHaveURL("/w/team");
  await callApi(page, "POST /v1/ws/ada/agents", { path: "notes", slug: "notes" });

  await page.context().clearCookies();
  await page.goto("/w/sales/members");
  await signOn(page);
  await expect(page.getByRole("listitem").filter({ hasText: "ada@example.com" })).toContainText("Editor");

  await signIn(page, adminEmail);
  await page.goto("/account");
  provider.claims = createClaims(adminEmail);
  await signOn(page, "Allow", "Link your account");
  await expect(page.getByText("Your account is linked")).toBeVisible();

  await page.goto("/admin/users");
  const ada = page.getByRole("listitem").filter({ hasText: "ada@example.com" });
  async function selectAction(item: string) {
    await getButton(page, "More for Ada").click();
    await page.getByRole("menuitem", { name: item }).click();
  }
  await selectAction("Deactivate");
  await getButton(page, "Deactivate").click();
  await expect(ada).toContainText("Deactivated");
  await selectAction("Transfer ownership");
  await expect(page.getByRole("list", { name: "Workspaces" })).toContainText("1 agent");
  await page.getByLabel("New owner’s email").fill(adminEmail);
  await checkScreen(page, "sso-transfer");
  await getButton(page, "Transfer").click();
  await expect(page.getByText("owns them now")).toBeVisible();
  await callApi(page, "GET /v1/ws/ada/agents/notes/resolved");
  await selectAction("Reactivate");
  await getButton(page, "Reactivate").click();
  await expect(ada).toContainText("Single sign-on");
});

test.describe("without passwords", () => {
  test.use({ firstRun: true, settings: { ROOST_NO_PASSWORDS: "true" } });

  test("the first administrator is set up, and signs in through the identity provider", async ({
    page,
    provider,
    roost,
  }) => {
    await page.goto(/http:\S+#\w+/.exec(roost.startupOutput)![0]);
    await page.getByLabel("Email").fill(adminEmail);
    await getButton(page, "Create account").click();
    await expect(page).toHaveURL("/welcome");
    await page.goto("/account");
    await expect(getButton(page, "Link your account")).toBeVisible();
    await expect(getButton(page, "Change password")).toBeHidden();
    await checkScreen(page, "sso-account");

    await page.context().clearCookies();
    await page.goto("/admin/users");
    await expect(getButton(page, "Continue with Example ID")).toBeVisible();
    await expect(page.getByLabel("Password")).toBeHidden();
    provider.claims = createClaims(adminEmail);
    await signOn(page);
    await expect(page.getByRole("list", { name: "Users" })).toContainText("Single sign-on");
  });
});

test.describe("started with --recover", () => {
  test.use({ settings: { ROOST_RECOVER: adminEmail } });

  test("the console link sets a new password", async ({ page, roost }) => {
    await page.context().clearCookies();
    await expect.poll(() => roost.startupOutput).toMatch(/\/recover#\w+\n/);
    await page.goto(/http:\S+#\w+/.exec(roost.startupOutput)![0]);
    await page.getByLabel("New password").fill("a recovered password");
    await checkScreen(page, "sso-recover");
    await getButton(page, "Sign in").click();
    await expect(page).toHaveURL("/account");
    await callApi(page, "POST /api/v1/login", { username: adminEmail, password: "a recovered password" });
  });
});
