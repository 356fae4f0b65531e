// A key presses the control that names it in `aria-keyshortcuts`, so it can do nothing that a click could not.
// The cursor is the browser's focus: `data-pane` marks a list, and `data-row` each of its rows.

/** Sent from a row when the cursor is moved onto it. */
export const CURSOR_ARRIVED = "cursorarrived";

/** These act only on the row or pane that has the focus. */
const FOCUSED_ONLY = new Set(["y", "n", "Shift+N", "x", "Enter"]);

export function focusRow(row: HTMLElement | null | undefined): void {
  row?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
  row?.dispatchEvent(new Event(CURSOR_ARRIVED, { bubbles: true }));
}

export const rowsOf = (pane: Element | null | undefined) => [
  ...(pane?.querySelectorAll<HTMLElement>("[data-row]") ?? []),
];

function move(focused: Element, step: number): void {
  const pane = focused.closest("[data-pane]") ?? document.querySelector("main [data-pane='first']");
  const rows = rowsOf(pane);
  const at = rows.findIndex((row) => row.contains(focused));
  const resumed = Number.isFinite(step) && at < 0 ? rows.find((row) => row.tabIndex === 0) : undefined;
  focusRow(resumed ?? rows[Math.max(0, Math.min(rows.length - 1, at + step))]);
}

const STEPS: Record<string, number> = { j: 1, ArrowDown: 1, k: -1, ArrowUp: -1, g: -Infinity, "Shift+G": Infinity };

function nameOf({ key, code, altKey }: KeyboardEvent): string {
  // On a Mac, Alt changes the character, so the key is named by its place.
  if (altKey) return `Alt+${code.replace(/^(Key|Digit)/, "").toLowerCase()}`;
  return /^[A-Z]$/.test(key) ? `Shift+${key}` : key;
}

function control(focused: Element, key: string): HTMLElement | null | undefined {
  const within = (scope: Element | null) =>
    scope?.querySelector<HTMLElement>(`[aria-keyshortcuts~="${CSS.escape(key)}"]`);
  const dialog = document.querySelector("dialog[open]");
  if (dialog) return within(dialog);
  const row = focused.closest("[data-row]");
  const scope = focused.closest("[data-keys]");
  if (FOCUSED_ONLY.has(key)) return within(row ?? scope);
  const anywhere = document.querySelectorAll<HTMLElement>(`[aria-keyshortcuts~="${CSS.escape(key)}"]`);
  // A row that has no such control of its own must not reach another session's.
  if (row && !row.hasAttribute("aria-current") && /^Shift\+[JK]$/.test(key)) return within(row);
  const shared = [...anywhere].find((it) => !it.closest("[data-row]") && !(key === "m" && !scope?.contains(it)));
  return within(row) ?? within(scope) ?? shared;
}

export function onKey(event: KeyboardEvent): void {
  const focused = event.target;
  if (!(focused instanceof HTMLElement) || event.defaultPrevented || event.isComposing) return;
  if (event.ctrlKey || event.metaKey) return;
  const key = nameOf(event);
  const isTyping = focused.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  const inDialog = document.querySelector("dialog[open]") !== null;
  if (isTyping && !event.altKey && key !== "Escape") return;
  if ((key === "Escape" && inDialog) || (key === "Enter" && !focused.matches("[data-row]"))) return;

  if (key === "Tab" && focused === document.body && !event.shiftKey && !inDialog) {
    const [first] = rowsOf(document.querySelector("[data-pane='shelf']"));
    if (first) event.preventDefault();
    first?.focus();
    return;
  }
  const step = STEPS[key];
  // Outside a list, the arrows scroll as they always do.
  const scrolls = key.startsWith("Arrow") && focused !== document.body && !focused.matches("[data-row]");
  if (step !== undefined && !inDialog && !scrolls && !focused.closest("[data-keys]")) {
    event.preventDefault();
    move(focused, step);
    return;
  }
  const found = event.repeat ? undefined : control(focused, key);
  if (!found) return;
  event.preventDefault();
  if (found instanceof HTMLInputElement) found.focus();
  else found.click();
}
