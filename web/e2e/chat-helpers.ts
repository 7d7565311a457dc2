import type { Page } from "@playwright/test";
import { callApi } from "./roost";

export const sessionsPath = "/v1/ws/admin/agent/sessions";

/** Creates a session, waits for its first answer, and returns its ID. */
export async function startSession(page: Page, prompt: string, cwd = ".") {
  return (await callApi<{ sessionId: string }>(page, `POST ${sessionsPath}/wait`, { prompt, cwd })).sessionId;
}

export const getComposer = (page: Page) => page.getByRole("textbox", { name: "Message" });

export async function sendMessage(page: Page, text: string) {
  await getComposer(page).fill(text);
  await getComposer(page).press("Enter");
}

export const markdownAnswer = `Here are the **plans**, with \`seats\` counted monthly:

| Plan | Seats | Price |
|---|--:|--:|
| Team | 10 | $90 |
| Company | 100 | $700 |

\`\`\`python
def price(seats):
    # Larger teams pay less for each seat.

    return seats * (7 if seats >= 100 else 9)
\`\`\`

1. Pick a plan.
2. Invite your team.
`;
