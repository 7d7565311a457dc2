import type { EventRow } from "./exchange";

export type EventSpec = [inputSeq: number, type: EventRow["event"]["type"], fields?: Partial<EventRow["event"]>];

/** Returns one row for each of events, with sequence numbers from 1. */
export function createRows(events: EventSpec[]): EventRow[] {
  return events.map(([inputSeq, type, fields], i) => ({
    seq: i + 1,
    inputSeq,
    createdAt: 0,
    event: { type, ...fields },
  }));
}
