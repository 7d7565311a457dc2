// Measures frame times of a 1,000-message chat while an answer streams: npx playwright test -c e2e/bench.config.ts
import type { Page } from "@playwright/test";
import { markdownAnswer, sendMessage, sessionsPath, startSession } from "./chat-helpers";
import { callApi, expect, test } from "./roost";

for (const messageCount of [2, 1000]) {
  test(`streaming under ${messageCount} messages`, async ({ page, model }) => {
    model.script = () => ({ text: markdownAnswer });
    const id = await startSession(page, "Question 1");
    for (let i = 2; i <= messageCount / 2; i++)
      await callApi(page, `POST ${sessionsPath}/${id}/messages/wait`, { prompt: `Question ${i}` });

    const startTime = Date.now();
    await page.goto(`/w/admin/s/${id}`);
    await page.locator("article").last().waitFor();
    const openMs = Date.now() - startTime;
    await loadAllExchanges(page, messageCount / 2);

    model.script = () => ({ text: `${markdownAnswer}\n`.repeat(12) + "The end.", wordDelayMs: 10 });
    const cdp = await page.context().newCDPSession(page);
    await cdp.send("Performance.enable", { timeDomain: "threadTicks" });
    const getCpuMs = async () =>
      (await cdp.send("Performance.getMetrics")).metrics.find((m) => m.name === "TaskDuration")!.value * 1000;
    await sendMessage(page, "Once more, at length");
    await page.locator(".chat-stop").waitFor();
    const startCpuMs = await getCpuMs();
    const frames = (await page.evaluate(measureFrameTimes)).sort((a, b) => a - b);
    const elapsedCpuMs = (await getCpuMs()) - startCpuMs;
    await expect(page.getByText("The end.")).toBeInViewport();

    const getPercentile = (fraction: number) => frames[Math.floor(fraction * (frames.length - 1))]!.toFixed(1);
    console.log(
      `${messageCount} messages: opened in ${openMs} ms; ${frames.length} frames, median ${getPercentile(0.5)} ms, p95 ${getPercentile(0.95)}, ` +
        `p99 ${getPercentile(0.99)}, worst ${getPercentile(1)}; main thread ${(elapsedCpuMs / frames.length).toFixed(1)} ms of CPU a frame`,
    );
  });
}

async function loadAllExchanges(page: Page, exchangeCount: number) {
  for (let visibleCount; (visibleCount = await page.locator("article").count()) < exchangeCount;) {
    await page.locator(".chat-load-earlier").click();
    await page.locator("article").nth(visibleCount).waitFor({ state: "attached" });
  }
}

/** Runs in the page, and returns the intervals between frames while the Stop button is mounted. */
async function measureFrameTimes() {
  const stopButton = document.querySelector(".chat-stop")!;
  const times: number[] = [];
  while (stopButton.isConnected) times.push(await new Promise(requestAnimationFrame));
  return times.slice(1).map((time, i) => time - times[i]!);
}
