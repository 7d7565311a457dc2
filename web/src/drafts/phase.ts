import type { Schemas } from "../api/client";
import { formatCount } from "../ui/format";
import type { Tone } from "../ui/states";

export type Bot = Schemas["Bot"];
export type Phase = Schemas["DraftStatus"]["phase"];

export const draftsPath = "/api/v1/agents/user/";

export const phaseBadges: Record<Phase, { label: string; tone?: Tone }> = {
  creating: { label: "Starting up…" },
  warming: { label: "Getting ready…" },
  ready: { label: "Ready to chat!", tone: "success" },
  error: { label: "Setup failed", tone: "error" },
};

export const isWarming = (phase?: string) => phase === "creating" || phase === "warming";

/** Returns the milliseconds until draft expires. expires_at is in UTC but has no zone suffix. */
export const getRemainingMs = (draft: Bot) => Date.parse(`${draft.expires_at}Z`) - Date.now();

export function formatRemainingTime(draft: Bot): string {
  const minutes = Math.round(getRemainingMs(draft) / 60_000);
  if (minutes < 1) return "under a minute left";
  if (minutes < 60) return `${formatCount(minutes, "minute")} left`;
  const hours = Math.round(minutes / 60);
  return `${hours < 48 ? formatCount(hours, "hour") : formatCount(Math.round(hours / 24), "day")} left`;
}

/** Poll intervals by elapsed warm-up time. Most warm-ups finish within one second. */
const pollSchedule = [
  { untilMs: 1_000, intervalMs: 100 },
  { untilMs: 10_000, intervalMs: 1_000 },
  { untilMs: 60_000, intervalMs: 3_000 },
  { untilMs: 300_000, intervalMs: 5_000 },
];

/** The client time at which each warm-up was first observed, by draft ID. */
const warmUpStartTimes = new Map<string, number>();

export const resetWarmUpTimer = (id: string) => void warmUpStartTimes.delete(id);

/** Returns the poll interval for the warm-up of draft id, or undefined after it has timed out. */
export function getWarmUpPollInterval(id: string): number | undefined {
  const startTime = warmUpStartTimes.get(id) ?? Date.now();
  warmUpStartTimes.set(id, startTime);
  return pollSchedule.find(({ untilMs }) => Date.now() - startTime < untilMs)?.intervalMs;
}

/** Returns the poll interval for an idle draft. Polling lets the server's clock, not the client's, determine expiry. */
export const getIdlePollInterval = (draft: Bot) => (getRemainingMs(draft) > 60_000 ? 60_000 : 2_000);
