import type { Schemas } from "../api/client";

export type Report = Schemas["Report"];
export type Amount = Report["total"];
export type Group = Report["days"][number];

export const getTokenCount = (amount: Amount) => amount.promptTokens + amount.completionTokens;

export const formatInteger = (n: number) => n.toLocaleString("en");

/** Amounts under $1 get three significant digits, so that a small cost is not rounded to zero. */
export function formatDollars(n: number): string {
  const needsExtraDigits = n > 0 && n < 1 && Number(n.toFixed(2)) !== n;
  return n.toLocaleString("en", {
    style: "currency",
    currency: "USD",
    maximumSignificantDigits: needsExtraDigits ? 3 : undefined,
  });
}

/** Formats the cost of amount. An unknown cost is never shown as zero. */
export function formatCost(amount: Amount): string {
  if (amount.calls > 0 && getTokenCount(amount) === 0) return "Not reported";
  if (amount.unpricedTokens === 0) return formatDollars(amount.cost);
  return amount.unpricedTokens === getTokenCount(amount) ? "Unpriced" : `${formatDollars(amount.cost)} + unpriced`;
}

/** Usage periods are in UTC, regardless of the user's time zone. */
export const formatUtcDate = (timestamp: string | number, options: Intl.DateTimeFormatOptions) =>
  new Date(timestamp).toLocaleDateString("en", { ...options, timeZone: "UTC" });

export const formatUtcDay = (timestamp: string | number) =>
  formatUtcDate(timestamp, { month: "short", day: "numeric" });
