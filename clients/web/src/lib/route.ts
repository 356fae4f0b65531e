import { recall, remember } from "./recall";
import { Store, useStore } from "./store";

/** In the order of their keys, from 0. The first four are the terminal client's tabs. */
export const PAGES = ["flow", "projects", "machines", "usage", "chat", "history"] as const;
export type Page = (typeof PAGES)[number];

const PARAMETERS = [
  "view",
  "session",
  "project",
  "find",
  "sort",
  "range",
  "from",
  "to",
  "history",
  "machine",
  "chat",
  "diff",
  "scope",
  "at",
  "log",
  "entry",
  "item",
] as const;
/** The history's query is in the fragment, which a browser sends to no server. */
const IN_FRAGMENT = ["q", "regex", "tools", "file", "in", "agent", "days"] as const;
type Parameter = (typeof PARAMETERS | typeof IN_FRAGMENT)[number];
export type Route = { page: Page } & { [Name in Parameter]?: string | undefined };

function read(): Route {
  const query = new URLSearchParams(location.search);
  const route: Route = { page: PAGES.find((page) => location.pathname === `/${page}`) ?? "flow" };
  for (const name of PARAMETERS) route[name] = query.get(name) ?? undefined;
  const fragment = new URLSearchParams(location.hash.slice(1));
  for (const name of IN_FRAGMENT) route[name] = fragment.get(name) ?? undefined;
  return route;
}

export const route = new Store(read());
addEventListener("popstate", () => route.set(read()));

export const useRoute = () => useStore(route);

const dockCoversPage = matchMedia("(width < 760px)");

/** How a page is set up, which it still is when the user comes back to it. */
const SETTINGS = ["view", "session", "project", "find", "sort", "range", "from", "to", "history"] as const;
const partOf = (names: readonly Parameter[]) => Object.fromEntries(names.map((name) => [name, route.value[name]]));
/** The history's last query is kept in memory only. */
let lastSearch: Partial<Route> = {};

function noteSettings(): void {
  remember(`settings ${route.value.page}`, partOf(SETTINGS));
  if (route.value.page === "history") lastSearch = partOf(IN_FRAGMENT);
}
noteSettings();
route.subscribe(noteSettings);

/** A page as it was left, without a filter that could hide what a link points at. */
function settingsFor({ page, session, project }: Partial<Route>): Partial<Route> {
  const settings = { ...recall<Partial<Route>>(`settings ${page}`), ...(page === "history" && lastSearch) };
  return session || project ? { ...settings, find: undefined } : settings;
}

/** Only the machine and the docked conversation carry over to another page, and the dock only if it leaves room. */
function changed(change: Partial<Route>): Route {
  const { page, machine, chat } = route.value;
  const kept = change.page && change.page !== page ? { ...settingsFor(change), page, machine, chat } : route.value;
  // A link to a page or a session leaves the diff that covers it.
  const uncovered = (change.page || change.session || change.log || "diff" in change) && {
    diff: undefined,
    scope: undefined,
  };
  // An entry belongs to one session, and choosing a page or a session closes a conversation.
  const closed = {
    ...("session" in change && { entry: undefined }),
    ...((change.page || change.session) && { log: undefined, item: undefined }),
  };
  return {
    ...kept,
    ...uncovered,
    ...closed,
    // `at` is how far a conversation has been read, which means nothing once another place is opened.
    ...((change.page || change.session || "log" in change || "entry" in change) && { at: undefined }),
    ...(change.page && dockCoversPage.matches && { chat: undefined }),
    // In so narrow a window a detail covers its page too, and the page's own tab uncovers it.
    ...(change.page === page && dockCoversPage.matches && { session: undefined, project: undefined }),
    ...change,
  };
}

export function href(change: Partial<Route>): string {
  const next = changed(change);
  const encoded = (names: readonly Parameter[]) =>
    new URLSearchParams(names.flatMap((name) => (next[name] ? [[name, next[name]]] : []))).toString();
  const [query, fragment] = [encoded(PARAMETERS), encoded(IN_FRAGMENT)];
  return `/${next.page === "flow" ? "" : next.page}${query && `?${query}`}${fragment && `#${fragment}`}`;
}

/** Goes somewhere that the back button returns from. */
export function go(change: Partial<Route>): void {
  if (href(change) === href({})) return;
  // The back button must return to the latest adjustment, which the address may not have followed yet.
  history.replaceState(history.state, "", href({}));
  history.pushState(null, "", href(change));
  route.set(changed(change));
}

let pendingAddress: number | undefined;

/** Changes the selection or the filter in place. Browsers limit how often the address may change, so it follows. */
export function adjust(change: Partial<Route>): void {
  route.set(changed(change));
  clearTimeout(pendingAddress);
  pendingAddress = window.setTimeout(() => history.replaceState(null, "", href({})), 60);
}
