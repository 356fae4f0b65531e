// What a tab remembers of how its pages were left. It outlasts a reload, so it holds only positions and
// what the address shows too, and never a conversation's text or a draft.

import { useState } from "preact/hooks";

const KEY = "driga.pages";
/** How many values are remembered. Adding another forgets the oldest. */
const MOST = 500;

/** An address that is typed or followed opens afresh. */
function saved(): [string, unknown][] {
  const [arrival] = performance.getEntriesByType("navigation") as PerformanceNavigationTiming[];
  try {
    return arrival?.type === "navigate" ? [] : JSON.parse(sessionStorage.getItem(KEY) ?? "[]");
  } catch {
    return [];
  }
}

const values = new Map(saved());

// A phone may discard a hidden tab without a further event.
const save = () => sessionStorage.setItem(KEY, JSON.stringify([...values].slice(-MOST)));
addEventListener("pagehide", save);
document.addEventListener("visibilitychange", save);

export const recall = <T>(name: string) => values.get(name) as T | undefined;

export function remember(name: string, value: unknown): void {
  values.delete(name);
  values.set(name, value);
}

/** State that is as it was left when its component is shown again. */
export function useRecalled<T>(name: string, initial: T): [T, (value: T) => void] {
  const [value, setValue] = useState(() => recall<T>(name) ?? initial);
  const set = (next: T) => {
    remember(name, next);
    setValue(next);
  };
  return [value, set];
}
