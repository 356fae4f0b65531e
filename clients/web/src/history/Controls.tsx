import { useLayoutEffect, useRef } from "preact/hooks";
import { focusRow } from "../lib/keys";
import { adjust, type Route } from "../lib/route";
import { useStore } from "../lib/store";
import { endTyping } from "../lib/typing";
import { Button, Key, Shortcut } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { visible } from "../ui/Visible";
import { seen } from "./results";
import { wantsSearchBox } from "./SearchShortcut";

type Option = readonly [value: string, text: string];

const PERIODS: Option[] = [["1", "Today"], ...["7", "30", "90"].map((days): Option => [days, `Last ${days} days`])];
const NO_FILTERS = {
  tools: undefined,
  regex: undefined,
  in: undefined,
  agent: undefined,
  days: undefined,
  file: undefined,
};

/** The selection belongs to the last query's results. */
const narrow = (change: Partial<Route>) => adjust({ ...change, session: undefined });

export const selectedRow = () => document.querySelector<HTMLElement>(".result[aria-current]");

interface ChoiceProps {
  label: string;
  any: string;
  options: Option[];
  value: string | undefined;
  /** Moves to the next option. */
  keys: string;
  onChange: (value: string | undefined) => void;
}

function Choice({ label, any, options, value = "", keys, onChange }: ChoiceProps) {
  const all = new Map<string, string>([["", any], ...options]);
  if (!all.has(value)) all.set(value, value);
  const values = [...all.keys()];
  return (
    <>
      <select
        aria-label={label}
        value={value}
        onChange={({ currentTarget }) => onChange(currentTarget.value || undefined)}
      >
        {[...all].map(([option, text]) => (
          <option key={option} value={option}>
            {visible(text)}
          </option>
        ))}
      </select>
      <Shortcut keys={keys} onPress={() => onChange(values[values.indexOf(value) + 1])} />
    </>
  );
}

/** The search box and what narrows it. `onEnter` is for Enter in the box. */
export function Controls({ route, onEnter }: { route: Route; onEnter: () => void }) {
  const box = useRef<HTMLInputElement>(null);
  const isWanted = useStore(wantsSearchBox);
  useLayoutEffect(() => {
    if (!isWanted) return;
    box.current?.focus();
    box.current?.select();
    wantsSearchBox.set(false);
  }, [isWanted]);
  const onKeyDown = (event: KeyboardEvent & { currentTarget: HTMLElement }) => {
    if (event.isComposing || !["Enter", "Escape", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    if (event.key === "Enter" && event.currentTarget === box.current) return onEnter();
    endTyping();
    event.currentTarget.blur();
    focusRow(selectedRow());
  };
  const toggle = (name: "tools" | "regex") => narrow({ [name]: route[name] ? undefined : "1" });
  const byText = (one: Option, other: Option) => one[1].localeCompare(other[1]);
  return (
    <div class="history-controls">
      <label class="find">
        <Icon name="search" />
        <input
          ref={box}
          type="search"
          aria-label="Search past sessions"
          aria-keyshortcuts="/"
          placeholder="Search your conversations"
          autocomplete="off"
          spellcheck={false}
          value={route.q ?? ""}
          onInput={({ currentTarget }) => narrow({ q: currentTarget.value })}
          onKeyDown={onKeyDown}
        />
        <Key name="/" />
      </label>
      <div class="actions">
        <Button label="Tool calls" keys="t" pressed={!!route.tools} onPress={() => toggle("tools")} />
        <Button label="Regex" keys="e" pressed={!!route.regex} onPress={() => toggle("regex")} />
        <Choice
          label="Project"
          any="Any project"
          keys="p"
          options={[...seen.projects].sort(byText)}
          value={route.in}
          onChange={(path) => narrow({ in: path })}
        />
        <Choice
          label="Agent"
          any="Any agent"
          keys="v"
          options={[...seen.agents].sort().map((name) => [name, name])}
          value={route.agent}
          onChange={(agent) => narrow({ agent })}
        />
        <Choice
          label="Period"
          any="Any time"
          keys="w"
          options={PERIODS}
          value={route.days}
          onChange={(days) => narrow({ days })}
        />
        <input
          type="search"
          aria-label="Changed file"
          aria-keyshortcuts="f"
          placeholder="Changed file or directory"
          autocomplete="off"
          spellcheck={false}
          value={route.file ?? ""}
          onInput={({ currentTarget }) => narrow({ file: currentTarget.value })}
          onKeyDown={onKeyDown}
        />
      </div>
      <Shortcut keys="Escape" onPress={() => narrow(route.q ? { q: undefined } : NO_FILTERS)} />
    </div>
  );
}
