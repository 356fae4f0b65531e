import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { client } from "../connection";
import { Client, Decision, type PlanMode, type Prompt, PromptService } from "../gen/driga/v1/prompt_service_pb";
import { Reason } from "../gen/driga/v1/session_pb";
import { act } from "../lib/act";
import { endTyping, isTextBox, pressConfirmed } from "../lib/typing";
import { Clamp } from "../ui/Clamp";
import { Action, Button } from "../ui/controls";
import { visible } from "../ui/Visible";
import { AllowIdentical } from "./AllowIdentical";
import { Asked, spoken, UNANSWERED } from "./Asked";
import { hasText, useDraft } from "./drafts";
import { GuardedAction } from "./GuardedAction";
import { ToolInput, Warnings } from "./ToolInput";

/** What Enter is about to do, such as "allows Bash for Fix the login". */
function describe(prompt: Prompt, decision: Decision, mode?: PlanMode): string {
  const verb = decision === Decision.DENY ? prompt.displayRefuses : prompt.displayAccepts;
  return visible(`${verb} ${prompt.displayObject} for ${prompt.displayAsker}${mode ? `, to ${mode.label}` : ""}`);
}

export interface PromptProps {
  prompt: Prompt;
  /** Every pending prompt, among which are those that ask for the same call. */
  pending: Prompt[];
  /** Shows all of a long input at once. */
  whole?: boolean;
  /** The prompt is no longer pending, and is shown only because the user is writing in it. */
  isGone: boolean;
  /** The focus has entered or left one of its text boxes. */
  onWriting: (isWriting: boolean) => void;
}

