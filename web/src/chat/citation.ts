import type { Passage } from "./exchange";

/** A document page and all passages quoted from it. */
export type Citation = { filename: string; page: number; locator?: string; isAttachment: boolean; quotes: string[] };

export function groupCitations(passages: readonly Passage[]): Citation[] {
  const pages = new Map<string, Citation>();
  for (const { filename, page_number: page, locator, chunk_id, text } of passages) {
    const isAttachment = chunk_id.startsWith("attachment:");
    const key = `${isAttachment}:${page}:${filename}`;
    const citation = pages.get(key) ?? { filename, page, locator, isAttachment, quotes: [] };
    if (!citation.quotes.includes(text)) citation.quotes.push(text);
    pages.set(key, citation);
  }
  return [...pages.values()];
}

export const isPdf = ({ filename }: Citation) => /\.pdf$/i.test(filename);

export function formatLocation(citation: Citation): string {
  return (!isPdf(citation) && citation.locator) || `p. ${citation.page}`;
}

/** Splits text into alternating unquoted and quoted segments. quotes may overlap; those not in text are ignored. */
export function splitByQuotes(text: string, quotes: readonly string[]): string[] {
  const matches = quotes
    .map((quote) => ({ start: text.indexOf(quote), length: quote.length }))
    .filter((match) => match.start >= 0);
  const segments: string[] = [];
  let offset = 0;
  for (const { start, length } of matches.sort((a, b) => a.start - b.start)) {
    if (start + length <= offset) continue;
    segments.push(text.slice(offset, start), text.slice(Math.max(offset, start), start + length));
    offset = start + length;
  }
  return [...segments, text.slice(offset)];
}
