import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import axe from "axe-core";
import { test as base, expect, type Page } from "@playwright/test";
import { MockModel } from "./model";

export { expect };
export const adminEmail = "admin@example.com";
export const password = "a long test password";

type Roost = {
  url: string;
  /** The server's standard output at startup. */
  startupOutput: string;
  /** Writes a drive file directly on disk, bypassing the API: writeFile("admin/sales/AGENTS.md", …). */
  writeFile: (path: string, content: string | Buffer) => void;
  /** Removes a path under the drives directory, as rm -r does. */
  removePath(path: string): void;
};

type Fixtures = {
  /**
   * If true, the server has no user and no provider. Otherwise page is signed in as adminEmail, with workspace "admin".
   */
  firstRun: boolean;
  env: Record<string, string>;
  /** Matches the console errors that the test expects. The browser logs one for every 4xx or 5xx response. */
  expectedErrors: RegExp | undefined;
  model: MockModel;
  roost: Roost;
};

/** Each test has its own server, and fails on a console error or a request to another host. */
export const test = base.extend<Fixtures>({
  firstRun: [false, { option: true }],
  env: [{}, { option: true }],
  expectedErrors: [undefined, { option: true }],

  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's dependencies from this pattern
  model: async ({}, run) => {
    const model = new MockModel();
    await model.start();
    await run(model);
    model.stop();
  },

  roost: async ({ firstRun, env, model }, run) => {
    const dataDirectory = mkdtempSync(join(tmpdir(), "roost-"));
    const defaultEnv = {
      ROOST_ADMIN_EMAIL: adminEmail,
      ROOST_ADMIN_PASSWORD: password,
      OPENAI_BASE_URL: model.url,
      ROOST_MODEL: "openai/scripted",
    };
    const server = spawn(process.env.ROOST_BIN!, ["serve", "--data", dataDirectory, "--listen", "127.0.0.1:0"], {
      env: {
        HOME: process.env.HOME,
        PATH: process.env.PATH,
        ROOST_EMBEDDER: "off",
        ROOST_MEMORY_MODEL: "off",
        ...(firstRun ? {} : defaultEnv),
        ...env,
      },
      stdio: ["ignore", "pipe", "inherit"],
    });
    let startupOutput = "";
    server.stdout.on("data", (text: Buffer) => (startupOutput += text.toString()));
    await expect.poll(() => startupOutput, { intervals: [20] }).toMatch(firstRun ? /\/setup#\w+\n/ : /Models:/);
    await run({
      startupOutput,
      url: /http:\S+/.exec(startupOutput)![0],
      removePath: (path) => rmSync(join(dataDirectory, "drives", path), { recursive: true }),
      writeFile(path, content) {
        mkdirSync(dirname(join(dataDirectory, "drives", path)), { recursive: true });
        writeFileSync(join(dataDirectory, "drives", path), content);
      },
    });
    server.kill("SIGKILL");
    await once(server, "exit");
    rmSync(dataDirectory, { recursive: true, force: true });
  },

  baseURL: ({ roost }, run) => run(roost.url),

  page: async ({ page, roost, firstRun, expectedErrors }, run) => {
    const errors: string[] = [];
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => {
      if (message.type() === "error" && !expectedErrors?.test(message.text()))
        errors.push(`${message.text()} ${message.location().url}`);
    });
    page.on("request", (request) => {
      const { hostname } = new URL(request.url()); // apps are on subdomains of localhost
      if (/^https?:/.test(request.url()) && !request.url().startsWith(roost.url) && !hostname.endsWith(".localhost"))
        errors.push(`requested ${request.url()}`);
    });
    if (!firstRun) await signIn(page, adminEmail);
    await run(page);
    expect(errors).toEqual([]);
    await page.close();
  },
});

/** Sends request ("METHOD path") with the cookies of page, and asserts a 2xx status. */
export async function callApi<ResponseBody = unknown>(
  page: Page,
  request: string,
  data?: object | string,
): Promise<ResponseBody> {
  const [method, path] = request.split(" ") as [string, string];
  const response = await page.request.fetch(path, { method, data });
  const text = await response.text();
  expect(response.ok(), `${request}: ${text}`).toBe(true);
  return (response.headers()["content-type"]?.includes("json") ? JSON.parse(text) : text) as ResponseBody;
}

export async function signIn(page: Page, email: string) {
  await callApi(page, "POST /api/v1/login", { username: email, password });
}

declare global {
  interface Window {
    axe: typeof axe;
  }
}

/**
 * Asserts that page has no serious axe violation and no horizontal overflow, in both themes and at both widths. If
 * ROOST_SHOTS names a directory, also saves a screenshot of each combination.
 */
export async function checkScreen(page: Page, name: string) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source); // inject only once, because it is 1.5 MB
  for (const [width, height] of [
    [390, 780],
    [1280, 800],
  ] as const) {
    await page.setViewportSize({ width, height });
    for (const colorScheme of ["dark", "light"] as const) {
      await page.emulateMedia({ colorScheme });
      if (process.env.ROOST_SHOTS)
        await page.screenshot({ path: join(process.env.ROOST_SHOTS, `${name}-${width}-${colorScheme}.png`) });
      if ((width === 390) !== (colorScheme === "dark")) continue; // two runs cover both widths and both themes
      const violations = await page.evaluate(
        async () => (await window.axe.run({ resultTypes: ["violations"], iframes: false })).violations,
      );
      const seriousViolations = violations.filter(
        (violation) => violation.impact === "serious" || violation.impact === "critical",
      );
      expect
        .soft(seriousViolations.map((violation) => `${name}: ${violation.id}: ${violation.nodes[0]?.html}`))
        .toEqual([]);
    }
    const overflow = await page
      .locator("html, main")
      .evaluateAll((elements) => Math.max(...elements.map((element) => element.scrollWidth - element.clientWidth)));
    expect(overflow, `${name} overflows horizontally at ${width}px`).toBe(0);
  }
}