/** What a prompt asks, and the ways to answer it. */
export function PromptBody({ prompt, pending, whole = false, isGone, onWriting }: PromptProps) {
  const { id, questions, preview } = prompt;
  const bodyId = useId();
  const body = useRef<HTMLDivElement>(null);
  const reasonBox = useRef<HTMLInputElement>(null);
  const [draft, changeDraft] = useDraft(id);
  const { answers, reason } = draft;
  const setReason = (reason: string | undefined) => changeDraft({ reason });
  const [isCut, setCut] = useState(false);
  const [isWriting, setWriting] = useState(false);
  const [isSending, setSending] = useState(false);
  const isOpen = prompt.answerable && !isGone;
  const hasReasonBox = reason !== undefined && (isOpen || isWriting);
  const given = questions.map((question, index) => spoken(question, answers[index] ?? UNANSWERED));
  // The box also opens wherever else the prompt is shown, and must not take the focus there.
  const wantsFocus = useRef(false);
  useLayoutEffect(() => {
    if (wantsFocus.current) reasonBox.current?.focus();
    wantsFocus.current = false;
  }, [hasReasonBox]);
  const askForReason = () => {
    wantsFocus.current = true;
    setReason("");
  };

  const noteWriting = (now: boolean) => {
    setWriting(now);
    onWriting(now);
  };
  const decide = async (decision: Decision, mode?: PlanMode) => {
    const extra = decision === Decision.DENY ? { reason: reason ?? "" } : { answers: given, verbatim: true };
    setSending(true);
    const isDecided = await act(async () => {
      const { data } = await client(PromptService).decide({
        id,
        decision,
        planMode: mode?.id,
        fileVersion: preview?.fileVersion,
        client: Client.WEB,
        ...extra,
      });
      return visible(data?.displaySentence ?? "");
    });
    if (isDecided) noteWriting(false);
    setSending(false);
  };
  const control = (decision: Decision, mode?: PlanMode) => ({
    subject: `${id} ${preview?.fileVersion}`,
    does: describe(prompt, decision, mode),
    onPress: () => decide(decision, mode),
  });
  /** Presses the button that a key names, on behalf of a text box. */
  const send = (key: string) => {
    if (!isOpen) return;
    endTyping();
    pressConfirmed(body.current?.querySelector<HTMLElement>(`[aria-keyshortcuts=${key}]`));
  };
  const sendAnswers = () => {
    const unanswered = body.current?.querySelectorAll<HTMLElement>(".question > input")[given.indexOf("")];
    if (unanswered) unanswered.focus();
    else send("y");
  };
  const leaveBox = () => {
    body.current?.parentElement?.closest<HTMLElement>("[tabindex]")?.focus();
    setReason(undefined);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.isComposing || !isTextBox(event.target as Element)) return;
    if (event.key === "Enter" && event.target === reasonBox.current) send("n");
    if (event.key !== "Escape") return;
    event.preventDefault();
    leaveBox();
  };

  const accept = () => {
    if (prompt.kind === Reason.QUESTION) {
      // What the user has typed cannot be meant for another prompt.
      const Send = hasText(draft) ? Action : GuardedAction;
      return (
        <Send {...control(Decision.ANSWER)} tone="attention" label="Answer" keys="y" disabled={given.includes("")} />
      );
    }
    const [mode] = prompt.planModes;
    const keys = isCut ? undefined : "y";
    return (
      <GuardedAction
        {...control(Decision.ALLOW, mode)}
        tone="attention"
        label={approval(mode)}
        keys={keys}
        disabled={isCut}
      />
    );
  };
  const input = <ToolInput fields={prompt.fields} diff={preview?.diff} />;
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it listens on behalf of the text boxes in it
    <div
      ref={body}
      class="prompt-body"
      onKeyDown={onKeyDown}
      onFocusIn={({ target }) => isTextBox(target as Element) && noteWriting(true)}
      // A box keeps the focus while the user is in another window, such as the session's terminal.
      onFocusOut={({ target, relatedTarget }) => {
        const staysInBox = isTextBox(relatedTarget as Element) && body.current?.contains(relatedTarget as Node);
        if (isWriting && document.activeElement !== target && !staysInBox) noteWriting(false);
      }}
    >
      <Warnings preview={preview} />
      {questions.length === 0 &&
        (whole ? input : <Clamp mustRead={isOpen ? { keys: "y", setCut } : undefined}>{input}</Clamp>)}
      {questions.map((question, index) => (
        <Asked
          key={index}
          question={question}
          group={`${bodyId}-${index}`}
          answer={answers[index] ?? UNANSWERED}
          disabled={!isOpen && !isWriting}
          onChange={(answer) => changeDraft({ answers: { ...answers, [index]: answer } })}
          onEnter={sendAnswers}
        />
      ))}
      {prompt.cut && <p class="caution">The input is too large to show whole.</p>}
      {hasReasonBox && (
        <input
          type="text"
          ref={reasonBox}
          aria-label="Reason for denying"
          enterkeyhint="send"
          placeholder={`Tell ${prompt.displayAgent} why, then press Enter`}
          autocomplete="off"
          value={reason}
          onInput={({ currentTarget }) => setReason(currentTarget.value)}
        />
      )}
      {isGone && !isSending && (
        <p class="callout caution" role="alert">
          This was answered elsewhere or withdrawn, so your text was not sent. Esc closes it.
        </p>
      )}
      {!isGone && !isOpen && <p class="caution">Answer it in its terminal.</p>}
      {isOpen && hasReasonBox && (
        <div class="actions">
          <Action {...control(Decision.DENY)} tone="danger" label="Deny" keys="n" capKey="Enter" />
          <Button tone="quiet" label="Cancel" capKey="Escape" onPress={leaveBox} />
        </div>
      )}
      {isOpen && !hasReasonBox && (
        <div class="actions">
          {accept()}
          {prompt.planModes.slice(1).map((mode) => (
            <GuardedAction key={mode.id} {...control(Decision.ALLOW, mode)} label={approval(mode)} disabled={isCut} />
          ))}
          <AllowIdentical prompt={prompt} pending={pending} />
          <GuardedAction {...control(Decision.DENY)} tone="danger" label="Deny" keys="n" />
          <Button
            subject={id}
            does={`asks for your reason, and then ${describe(prompt, Decision.DENY)}`}
            tone="quiet"
            label="Give a reason"
            keys="Shift+N"
            onPress={askForReason}
          />
        </div>
      )}
    </div>
  );
}

const approval = (mode: PlanMode | undefined) => (mode ? `Approve and ${visible(mode.label)}` : "Allow");
