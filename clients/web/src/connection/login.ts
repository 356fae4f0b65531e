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

/** Calls back when another tab logs in. */
export function onLogin(listener: () => void) {
  addEventListener("storage", (event) => event.key === KEY && listener());
}

async function exchangeLink(): Promise<"none" | "accepted" | "refused"> {
  if (!location.hash.startsWith(LINK)) return "none";
  const secret = location.hash.slice(LINK.length);
  history.replaceState(null, "", location.pathname + location.search);
  try {
    const anonymous = transport(async () => undefined);
    const { token, expiresAt } = await createClient(BrowserService, anonymous).logIn({ secret });
    localStorage.setItem(KEY, JSON.stringify({ token, expiresAt: expiresAt ? timestampMs(expiresAt) : 0 }));
    return "accepted";
  } catch {
    return "refused";
  }
}

/** What became of the link that opened this page. */
export const link = exchangeLink();

// A link pasted into an open tab changes only the fragment.
addEventListener("hashchange", () => location.hash.startsWith(LINK) && location.reload());
