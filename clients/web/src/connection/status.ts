import { useEffect, useState } from "preact/hooks";
import type { Collector, State } from "./messages";

/** Also describes the last collector that answered. */
export interface Connection extends Collector {
  state: State;
}

let current: Connection = { state: "connecting", demo: false };
const listeners = new Set<() => void>();

let hasSettled = false;

/** The first attempt to connect is still under way. */
export const isStarting = () => !hasSettled;
export const isLive = () => current.state === "live";

export function setConnection(state: State, collector?: Collector) {
  current = { ...current, ...collector, state };
  hasSettled ||= state !== "connecting";
  for (const listener of [...listeners]) listener();
}

export function onConnection(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useConnection(): Connection {
  const [connection, set] = useState(current);
  useEffect(() => {
    set(current);
    return onConnection(() => set(current));
  }, []);
  return connection;
}
