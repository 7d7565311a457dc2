// Measures the load time of each screen at 1x and 10x data size: npx playwright test -c e2e/bench.config.ts screens
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { markdownAnswer } from "./chat-helpers";
import { callApi, expect, password, test } from "./roost";

const ws = "/v1/ws/team";
const rounds = 5;

/** Typical counts for a team of twenty. The audit log and the usage report scale with them. */
const baseCounts = {
  agents: 20,
  members: 20,
  sessions: 50,
  exchanges: 20,
  files: 100,
  documents: 50,
  memories: 50,
  skills: 10,
  revisions: 10,
  listings: 10, // each is also installed, shared, and has an app
  keys: 5,
  jobs: 2,
  drafts: 3,
};

const results = new Map<string, Record<string, number>>();
test.afterAll(() => console.table(Object.fromEntries(results)));

for (const scale of [1, 10]) {
  test(`screens at ${scale} times the base data size`, async ({ page, roost, model }) => {
    test.setTimeout(900_000);
    model.script = () => ({ text: markdownAnswer });
    const screens = await populateWorkspace(page, roost.writeFile, scale);
    await page.addInitScript(installLoadObserver);
    const cdp = await page.context().newCDPSession(page);
    await cdp.send("Performance.enable", { timeDomain: "threadTicks" });

    for (const [name, url] of Object.entries(screens)) {
      const runs = [];
      for (let round = 0; round < rounds; round++) {
        await page.goto(url);
        const loadMetrics = await page.evaluate(() => window.loadMetrics);
        const { metrics } = await cdp.send("Performance.getMetrics");
        runs.push({ ...loadMetrics, cpu: metrics.find((m) => m.name === "TaskDuration")!.value * 1000 });
      }
      await expect(page.getByText(/could not be|Page not found/)).toBeHidden();
      if (process.env.ROOST_SHOTS)
        await page.screenshot({ path: join(process.env.ROOST_SHOTS, `${name}-x${scale}.png`) });
      const row = results.get(name) ?? {};
      for (const metric of ["ms", "cpu", "KB", "elements"] as const)
        row[`${metric} ×${scale}`] = Math.round(runs.map((run) => run[metric]).sort((a, b) => a - b)[rounds >> 1]!);
      results.set(name, row);
    }
  });
}

