// The order of the Sessions table, by the column that the user chose.

import type { Session } from "../gen/driga/v1/session_pb";
import { millis } from "../lib/clock";
import * as words from "../lib/words";

type Value = string | number | undefined;
type Key = (session: Session) => Value;

/** Numbers are negated where the largest should come first. */
const negated = (value: number | undefined) => value && -value;
const since: Key = (it) => millis(it.stateSince);

/** A later key settles the ties of an earlier one. */
export const COLUMNS: [name: string, style: string, keys: Key[]][] = [
  ["Session", "", [words.name]],
  ["State", "", [(it) => it.urgency, since]],
  ["For", "number", [since]],
  ["Project", "from-medium", [(it) => words.project(it.project)]],
  ["Agent", "from-large", [(it) => it.agent]],
  ["Activity", "from-large", [(it) => negated(millis(it.activeAt))]],
  ["Context", "number from-large", [(it) => negated(words.contextShare(it))]],
  ["Tokens", "number from-medium", [(it) => negated(words.total(it.tokens))]],
  ["Cost", "number from-small", [(it) => negated(it.costUsd)]],
];

/** What is not known comes last, either way round. Ties keep the collector's order. */
export function sorted<Row extends { session: Session }>(rows: Row[], keys: Key[], isReversed: boolean): Row[] {
  const compare = (a: Value, b: Value) => {
    if (a === undefined || b === undefined) return Number(a === undefined) - Number(b === undefined);
    return (typeof a === "string" ? a.localeCompare(String(b)) : a - Number(b)) * (isReversed ? -1 : 1);
  };
  const keyed = rows.map((row) => ({ row, values: keys.map((key) => key(row.session)) }));
  keyed.sort((a, b) => a.values.reduce<number>((order, value, at) => order || compare(value, b.values[at]), 0));
  return keyed.map(({ row }) => row);
}
