// The worker. All its tabs' watches go through its one stream, which leaves five connections for calls.
import { Code, ConnectError } from "@connectrpc/connect";
import type { OpenChannelResponse } from "../gen/driga/v1/browser_service_pb";
import { Channel } from "./channel";
import type { Call, Login, ToTab, ToWorker } from "./messages";

const RETRY_MS = [100, 250, 500, 1000];
const SLOWEST_RETRY_MS = 2000;

/** A port of the shared worker, or the whole scope of a tab's own worker. */
type Tab = Pick<MessagePort, "onmessage"> & { postMessage(message: ToTab): void };

interface Reader {
  tab: Tab;
  id: number;
}

interface Watch {
  /** Set on a watch that other tabs may join. */
  key?: string;
  readers: Reader[];
  last?: Uint8Array;
}

const tabs = new Set<Tab>();
const watches = new Map<number, Watch>();
let status: ToTab & { kind: "state" } = { kind: "state", state: "connecting" };
let login: Login | undefined;
let channel: Channel | undefined;
let lastId = 0;
let retryNow = () => {};

const send = (tab: Tab, message: ToTab) => tab.postMessage(message);

function announce(next: Omit<typeof status, "kind">) {
  watches.clear();
  if (next.state === status.state) return;
  status = { kind: "state", ...next };
  for (const tab of tabs) send(tab, status);
}

function deliver({ watchId, event }: OpenChannelResponse) {
  if (event.case === "opened") {
    const { demo, script, restartCommand } = event.value;
    announce({ state: "live", collector: { demo, script, restartCommand } });
  }
  const watch = watches.get(watchId);
  if (watch && event.case === "message") {
    // A copy, since a view would take the whole of the stream's buffer to each tab.
    watch.last = event.value.slice();
    for (const { tab, id } of watch.readers) send(tab, { kind: "message", id, message: watch.last });
  } else if (watch && event.case === "ended") {
    watches.delete(watchId);
    const { code, message } = event.value;
    for (const { tab, id } of watch.readers) send(tab, { kind: "ended", id, code, message });
  }
}

async function stayConnected(own: Login) {
  login = own;
  channel?.close();
  announce({ state: "connecting" });
  for (let failures = 0; login === own; failures++) {
    channel = new Channel(own.token);
    const code = await channel.run(deliver).catch((error) => ConnectError.from(error).code);
    if (login !== own) return;
    // The collector denies permission to an origin that has been removed from `web.origins`.
    const isRefused = code === Code.Unauthenticated || code === Code.PermissionDenied;
    if (isRefused || Date.now() >= own.expiresAt) return announce({ state: "expired" });
    if (status.state === "live") failures = 0;
    announce({ state: "reconnecting" });
    await new Promise<void>((resume) => {
      retryNow = resume;
      setTimeout(resume, RETRY_MS[failures] ?? SLOWEST_RETRY_MS);
    });
  }
}

function start(reader: Reader, { shared, ...call }: Call) {
  if (status.state !== "live") return;
  const key = shared ? `${call.method} ${call.unseen} ${call.request}` : undefined;
  const same = [...watches.values()].find((watch) => shared && watch.key === key);
  if (same) {
    same.readers.push(reader);
    if (same.last) send(reader.tab, { kind: "message", id: reader.id, message: same.last });
  } else {
    watches.set(++lastId, { key, readers: [reader] });
    channel?.start({ id: lastId, ...call });
  }
}

function stop(isLeaving: (reader: Reader) => boolean) {
  for (const [id, watch] of watches) {
    watch.readers = watch.readers.filter((reader) => !isLeaving(reader));
    if (watch.readers.length > 0) continue;
    watches.delete(id);
    channel?.stop(id);
  }
}

function hear(tab: Tab, message: ToWorker) {
  switch (message.kind) {
    case "hello":
      navigator.locks.request(message.lock, () => {
        tabs.delete(tab);
        stop((reader) => reader.tab === tab);
      });
      break;
    case "login":
      if (message.login.token !== login?.token) stayConnected(message.login);
      if (!tabs.has(tab)) send(tab, status);
      tabs.add(tab);
      break;
    case "wake":
      channel?.closeIfSilent();
      retryNow();
      break;
    case "start":
      start({ tab, id: message.id }, message.call);
      break;
    case "stop":
      stop((reader) => reader.tab === tab && reader.id === message.id);
  }
}

function listenTo(tab: Tab) {
  tab.onmessage = ({ data }) => hear(tab, data);
}

if ("onconnect" in self) addEventListener("connect", (event) => (event as MessageEvent).ports.forEach(listenTo));
else listenTo(self as unknown as Tab);
