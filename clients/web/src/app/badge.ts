import { useLayoutEffect } from "preact/hooks";
import type { Page } from "../lib/route";
import { capital } from "../lib/words";

const MARK = '<path d="m16 7 9 9-9 9-9-9z" fill="none" stroke="#fff" stroke-width="3" stroke-linejoin="round"/>';

function icon(waiting: number, live: boolean): string {
  const number = `<text x="16" y="24" font-family="sans-serif" font-size="22" font-weight="700" text-anchor="middle">${waiting > 9 ? "9+" : waiting}</text>`;
  const [fill, content] = !live ? ["#8a8f9a", MARK] : waiting > 0 ? ["#f5a524", number] : ["#23262d", MARK];
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32"><rect width="32" height="32" rx="7" fill="${fill}"/>${content}</svg>`;
  return `data:image/svg+xml,${encodeURIComponent(svg)}`;
}

/** Puts how many need the user in the tab's title and icon. A number that may be out of date is not shown. */
export function useBadge(page: Page, waiting: number, trouble: string | undefined): void {
  useLayoutEffect(() => {
    document.title = trouble ? `${trouble} · Driga` : `${waiting > 0 ? `(${waiting}) ` : ""}${capital(page)} · Driga`;
    document.querySelector("link[rel=icon]")?.setAttribute("href", icon(waiting, !trouble));
  }, [page, waiting, trouble]);
}
