import { type ComponentChildren, createContext } from "preact";
import { useContext, useState } from "preact/hooks";
import { go, href, type Route } from "../lib/route";
import { Confirmation, leaveControl } from "../lib/typing";
import { Icon, type IconName } from "./Icon";

/** False around data that may be out of date. Nothing there can be acted on. */
export const Live = createContext(true);

export interface ButtonProps {
  /** Its name for screen readers, and its text unless it is `bare`. */
  label: string;
  onPress: (event: MouseEvent) => unknown;
  icon?: IconName;
  /** Shows the icon alone. */
  bare?: boolean;
  /** A shorter label, for where a touch screen shows one below a bare icon. */
  caption?: string;
  tone?: "primary" | "attention" | "danger" | "destroy" | "quiet";
  /** As in `aria-keyshortcuts`. */
  keys?: string | undefined;
  /** The key to show on it, if not the first of `keys`. */
  capKey?: string;
  /** For a button with consequences, whose key only arms it. Completes "Enter …", as "allows Bash for api" does. */
  does?: string | undefined;
  /** The id of what it acts on. When that changes, it is no longer armed. */
  subject?: string | undefined;
  pressed?: boolean;
  disabled?: boolean;
  /** Ignores clicks and cannot be armed, and yet keeps the focus. */
  held?: boolean;
}

const keyCap = (keys: string) =>
  keys.split(" ")[0]?.replace("Shift+", "").replace("Enter", "⏎").replace("Escape", "Esc");

/** The second click of a double click lands on whatever the first one has put under the pointer. */
function pressOnce(event: MouseEvent, press: () => unknown): void {
  if (event.detail > 1) return;
  if (event.currentTarget === document.activeElement) leaveControl();
  press();
}

export function Button(props: ButtonProps) {
  const { label, onPress, icon, bare, tone, keys, capKey = keys, does, subject, pressed, disabled, held } = props;
  const onClick = (event: MouseEvent) => {
    if (held && !(event instanceof Confirmation)) return;
    if (does) pressOnce(event, () => onPress(event));
    else onPress(event);
  };
  return (
    <button
      type="button"
      class={`button ${tone ?? (bare ? "quiet" : "")} ${bare ? "bare" : ""}`}
      aria-label={bare ? label : undefined}
      title={bare ? (keys ? `${label} (${keyCap(keys)})` : label) : undefined}
      aria-keyshortcuts={keys}
      aria-pressed={pressed}
      aria-disabled={held || undefined}
      disabled={disabled}
      data-caption={bare ? (props.caption ?? label) : undefined}
      data-does={does}
      data-subject={subject}
      onClick={onClick}
    >
      {icon && <Icon name={icon} />}
      {!bare && <span>{label}</span>}
      {!bare && capKey && <Key name={keyCap(capKey)} />}
    </button>
  );
}

/** Drawn by the style sheet, so that it is no part of a control's name or text. */
export function Key({ name }: { name: string | undefined }) {
  // biome-ignore lint/a11y/noAriaHiddenOnFocusable: a kbd takes no focus
  return <kbd data-key={name} aria-hidden="true" />;
}

export type ActionProps = ButtonProps & { does: string; subject: string };

/** A button that asks the collector to do something: never on stale data, and once at a time. */
export function Action(props: ActionProps) {
  const live = useContext(Live);
  const [busy, setBusy] = useState(false);
  const press = async (event: MouseEvent) => {
    if (busy) return;
    setBusy(true);
    try {
      await props.onPress(event);
    } finally {
      setBusy(false);
    }
  };
  return <Button {...props} onPress={press} disabled={!live || !!props.disabled} held={busy || !!props.held} />;
}

interface LinkProps {
  to: Partial<Route>;
  children: ComponentChildren;
  class?: string;
  current?: boolean;
  keys?: string | undefined;
}

export function Link({ to, children, current, keys, class: style }: LinkProps) {
  const follow = (event: MouseEvent) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(to);
  };
  return (
    <a
      href={href(to)}
      class={style}
      aria-current={current ? "page" : undefined}
      aria-keyshortcuts={keys}
      onClick={follow}
    >
      {children}
    </a>
  );
}

interface SwitchProps<T> {
  label: string;
  options: readonly (readonly [T, string])[];
  value: T;
  onChange: (value: T) => void;
  /** Moves to the next option, and with Shift to the one before. */
  keys?: string;
  /** For a choice with consequences: as in `ButtonProps`, given the text of an option. */
  does?: (text: string) => string;
  subject?: string;
  disabled?: boolean;
}

/** One choice among a few. */
export function Switch<T>({ label, options, value, onChange, keys, does, subject, disabled }: SwitchProps<T>) {
  const at = options.findIndex(([option]) => option === value);
  const keysOf = (index: number) => {
    if (index === (at + 1) % options.length) return keys;
    return keys && at === (index + 1) % options.length ? `Shift+${keys.toUpperCase()}` : undefined;
  };
  return (
    <fieldset class="switch" aria-label={label} disabled={disabled}>
      {options.map(([option, text], index) => (
        <button
          key={text}
          type="button"
          aria-pressed={option === value}
          aria-keyshortcuts={keysOf(index)}
          data-does={does?.(text)}
          data-subject={subject}
          onClick={(event) => (does ? pressOnce(event, () => onChange(option)) : onChange(option))}
        >
          {text}
        </button>
      ))}
    </fieldset>
  );
}

/** A key for something that has no button of its own. */
export function Shortcut({ keys, onPress }: { keys: string; onPress: () => unknown }) {
  return <button type="button" hidden aria-keyshortcuts={keys} onClick={onPress} />;
}
