import type { Page } from "@playwright/test";
import { adminEmail, callApi, expect, checkScreen, password, test } from "./roost";

const getButton = (page: Page, name: string) => page.getByRole("button", { name, exact: true });

async function selectAction(page: Page, provider: string, action: string) {
  await getButton(page, `Actions for ${provider}`).click();
  await page.getByRole("menuitem", { name: action }).click();
}

async function fillProviderForm(page: Page, name: string, url: string) {
  await page.getByRole("radio", { name: "OpenAI-compatible" }).check();
  await page.getByLabel("Name", { exact: true }).fill(name);
  await page.getByLabel("Base URL").fill(url);
}

test.describe("on a new server", () => {
  test.use({ firstRun: true });

  test("a provider is tested, added, used, edited and removed", async ({ page, roost, model }) => {
    await callApi(page, "POST /v1/setup", {
      token: /setup#(\w+)/.exec(roost.startupOutput)![1],
      email: adminEmail,
      password,
    });
    const created = await page.request.post("/api/v1/agents/user/", { multipart: { config: '{"name": "Otter"}' } });
    const id = Object.values((await created.json()) as object)[0] as string;
    await expect.poll(() => callApi(page, `GET /api/v1/agents/user/${id}/status`)).toMatchObject({ phase: "ready" });
    const getAnswerMetadata = async () =>
      (await callApi<{ metadata: object }>(page, `POST /api/v1/agents/chat/${id}`, { query: "Hello" })).metadata;

    await page.goto("/welcome");
    await expect(page.getByText("answers will still cite passages")).toBeVisible();
    await checkScreen(page, "welcome");
    await page.getByRole("link", { name: "Skip for now" }).click();
    await expect(page).toHaveURL("/new");
    await page.goBack();

    await page.getByRole("radio", { name: "Ollama" }).check();
    await expect(page.getByLabel("Base URL")).toHaveValue("http://127.0.0.1:11434");
    await checkScreen(page, "welcome-ollama");
    await fillProviderForm(page, "ollama", model.url);
    await page.getByLabel("API key").fill("sk-secret");
    await getButton(page, "Test").click();
    await expect(page.getByText("It has 2 chat models")).toBeVisible();
    await page.getByRole("radio", { name: "scripted-mini" }).check();
    model.script = () => ({ status: 404, text: "<b>not loaded</b>" });
    await getButton(page, "Test").click();
    await expect(page.getByRole("alert")).toContainText(/did not answer.*<b>not loaded<\/b>/);
    model.script = () => ({ text: "OK" });
    await getButton(page, "Test").click();
    await expect(page.getByText("scripted-mini answered")).toBeVisible();
    await checkScreen(page, "welcome-tested");
    await getButton(page, "Save").click();
    await expect(page).toHaveURL("/new");
    expect(await getAnswerMetadata()).toMatchObject({ provider: "ollama", model: "scripted-mini" });

    await page.goto("/admin/providers");
    await selectAction(page, "ollama", "Edit or test");
    await expect(page.getByLabel("API key")).toHaveValue("");
    await page.getByLabel("Default model").fill("scripted");
    await checkScreen(page, "provider-edit");
    await getButton(page, "Save").click();
    await expect(page.getByText("· scripted · Has a key")).toBeVisible();
    expect(await getAnswerMetadata()).toMatchObject({ model: "scripted" });

    await selectAction(page, "ollama", "Remove");
    await getButton(page, "Remove").click();
    await expect(page.getByText("No provider yet")).toBeVisible();
    await checkScreen(page, "providers-empty");
    expect(await getAnswerMetadata()).toMatchObject({ model: "extractive" });
  });
});

test.describe("with a provider set in the environment", () => {
  test.use({ env: { ROOST_MODEL: "" } });

  test("another provider becomes the default, and the environment's provider is read-only", async ({ page, model }) => {
    await page.goto("/admin/providers");
    await getButton(page, "Add provider").click();
    await fillProviderForm(page, "local", model.url);
    await checkScreen(page, "provider-add");
    await getButton(page, "Save").click();
    await selectAction(page, "local", "Make default");
    await expect(page.getByRole("listitem").filter({ hasText: "local" }).getByText("Default")).toBeVisible();
    await checkScreen(page, "providers");
    await getButton(page, "Actions for openai").click();
    await expect(page.getByRole("menuitem")).toHaveText(["Make default", "Context size"]);

    await page.getByRole("menuitem", { name: "Context size" }).click();
    await page.getByLabel("Tokens").fill("8000");
    await getButton(page, "Save").click();
    await expect(page.getByText("8,000 tokens, set by an administrator")).toBeVisible();
    await selectAction(page, "openai", "Context size");
    await expect(page.getByLabel("Tokens")).toHaveValue("8000");
    await page.getByLabel("Applies to").selectOption("scripted-mini");
    await expect(page.getByRole("dialog")).toContainText("scripted-mini: 8,000 tokens");
    await checkScreen(page, "provider-context-size");
    await page.getByLabel("Applies to").selectOption("All models: 8,000 tokens");
    await page.getByLabel("Tokens").clear();
    await getButton(page, "Save").click();
    await expect(page.getByText("set by an administrator")).toHaveCount(0);
  });
});
