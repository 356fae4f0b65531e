import { useLayoutEffect, useReducer, useRef } from "preact/hooks";

/** One value that components anywhere can follow. It lives in memory only. */
export class Store<T> {
  readonly #listeners = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.#listeners) listener();
  }

  subscribe(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => void this.#listeners.delete(listener);
  }
}

/** Draws the component again only when the part that it picks has changed. */
export function usePart<T, Part>(store: Store<T>, pick: (value: T) => Part): Part {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const part = pick(store.value);
  const shown = useRef({ pick, part });
  shown.current = { pick, part };
  useLayoutEffect(() => {
    const check = () => Object.is(shown.current.pick(store.value), shown.current.part) || redraw();
    check();
    return store.subscribe(check);
  }, [store]);
  return part;
}

export function useStore<T>(store: Store<T>): T {
  return usePart(store, (value) => value);
}
