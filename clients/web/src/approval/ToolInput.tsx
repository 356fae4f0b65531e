// Input that awaits approval, as what it is: a command in full, an edit as a diff, a plan as Markdown.
// Every member of the input is shown.

import { diffLines } from "diff";
import { useMemo } from "preact/hooks";
import type { InputField } from "../gen/driga/v1/prompt_service_pb";
import { memo } from "../lib/memo";
import { Markdown } from "../ui/Markdown";
import { Visible } from "../ui/Visible";

/** Past this many lines, text is one block, which is far cheaper to lay out. */
const MOST_NUMBERED = 2000;

/** Several lines are numbered, so that a line that only wraps cannot be taken for two. */
export const Code = memo(({ text }: { text: string }) => {
  const lines = text.split("\n");
  if (lines.length === 1 || lines.length > MOST_NUMBERED) {
    return <pre class="code plain">{text ? <Visible text={text} /> : <span class="note">(empty)</span>}</pre>;
  }
  return (
    <pre class="code numbered">
      {lines.map((line, index) => (
        <span class="line" key={index}>
          <Visible text={`${line}\n`} />
        </span>
      ))}
    </pre>
  );
});

function Diff({ before, after }: { before: string; after: string }) {
  const lines = useMemo(() => {
    const whole = [
      { value: before, removed: true, added: false },
      { value: after, removed: false, added: true },
    ];
    // The same newline after both keeps a last line that has not changed from counting as changed.
    const changes = before && after ? diffLines(`${before}\n`, `${after}\n`, { maxEditLength: 400 }) : undefined;
    const parts = changes?.map((it) => ({ ...it, value: it.value.slice(0, -1) })) ?? whole.filter((it) => it.value);
    return parts.flatMap(({ value, added, removed }) => {
      const Line = added ? "ins" : removed ? "del" : "span";
      const split = value.split("\n");
      return (split.length > MOST_NUMBERED ? [value] : split).map((line) => (
        <Line class="line">
          <Visible text={`${line}\n`} />
        </Line>
      ));
    });
  }, [before, after]);
  return <pre class="code diff">{lines}</pre>;
}

export type Field = Pick<InputField, "name" | "value">;

export function ToolInput({ tool, fields }: { tool: string; fields: Field[] }) {
  const only = (name: string) => {
    const found = fields.filter((field) => field.name === name);
    return found.length === 1 ? found[0]?.value : undefined;
  };
  const [before, after] = [only("old_string"), only("new_string")];
  const isEdit = before !== undefined && after !== undefined;
  const draw = ({ name, value }: Field) => {
    if (isEdit && name === "new_string") return null;
    if (isEdit && name === "old_string") return <Diff before={before} after={after} />;
    if (name === "plan" && tool === "ExitPlanMode") return <Markdown text={value} />;
    if (name === "command") return <Code text={value} />;
    const isBlock = value.includes("\n") || value.length > 200 || name === "content";
    return (
      <div class={isBlock ? "field block" : "field"}>
        <span class="field-name">
          <Visible text={name} />
        </span>
        {isBlock ? (
          <Code text={value} />
        ) : (
          <span class={name === "description" ? "unparsed" : "field-value"}>
            <Visible text={value} />
          </span>
        )}
      </div>
    );
  };
  return <div class="tool-input">{fields.map(draw)}</div>;
}
