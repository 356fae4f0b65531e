// What tabs and their worker say to each other.

/** `expired` follows a login that ran out or was ended, and `linkRefused` a link that was used before or too late. */
export type State = "connecting" | "live" | "reconnecting" | "loggedOut" | "expired" | "linkRefused";

export interface Login {
  token: string;
  expiresAt: number;
}

/** What a channel says of the collector when it opens. */
export interface Collector {
  demo: boolean;
  script?: string;
  restartCommand?: string | undefined;
}

export interface Call {
  method: string;
  request: Uint8Array;
  /** The tab is hidden. */
  unseen: boolean;
  /** Each answer is a whole snapshot, so tabs that ask the same can share one watch. */
  shared: boolean;
}

export type ToWorker =
  /** The tab holds the Web Lock of this name for as long as it lives. */
  | { kind: "hello"; lock: string }
  | { kind: "login"; login: Login }
  /** The tab is shown again, or the network is back. */
  | { kind: "wake" }
  | { kind: "start"; id: number; call: Call }
  | { kind: "stop"; id: number };

export type ToTab =
  /** Any state but `live` ends every watch. */
  | { kind: "state"; state: State; collector?: Collector }
  | { kind: "message"; id: number; message: Uint8Array }
  | { kind: "ended"; id: number; code: number; message: string };
