import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { CURSOR_ARRIVED } from "../lib/keys";
import { Action, type ButtonProps, Live } from "../ui/controls";

const GUARD_MS = 500;
const LOOK_EVERY_MS = 100;

/** Where an element is laid out. Scrolling is the user's own doing, and does not change this. */
function place(element: HTMLElement | null): string {
  let [left, top] = [0, 0];
  for (let it: Element | null = element; it instanceof HTMLElement; it = it.offsetParent) {
    left += it.offsetLeft;
    top += it.offsetTop;
  }
  return `${left} ${top}`;
}

/**
 * An approval that ignores presses for half a second after it appears, moves, comes under the cursor or
 * changes its `subject`, so that a key or click meant for one thing cannot approve the next.
 */
export function GuardedAction({ subject, ...button }: ButtonProps & { subject: string }) {
  const live = useContext(Live);
  const ref = useRef<HTMLSpanElement>(null);
  const guard = useRef({ place: "", timer: 0, armed: false }).current;
  const [armed, setArmed] = useState(false);

  const hold = () => {
    clearTimeout(guard.timer);
    guard.place = place(ref.current);
    guard.armed = false;
    setArmed(false);
    guard.timer = window.setTimeout(() => {
      guard.armed = true;
      setArmed(true);
    }, GUARD_MS);
  };
  const holdIfMoved = () => document.hidden || place(ref.current) === guard.place || hold();

  useLayoutEffect(() => {
    hold();
    const onArrival = ({ target }: Event) => target instanceof Node && target.contains(ref.current) && hold();
    const listening = new AbortController();
    document.addEventListener(CURSOR_ARRIVED, onArrival, listening);
    document.addEventListener("visibilitychange", hold, listening);
    const looking = setInterval(holdIfMoved, LOOK_EVERY_MS);
    return () => {
      listening.abort();
      clearInterval(looking);
      clearTimeout(guard.timer);
    };
  }, [subject, live]);

  const press = () => {
    holdIfMoved();
    return guard.armed ? button.onPress() : undefined;
  };
  return (
    <span ref={ref} class="guarded">
      <Action {...button} held={!armed} onPress={press} />
    </span>
  );
}
