// Formats times and amounts, and picks icons. Words for states come from the collector's `display` fields.

import { ItemKind } from "../gen/driga/v1/inbox_service_pb";
import { type Project, Reason, type Session, State } from "../gen/driga/v1/session_pb";
import type { Spend, Tokens } from "../gen/driga/v1/usage_pb";
import { DAY, HOUR, MINUTE, SECOND } from "./units";

export const MISSING = "–";

/** A symbol and its colour. Each state has one, and so has each kind of item. */
export type Shape =
  "waiting" | "working" | "finished" | "idle" | "failed" | "stalled" | "ended" | "dead" | "unknown" | "warning";

const SHAPES: Partial<Record<State, Shape>> = {
  [State.WAITING]: "waiting",
  [State.WORKING]: "working",
  [State.IDLE]: "idle",
  [State.FAILED]: "failed",
  [State.STALLED]: "stalled",
  [State.ENDED]: "ended",
  [State.DEAD]: "dead",
};

export function shape(state: State, reason?: Reason): Shape {
  return state === State.IDLE && reason === Reason.FINISHED ? "finished" : (SHAPES[state] ?? "unknown");
}

const ITEM_SHAPES: Partial<Record<ItemKind, Shape>> = {
  [ItemKind.FINISHED]: "finished",
  [ItemKind.FAILED]: "failed",
  [ItemKind.UNDELIVERED]: "failed",
  [ItemKind.DEAD]: "dead",
  [ItemKind.CUT_OFF]: "dead",
  [ItemKind.STALLED]: "stalled",
  [ItemKind.LONG_CALL]: "stalled",
  [ItemKind.OVERLAP]: "warning",
  [ItemKind.WORKTREE_OVERLAP]: "warning",
  [ItemKind.LOW_DISK]: "warning",
  [ItemKind.LOW_MEMORY]: "warning",
  [ItemKind.QUOTA]: "warning",
  [ItemKind.QUOTA_RESET]: "finished",
};

export const itemShape = (kind: ItemKind): Shape => ITEM_SHAPES[kind] ?? "waiting";

export const project = (it: Project | undefined) => it && (it.worktree ? `${it.name} (${it.worktree})` : it.name);

export function duration(length: number): string {
  if (length < MINUTE) return `${Math.floor(Math.max(length, 0) / SECOND)}s`;
  if (length < HOUR) return `${Math.floor(length / MINUTE)}m`;
  return length < 2 * DAY ? `${Math.floor(length / HOUR)}h` : `${Math.floor(length / DAY)}d`;
}

/** Minutes and seconds, as in 29:58. */
export function countdown(length: number): string {
  const seconds = Math.max(0, Math.ceil(length / SECOND));
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

/** Three figures: 950, 12.3k, 1.20M. */
export function amount(number: bigint | number | undefined): string {
  if (number === undefined) return MISSING;
  for (const [index, unit] of ["T", "B", "M", "k"].entries()) {
    const value = Number(number) / 1000 ** (4 - index);
    if (value >= 0.9995) return value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0) + unit;
  }
  return String(number);
}

export const exact = (number: bigint | number) => String(number).replace(/\B(?=(\d{3})+$)/g, ",");

export function dollars(value: number | undefined): string {
  if (value === undefined) return MISSING;
  const cents = Math.round(value * 100);
  if (cents === 0 && value > 0) return "<$0.01";
  return `$${exact(Math.floor(cents / 100))}.${String(cents % 100).padStart(2, "0")}`;
}

/** A cost that leaves out unpriced tokens is only a lower bound. */
export function cost(spend: Spend | undefined): string {
  if (spend?.costUsd === undefined || spend.unpricedTokens === 0n) return dollars(spend?.costUsd);
  const known = dollars(spend.costUsd);
  return `at least ${known.startsWith("<") ? `$${spend.costUsd.toFixed(4)}` : known}`;
}

export const total = (it: Tokens | undefined) => it && Number(it.input + it.output + it.cacheRead + it.cacheWrite);

export function contextShare({ contextTokens, contextWindow }: Session): number | undefined {
  return contextTokens !== undefined && contextWindow
    ? (Number(contextTokens) * 100) / Number(contextWindow)
    : undefined;
}

export const percent = (value: number | undefined) => (value === undefined ? MISSING : `${value.toFixed(0)}%`);

/** The share of the window that is used, or the size when the window is not known. */
export function context(session: Session): string {
  const share = contextShare(session);
  return share === undefined ? amount(session.contextTokens) : percent(share);
}

export function bytes(size: bigint | number | undefined): string {
  if (size === undefined) return MISSING;
  const power = Math.min(4, Math.floor(Math.log2(Math.max(Number(size), 1)) / 10));
  const value = Number(size) / 1024 ** power;
  return `${value.toFixed(power > 0 && value < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function count(number: number | bigint, noun: string, plural = pluralOf(noun)): string {
  return `${exact(number)} ${Number(number) === 1 ? noun : plural}`;
}

const pluralOf = (noun: string) => noun + (/(s|x|ch|sh)$/.test(noun) ? "es" : "s");

export const capital = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** Whichever of the parts there are, with dots between them. */
export const phrases = (...parts: (string | false | undefined)[]) => parts.filter(Boolean).join(" · ");
