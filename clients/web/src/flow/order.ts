// The columns of the Sessions table. The collector ranks the rows by each of them.

import type { SortRanks } from "../gen/driga/v1/flow_service_pb";

export type Column = [name: string, style: string, rank: Exclude<keyof SortRanks, `$${string}`>];

export const COLUMNS: Column[] = [
  ["Session", "", "name"],
  ["State", "", "state"],
  ["For", "number", "age"],
  ["Project", "from-medium", "project"],
  ["Agent", "from-large", "agent"],
  ["Activity", "from-large", "activity"],
  ["Context", "number from-large", "context"],
  ["Tokens", "number from-medium", "tokens"],
  ["Cost", "number", "cost"],
];

/** Amounts are ranked with the largest first. */
export const isDescending = ([name, style]: Column, isReversed: boolean) =>
  isReversed !== (style.includes("number") || name === "Activity");

/** A row with no rank comes last in either direction. Ties keep the collector's order. */
export function sorted<Row>(rows: Row[], rank: (row: Row) => number | undefined, isReversed: boolean): Row[] {
  const key = (row: Row) => {
    const place = rank(row);
    return place === undefined ? Number.MAX_SAFE_INTEGER : isReversed ? -place : place;
  };
  return rows.toSorted((a, b) => key(a) - key(b));
}
