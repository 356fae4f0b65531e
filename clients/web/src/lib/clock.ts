import type { Timestamp } from "@bufbuild/protobuf/wkt";
import { Store, usePart } from "./store";
import { SECOND } from "./units";

export const ticks = new Store(0);
const tick = () => document.hidden || ticks.set(ticks.value + 1);
setInterval(tick, SECOND);
document.addEventListener("visibilitychange", tick);

/** Something worked out from the time, kept current while the tab is visible. */
export function useNow<T>(pick: (now: number) => T): T {
  return usePart(ticks, () => pick(Date.now()));
}

export function millis(at: Timestamp): number;
export function millis(at: Timestamp | undefined): number | undefined;
export function millis(at: Timestamp | undefined): number | undefined {
  return at && Number(at.seconds) * SECOND + Math.floor(at.nanos / 1e6);
}

declare const Temporal: { Now: { timeZoneId(): string } } | undefined;

/** Intl loads a locale's formats first, which would hold up the first frame. */
export const timeZone =
  typeof Temporal === "undefined" ? Intl.DateTimeFormat().resolvedOptions().timeZone : Temporal.Now.timeZoneId();

export const hourAndMinute = (at: number) => new Date(at).toTimeString().slice(0, 5);
export const timeOfDay = (at: number) => new Date(at).toTimeString().slice(0, 8);
export const monthAndDay = (at: number) => new Date(at).toLocaleDateString("en-US", { month: "short", day: "numeric" });
