import type { ComponentChildren } from "preact";
import { useKeptScroll } from "../lib/scroll";

interface Props {
  /** Names what it shows. Each name has a scroll position of its own, which outlasts leaving the page. */
  what: string;
  class?: string;
  "data-pane"?: "first";
  /** 0 lets the keyboard reach it, where it may hold nothing that takes the focus. */
  tabIndex?: 0;
  onScroll?: (event: { currentTarget: HTMLElement }) => void;
  children: ComponentChildren;
}

/** A part of the page that scrolls by itself. */
export function Scrolls({ what, class: look = "", ...rest }: Props) {
  return <div ref={useKeptScroll(what)} class={`scrolls ${look}`} {...rest} />;
}
