// The token lives in localStorage, which tabs share and which, unlike a cookie, no other port can read.
import { timestampMs } from "@bufbuild/protobuf/wkt";
import { createClient } from "@connectrpc/connect";
import { BrowserService } from "../gen/driga/v1/browser_service_pb";
import type { Login } from "./messages";
import { transport } from "./transport";

const KEY = "driga.login";
const LINK = "#login=";

export function storedLogin(): Login | undefined {
  try {
    return JSON.parse(localStorage.getItem(KEY) ?? "");
  } catch {
    return undefined;
  }
}

const listeners: (() => void)[] = [];

/** Calls back when this tab or another logs in. */
export function onLogin(listener: () => void) {
  listeners.push(listener);
  addEventListener("storage", (event) => event.key === KEY && listener());
}

/** Takes a whole link, its secret or its code. */
export async function logIn(given: string): Promise<void> {
  const secret = given.split(LINK).at(-1)?.trim();
  const installed = matchMedia("(display-mode: standalone)").matches;
  const anonymous = transport(async () => undefined);
  const { token, expiresAt } = await createClient(BrowserService, anonymous).logIn({ secret, installed });
  localStorage.setItem(KEY, JSON.stringify({ token, expiresAt: expiresAt ? timestampMs(expiresAt) : 0 }));
  for (const listener of listeners) listener();
}

async function exchangeLink(): Promise<"none" | "accepted" | "refused"> {
  const { hash } = location;
  if (!hash.startsWith(LINK)) return "none";
  history.replaceState(null, "", location.pathname + location.search);
  return logIn(hash).then(
    () => "accepted",
    () => "refused",
  );
}

/** What became of the link that opened this page. */
export const link = exchangeLink();

// A link pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => location.hash.startsWith(LINK) && location.reload());
