import type { Shape } from "../lib/words";

const RING = "M8 3.75a4.25 4.25 0 1 0 0 8.5 4.25 4.25 0 0 0 0-8.5Z";

const PATHS = {
  // The terminal client's ◆ ● ✓ ○ ✗ ? · † ◌ !, drawn so that they look the same in every font.
  waiting: "M8 2.75 13.25 8 8 13.25 2.75 8Z",
  working: RING,
  finished: "m3.25 8.5 3.25 3.25 6.25-7.25",
  idle: RING,
  failed: "m4 4 8 8m0-8-8 8",
  stalled: "M5.25 5.5a2.75 2.75 0 1 1 4.1 2.4C8.5 8.4 8 8.9 8 9.9M8 13v.01",
  ended: "M8 7.25a.75.75 0 1 0 0 1.5.75.75 0 0 0 0-1.5Z",
  dead: "M8 2.5v11M4.5 6h7",
  unknown: RING,
  warning: "M8 3v6.25M8 12.75v.01",

  flow: "M2 2.5h5v3.5H2ZM9 10h5v3.5H9ZM4.5 6v3.75a2 2 0 0 0 2 2H9",
  projects: "M2 4a1 1 0 0 1 1-1h3l1.5 2H13a1 1 0 0 1 1 1v6a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1Z",
  machines: "M2.5 3h11v4h-11ZM2.5 9h11v4h-11ZM5 5v.01M5 11v.01",
  usage: "M3.5 13V8.5M8 13V3M12.5 13V6",
  chat: "M3.5 3h9A1.5 1.5 0 0 1 14 4.5v5a1.5 1.5 0 0 1-1.5 1.5H8l-3 2.5V11H3.5A1.5 1.5 0 0 1 2 9.5v-5A1.5 1.5 0 0 1 3.5 3Z",
  branch:
    "M4.5 2v8.5m0 0a1.75 1.75 0 1 0 0 3.5 1.75 1.75 0 0 0 0-3.5Zm7-4.5a1.75 1.75 0 1 0 0-3.5 1.75 1.75 0 0 0 0 3.5Zm0 0c0 3-7 1.5-7 4.5",
  unfold: "m4.5 6.5 3.5 3.5 3.5-3.5",
  close: "m4.5 4.5 7 7m0-7-7 7",
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9Zm3.3 7.8 3.2 3.2",
  jump: "M5 11 11.5 4.5M6 4.5h5.5V10",
  resume: "M5 3.25v9.5L12.5 8Z",
  expand: "M9.5 3H13v3.5M6.5 13H3V9.5M13 3 9.5 6.5M3 13l3.5-3.5",
  copy: "M6 6h7.5v7.5H6ZM10 3.5v-1H2.5V10h1",
  archive: "M2.5 3.5h11v3h-11ZM3.5 6.5v6h9v-6M6.5 9h3",
  snoozed: "M13 9.5A5.5 5.5 0 1 1 6.5 3 4.75 4.75 0 0 0 13 9.5Z",
  bell: "M3 11.5h10l-1.25-2v-3a3.75 3.75 0 0 0-7.5 0v3ZM6.75 13.75h2.5",
  muted: "M11 11.5H3l1.25-2v-3l.1-.9M6 3.3a3.75 3.75 0 0 1 5.75 3.2v2.25M6.75 13.75h2.5M2.5 2.5l11 11",
  rename: "m3 13 .6-3L10.75 2.85l2.4 2.4L6 12.4ZM9.25 4.35l2.4 2.4",
  plus: "M8 3.5v9M3.5 8h9",
  diff: "M8 2.5v7M4.5 6h7M4.5 12.75h7",
  history: "M8 2.5a5.5 5.5 0 1 0 0 11 5.5 5.5 0 0 0 0-11ZM8 5v3.25l2 1.25",
  log: "M3 3.5h10M3 6.5h7M3 9.5h10M3 12.5h5",
  lock: "M3.5 7h9v6.5h-9ZM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  reply: "M6.5 3.5 3 7l3.5 3.5M3 7h6.5A3.5 3.5 0 0 1 13 10.5v2",
  down: "M8 3v9.5M4 8.75l4 4 4-4",
  send: "M8 13V3.5M4 7.25l4-4 4 4",
} satisfies Record<Shape, string> & Record<string, string>;

export type IconName = keyof typeof PATHS;

/** Always beside a word or inside a named control, so it is hidden from screen readers. */
export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
