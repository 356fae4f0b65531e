// A scanned login link opens a new tab. It goes on to the item whose alert sent the user to log in.
import { link } from "../connection";
import { adjust, route } from "../lib/route";

const KEY = "driga.wantedItem";
const WANTED_FOR_MS = 15 * 60_000;

/** Returns what forgets it again. */
export function rememberItem(): () => void {
  const { item } = route.value;
  if (item) localStorage.setItem(KEY, JSON.stringify({ item, until: Date.now() + WANTED_FOR_MS }));
  return () => localStorage.removeItem(KEY);
}

// Read before the login, which makes the waiting tab forget it.
const wanted = localStorage.getItem(KEY);
link.then((outcome) => {
  if (outcome !== "accepted" || !wanted) return;
  localStorage.removeItem(KEY);
  const { item, until } = JSON.parse(wanted);
  if (Date.now() < until) adjust({ item });
});
