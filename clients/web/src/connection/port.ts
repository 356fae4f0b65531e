// A tab's line to the worker, which holds the one stream that carries every tab's watches.
import { ConnectError } from "@connectrpc/connect";
import { afterFirstAnswers } from "./firstAnswer";
import { link, onLogin, storedLogin } from "./login";
import type { Call, ToTab, ToWorker } from "./messages";
import { setConnection } from "./status";

interface Listener {
  message(message: Uint8Array): void;
  ended(error: ConnectError): void;
}

const ownScript = document.querySelector("script")?.getAttribute("src");
const workerScript = document.querySelector("meta[name=worker]")?.getAttribute("content") ?? "";
// Some phones have no shared workers, and a phone that suspends its tabs may end one without telling them.
const isPhone = location.protocol === "https:" && matchMedia("(pointer: coarse)").matches;
const line = afterFirstAnswers.then(() => {
  const isShared = "SharedWorker" in window && !isPhone;
  const options = { type: "module" } as const;
  const port = isShared ? new SharedWorker(workerScript, options).port : new Worker(workerScript, options);
  port.onmessage = hear;
  return port;
});
const send = (message: ToWorker) => line.then((port) => port.postMessage(message));
const listeners = new Map<number, Listener>();
let lastId = 0;

function hear({ data }: MessageEvent<ToTab>) {
  if (data.kind === "message") {
    listeners.get(data.id)?.message(data.message);
  } else if (data.kind === "ended") {
    listeners.get(data.id)?.ended(new ConnectError(data.message, data.code));
  } else if (data.collector && data.collector.script !== ownScript) {
    // The collector was upgraded, and no longer has this page's chunks.
    location.reload();
  } else {
    setConnection(data.state, data.collector);
  }
}

// A port has no event for its closing, but a lock is released however the tab ends.
const lock = crypto.randomUUID();
navigator.locks.request(lock, () => new Promise(() => send({ kind: "hello", lock })));
addEventListener("pageshow", (event) => event.persisted && location.reload());

const wake = () => document.hidden || send({ kind: "wake" });
for (const event of ["visibilitychange", "resume"]) document.addEventListener(event, wake);
addEventListener("online", wake);

async function shareLogin() {
  const outcome = await link;
  const login = storedLogin();
  if (login) send({ kind: "login", login });
  else setConnection(outcome === "refused" ? "linkRefused" : "loggedOut");
}
shareLogin();
onLogin(shareLogin);

/** Starts a watch on a live connection, and returns what stops it. */
export function start(call: Call, listener: Listener): () => void {
  const id = ++lastId;
  listeners.set(id, listener);
  send({ kind: "start", id, call });
  return () => {
    listeners.delete(id);
    send({ kind: "stop", id });
  };
}
