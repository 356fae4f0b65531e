import { useLayoutEffect, useRef } from "preact/hooks";
import { recall, remember } from "./recall";

/** Once nothing is loading, a position that the content is too short for is given up after this long. */
const PATIENCE_MS = 5000;

/** Keeps an element at `top` while its content arrives, until that is complete or something else scrolls it. */
function restore(element: HTMLElement, top: number, signal: AbortSignal, onDone: () => void): void {
  let [placed, loadingAt] = [-1, performance.now()];
  const step = () => {
    if (signal.aborted) return;
    const end = element.scrollHeight - element.clientHeight;
    const wasMoved = placed >= 0 && Math.abs(element.scrollTop - Math.min(placed, end)) > 1;
    const isLoading = element.querySelector(".loading") !== null;
    if (isLoading) loadingAt = performance.now();
    if (!wasMoved) element.scrollTop = top;
    const isThere = top === 0 || (placed >= top - 1 && !isLoading);
    placed = element.scrollTop;
    const isDone = wasMoved || isThere || performance.now() - loadingAt > PATIENCE_MS;
    // The browser's own anchoring would look like the user's scrolling.
    element.style.overflowAnchor = isDone ? "" : "none";
    if (isDone) onDone();
    else requestAnimationFrame(step);
  };
  step();
}

const nameOf = (what: string) => `scroll ${what}`;

export const wasScrolled = (what: string) => recall(nameOf(what)) !== undefined;

/** Gives the ref for an element that scrolls back to where it was when it last showed `what`. */
export function useKeptScroll(what: string) {
  const ref = useRef<HTMLDivElement>(null);
  const shown = useRef<string>(undefined);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return undefined;
    const [name, showing] = [nameOf(what), new AbortController()];
    const follow = () => element.addEventListener("scroll", () => remember(name, element.scrollTop), showing);
    const top = recall<number>(name) ?? 0;
    // A new element is at the top already, and measuring it would hold up the first frame.
    if (top === 0 && shown.current === undefined) follow();
    else restore(element, top, showing.signal, follow);
    shown.current = what;
    return () => showing.abort();
  }, [what]);
  return ref;
}
