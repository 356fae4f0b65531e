import { useState } from "preact/hooks";
import { client } from "../connection";
import { Decision, type Prompt, PromptService, type Question } from "../gen/driga/v1/prompt_service_pb";
import { Reason } from "../gen/driga/v1/session_pb";
import { act } from "../lib/act";
import * as words from "../lib/words";
import { Clamp } from "../ui/Clamp";
import { Button } from "../ui/controls";
import { Visible } from "../ui/Visible";
import { GuardedAction } from "./GuardedAction";
import { ToolInput } from "./ToolInput";

interface Answer {
  chosen: number[];
  own: string;
}

const UNANSWERED: Answer = { chosen: [], own: "" };

function spoken(question: Question, { chosen, own }: Answer): string {
  const labels = question.choices.filter((_, index) => chosen.includes(index)).map(({ label }) => label);
  return [...labels, own.trim()].filter(Boolean).join(", ");
}

interface AskedProps {
  question: Question;
  group: string;
  answer: Answer;
  disabled: boolean;
  onChange: (answer: Answer) => void;
}

function Asked({ question, group, answer: { chosen, own }, disabled, onChange }: AskedProps) {
  const choose = (index: number) => {
    if (!question.multiple) return onChange({ chosen: [index], own: "" });
    onChange({ own, chosen: chosen.includes(index) ? chosen.filter((it) => it !== index) : [...chosen, index] });
  };
  return (
    <fieldset class="question" disabled={disabled}>
      <legend>
        <Visible text={question.text} />
      </legend>
      {question.choices.map(({ label, description }, index) => (
        <label class="choice" key={index}>
          <input
            type={question.multiple ? "checkbox" : "radio"}
            name={group}
            checked={chosen.includes(index)}
            onChange={() => choose(index)}
          />
          <span>
            <Visible text={label} />
            <span class="note">
              <Visible text={description} />
            </span>
          </span>
        </label>
      ))}
      <input
        type="text"
        aria-label="Your own answer"
        placeholder="Or your own answer"
        autocomplete="off"
        value={own}
        onInput={({ currentTarget }) => onChange({ chosen: question.multiple ? chosen : [], own: currentTarget.value })}
      />
    </fieldset>
  );
}

function outcome({ kind, tool, session, worker }: Prompt, decision: Decision): string {
  const isDenied = decision === Decision.DENY;
  let done = `${isDenied ? "Denied" : "Allowed"} ${tool}`;
  if (kind === Reason.PLAN) done = isDenied ? "Rejected the plan" : "Approved the plan";
  if (kind === Reason.QUESTION) done = isDenied ? "Declined the question" : "Answered the question";
  return `${done} for ${words.asker(session, worker)}.`;
}

/** What a prompt asks, and the ways to answer it. `whole` shows all of a long input at once. */
export function PromptBody({ prompt, whole = false }: { prompt: Prompt; whole?: boolean }) {
  const { id, questions, answerable } = prompt;
  const [answers, setAnswers] = useState<Answer[]>(() => questions.map(() => UNANSWERED));
  const [reason, setReason] = useState<string>();
  const given = questions.map((question, index) => spoken(question, answers[index] ?? UNANSWERED));
  const decide = (decision: Decision) =>
    act(async () => {
      const extra = decision === Decision.DENY ? { reason: reason ?? "" } : { answers: given, verbatim: true };
      await client(PromptService).decide({ id, decision, ...extra });
      return outcome(prompt, decision);
    });
  const onReasonKey = (event: KeyboardEvent & { currentTarget: HTMLElement }) => {
    if (event.key === "Enter" && !event.isComposing) {
      event.currentTarget.parentElement?.querySelector<HTMLElement>("[aria-keyshortcuts=n]")?.click();
    } else if (event.key === "Escape") {
      event.preventDefault();
      event.currentTarget.closest<HTMLElement>("[tabindex]")?.focus();
      setReason(undefined);
    }
  };

  const input = <ToolInput tool={prompt.tool} fields={prompt.fields} />;
  return (
    <div class="prompt-body">
      {questions.length === 0 && (whole ? input : <Clamp>{input}</Clamp>)}
      {questions.map((question, index) => (
        <Asked
          key={index}
          question={question}
          group={`${id}-${index}-${whole}`}
          answer={answers[index] ?? UNANSWERED}
          disabled={!answerable}
          onChange={(answer) => setAnswers(answers.map((it, at) => (at === index ? answer : it)))}
        />
      ))}
      {prompt.cut && <p class="caution">The input is too large to show whole.</p>}
      {!answerable && <p class="caution">Answer it in its terminal.</p>}
      {answerable && reason !== undefined && (
        <input
          type="text"
          ref={focusOnce}
          aria-label="Reason for denying"
          placeholder="Tell Claude why, then press Enter"
          autocomplete="off"
          value={reason}
          onInput={({ currentTarget }) => setReason(currentTarget.value)}
          onKeyDown={onReasonKey}
        />
      )}
      {answerable && (
        <div class="actions">
          {prompt.kind === Reason.QUESTION ? (
            <GuardedAction
              subject={id}
              tone="attention"
              label="Answer"
              keys="y"
              disabled={given.includes("")}
              onPress={() => decide(Decision.ANSWER)}
            />
          ) : (
            <GuardedAction
              subject={id}
              tone="attention"
              label="Allow"
              keys="y"
              onPress={() => decide(Decision.ALLOW)}
            />
          )}
          <GuardedAction subject={id} tone="danger" label="Deny" keys="n" onPress={() => decide(Decision.DENY)} />
          {reason === undefined && (
            <Button tone="quiet" label="Give a reason" keys="Shift+N" onPress={() => setReason("")} />
          )}
        </div>
      )}
    </div>
  );
}

function focusOnce(element: HTMLElement | null): void {
  // The element is not in the page until this drawing ends.
  queueMicrotask(() => element?.focus());
}
