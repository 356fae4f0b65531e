import type { Question } from "../gen/driga/v1/prompt_service_pb";
import { Tag } from "../ui/parts";
import { Visible } from "../ui/Visible";
import { Code } from "./ToolInput";

export interface Answer {
  chosen: number[];
  own: string;
}

export const UNANSWERED: Answer = { chosen: [], own: "" };

/** An answer as the agent gets it. */
export function spoken(question: Question, { chosen, own }: Answer): string {
  const labels = question.choices.filter((_, index) => chosen.includes(index)).map(({ label }) => label);
  return [...labels, own.trim()].filter(Boolean).join(", ");
}

interface Props {
  question: Question;
  group: string;
  answer: Answer;
  disabled: boolean;
  onChange: (answer: Answer) => void;
  /** Enter was pressed in the box for the user's own words. */
  onEnter: () => void;
}

export function Asked({ question, group, answer: { chosen, own }, disabled, onChange, onEnter }: Props) {
  const choose = (index: number) => {
    if (!question.multiple) return onChange({ chosen: [index], own: "" });
    onChange({ own, chosen: chosen.includes(index) ? chosen.filter((it) => it !== index) : [...chosen, index] });
  };
  return (
    <fieldset class="question" disabled={disabled}>
      <legend>
        {question.header && (
          <Tag>
            <Visible text={question.header} />
          </Tag>
        )}
        <Visible text={question.text} />
      </legend>
      {question.choices.map(({ label, description, preview }, index) => (
        <label class="choice" key={index}>
          <input
            type={question.multiple ? "checkbox" : "radio"}
            name={group}
            checked={chosen.includes(index)}
            onChange={() => choose(index)}
          />
          <div>
            <Visible text={label} />
            <span class="note">
              <Visible text={description} />
            </span>
            {preview && <Code text={preview} />}
          </div>
        </label>
      ))}
      <input
        type="text"
        aria-label="Your own answer"
        placeholder="Or your own answer, then Enter"
        enterkeyhint="send"
        autocomplete="off"
        value={own}
        onInput={({ currentTarget }) => onChange({ chosen: question.multiple ? chosen : [], own: currentTarget.value })}
        onKeyDown={({ key, isComposing }) => key === "Enter" && !isComposing && onEnter()}
      />
    </fieldset>
  );
}