/** Populates the workspace "team", and returns the URL of each screen. */
async function populateWorkspace(page: Page, writeFile: (path: string, content: string) => void, scale: number) {
  async function createMany<Item>(kind: keyof typeof baseCounts, createItem: (i: number) => Promise<Item> | Item) {
    const items = [];
    for (let i = 0; i < baseCounts[kind] * scale; i++) items.push(await createItem(i));
    return items;
  }
  const postJson = <ResponseBody>(path: string, body: object) => callApi<ResponseBody>(page, `POST ${path}`, body);
  const startChat = (prompt: string) =>
    postJson<{ sessionId: string }>(`${ws}/agent/sessions/wait`, { prompt, cwd: "agents/desk-0" });

  await postJson("/v1/workspaces", { slug: "team", name: "Team" });
  await createMany("members", async (i) => {
    await postJson("/v1/users", { email: `member-${i}@example.com`, password });
    await postJson(`${ws}/members`, { email: `member-${i}@example.com`, role: "editor" });
  });
  await createMany("keys", (i) => postJson(`${ws}/keys`, { name: `Script ${i}`, scopes: ["sessions"] }));
  await createMany("files", (i) => writeFile(`team/note-${i}.md`, `Note ${i}`));
  await createMany("agents", (i) => {
    writeFile(
      `team/agents/desk-${i}/agent.json`,
      JSON.stringify({ description: `Answers the questions of desk ${i}.` }),
    );
    return postJson(`${ws}/agents`, { path: `agents/desk-${i}`, slug: `desk-${i}`, name: `Desk ${i}` });
  });
  const listings = await createMany("listings", async (i) => {
    const slug = `desk-${i + 1}`;
    const path = `agents/${slug}`;
    const { listing } = await postJson<{ listing: { _id: string } }>(`${ws}/listings`, { agentSlug: slug });
    await postJson(`${ws}/marketplace/subscriptions`, { listingId: listing._id, path: `installed/${slug}` });
    await postJson(`${ws}/shares`, { path, toEmail: `member-${i}@example.com` });
    const app = { path: `${path}/app`, slug: `app-${i}`, name: `App ${i}`, command: "true", apiScopes: [] };
    await postJson(`${ws}/agents`, { path, slug, apps: [app] });
    return listing._id;
  });

  await createMany("sessions", (i) => startChat(`Question ${i}`));
  const { sessionId } = await startChat("A long chat");
  await createMany("exchanges", (i) =>
    postJson(`${ws}/agent/sessions/${sessionId}/messages/wait`, { prompt: `And ${i}?` }),
  );
  await createMany("memories", (i) =>
    postJson(`${ws}/agents/desk-0/memory`, { content: `Order ${i} ships on Mondays.` }),
  );
  await createMany("revisions", (i) => {
    writeFile("team/agents/desk-0/AGENTS.md", `You work at desk 0.${"!".repeat(i)}`);
    return callApi(page, `GET ${ws}/agents/desk-0/revisions`); // listing revisions records the change
  });
  await createMany("jobs", (i) =>
    postJson(`${ws}/agents/desk-0/train`, {
      title: `Facts ${i}`,
      files: [{ filename: "a.txt", content: `Fact ${i}` }],
    }),
  );
  await createMany("documents", (i) => writeFile(`team/agents/desk-0/knowledge/policy-${i}.md`, `Policy ${i} holds.`));
  await createMany("skills", (i) =>
    writeFile(
      `team/agents/desk-0/.agents/skills/task-${i}/SKILL.md`,
      `---\nname: task-${i}\ndescription: Task ${i}.\n---`,
    ),
  );
  await startChat("Which policy holds?"); // a turn waits until the documents are indexed
  const drafts = await createMany("drafts", (i) =>
    postJson<{ chatbot_id: string }>("/api/v1/agents/user/", { name: `Try ${i}` }),
  );

  const buildRoutes = (prefix: string, names: string[], label = "") =>
    Object.fromEntries(names.map((name) => [label + name, `${prefix}/${name}`]));
  const tabs = ["new", "files", "knowledge", "skills", "training", "apps", "memory", "history", "settings"];
  return {
    agents: "/w/team",
    chat: `/w/team/s/${sessionId}`,
    ...buildRoutes("/w/team/a/desk-0", tabs, "agent "),
    ...buildRoutes("/w/team", ["drive", "sharing", "members", "keys", "audit", "usage", "subscriptions", "listings"]),
    ...buildRoutes("", ["market", "new", "account", "connections", "reference"]),
    listing: `/market/${listings[0]}`,
    draft: `/drafts/${drafts[0]?.chatbot_id}`,
    ...buildRoutes("/admin", ["users", "audit", "usage", "budgets", "providers"], "admin "),
  };
}

declare global {
  interface Window {
    /** The time of the last paint before the page became idle, the API response size, and the element count. */
    loadMetrics: Promise<{ ms: number; KB: number; elements: number }>;
  }
}

/** Runs in the page before the app's scripts. */
function installLoadObserver() {
  let [pendingRequestCount, lastPaintTime] = [0, 0];
  const fetch = window.fetch.bind(window);
  window.fetch = (...request) => {
    pendingRequestCount++;
    return fetch(...request).finally(() => pendingRequestCount--);
  };
  const recordPaint = () => requestAnimationFrame(() => setTimeout(() => (lastPaintTime = performance.now())));
  new MutationObserver(recordPaint).observe(document, { childList: true, subtree: true });

  const isIdle = () =>
    lastPaintTime > 0 &&
    pendingRequestCount === 0 &&
    performance.now() - lastPaintTime > 250 &&
    document.querySelector("main") &&
    !document.querySelector(".loading");
  window.loadMetrics = (async () => {
    while (!isIdle()) await new Promise((resolve) => setTimeout(resolve, 50));
    const calls = (performance.getEntriesByType("resource") as PerformanceResourceTiming[]).filter(
      ({ initiatorType }) => initiatorType === "fetch",
    );
    const bytes = calls.reduce((sum, { decodedBodySize }) => sum + decodedBodySize, 0);
    return { ms: lastPaintTime, KB: bytes / 1000, elements: document.querySelectorAll("*").length };
  })();
}
