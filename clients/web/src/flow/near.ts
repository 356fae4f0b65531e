import { useLayoutEffect, useState } from "preact/hooks";
import { ticks } from "../lib/clock";
import { useMeasure } from "../lib/size";

/** What is near moves this many pixels at a time, and reaches at least as far beyond the window. */
const STEP = 300;
/** In pixels. It stands in for a row's height until that is measured. */
const LEAST_ROW = 30;

/**
 * Tells whether a height within the page's one view of the sessions is in or near the window. A row that is not keeps
 * only its button, name and state: enough for the keyboard, a screen reader and the browser's search.
 */
export function useNear(view: { current: HTMLElement | null }): (y: number) => boolean {
  const [step, setStep] = useState(0);
  const [height, setHeight] = useState(() => innerHeight);
  useLayoutEffect(() => {
    const look = () => setStep(Math.max(0, Math.floor(-(view.current?.getBoundingClientRect().top ?? 0) / STEP)));
    const listening = new AbortController();
    document.addEventListener("scroll", look, { capture: true, signal: listening.signal });
    addEventListener("resize", () => setHeight(innerHeight), listening);
    // The shelf above can grow and shrink with no scrolling.
    const unsubscribe = ticks.subscribe(look);
    const first = requestAnimationFrame(look);
    return () => {
      listening.abort();
      unsubscribe();
      cancelAnimationFrame(first);
    };
  }, []);
  const [top, bottom] = [(step - 1) * STEP, (step + 2) * STEP + height];
  return (y) => top <= y && y <= bottom;
}

/** The ref for a view whose rows all have one height, which depends on the screen, and that height. */
export function useRowHeight(row: string) {
  const [ref, height] = useMeasure((view) => view.querySelector<HTMLElement>(row)?.offsetHeight);
  return [ref, height || LEAST_ROW] as const;
}
