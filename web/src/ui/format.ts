const relativeTimeFormat = new Intl.RelativeTimeFormat("en", { numeric: "auto" });
const minuteMs = 60_000,
  hourMs = 60 * minuteMs,
  dayMs = 24 * hourMs;

/** Formats epochMs as "3 hours ago" or "in 2 days", or as a date if it is more than a month from now. */
export function formatRelativeTime(epochMs: number): string {
  const offsetMs = epochMs - Date.now();
  const distanceMs = Math.abs(offsetMs);
  if (distanceMs < minuteMs) return offsetMs > 0 ? "in under a minute" : "just now";
  if (distanceMs < hourMs) return relativeTimeFormat.format(Math.round(offsetMs / minuteMs), "minute");
  if (distanceMs < 2 * dayMs) return relativeTimeFormat.format(Math.round(offsetMs / hourMs), "hour");
  if (distanceMs < 31 * dayMs) return relativeTimeFormat.format(Math.round(offsetMs / dayMs), "day");
  return new Date(epochMs).toLocaleDateString(undefined, { dateStyle: "medium" });
}

export function formatBytes(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function formatCount(n: number, noun: string): string {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

export function toSlug(name: string): string {
  const normalized = name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  return normalized
    .replace(/[^a-z0-9]+/g, "-")
    .slice(0, 40)
    .replace(/^-|-$/g, "");
}
