import type { ComponentChildren } from "preact";
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { client } from "../connection";
import { type ChatEntry, ChatService, EntryState } from "../gen/driga/v1/chat_service_pb";
import { explain } from "../lib/act";
import { adjust } from "../lib/route";
import { usePart, useStore } from "../lib/store";
import { lastInputWasText, startTyping } from "../lib/typing";
import { Button, Live } from "../ui/controls";
import { visible } from "../ui/Visible";
import { ALL_MACHINES, type Chip } from "./context";
import { drafts, failures, NEW, openChat, setDraft, setFailure, wantsFocus } from "./state";
import { TitleBox } from "./TitleBox";

interface Props {
  id: string;
  chips: Chip[];
  isReplying: boolean;
  isClosed: boolean;
  /** Its trust mode is Auto or Full auto, or is not known yet. */
  mayActUnasked: boolean;
  entries: ChatEntry[];
  /** The Stop button, for a screen on which the conversation's options are folded away. */
  stop: ComponentChildren;
}

/**
 * The last message that this page sent to each conversation, and the least index that its entry can have. Only such a
 * message returns to the draft if it fails, and only once, so that a draft which the user has cleared stays cleared.
 */
const lastSent = new Map<string, { text: string; from: number }>();

export function Composer({ id, chips, isReplying, isClosed, mayActUnasked, entries, stop }: Props) {
  const live = useContext(Live);
  const box = useRef<HTMLTextAreaElement>(null);
  const titleBox = useRef<HTMLInputElement>(null);
  const beforeBox = useRef<HTMLParagraphElement>(null);
  const draft = usePart(drafts, (all) => all[id] ?? "");
  const [title, setTitle] = useState("");
  const [removed, setRemoved] = useState<Record<string, string[]>>({});
  const failure = usePart(failures, (all) => all[id]);
  const [sendingTo, setSendingTo] = useState<string[]>([]);
  const isSending = sendingTo.includes(id);
  const [isWriting, setWriting] = useState(false);
  const keyOf = ({ field, value }: Chip) => `${field} ${value}`;
  const kept = chips.filter((chip) => !removed[id]?.includes(keyOf(chip)));
  const hasSession = kept.some(({ field }) => field === "sessionId");
  const textOf = ({ text, worktree }: Chip) => (worktree && hasSession ? `${text} (${worktree})` : text);

  const shouldFocus = useStore(wantsFocus);
  useLayoutEffect(() => {
    if (!shouldFocus) return;
    // Otherwise "can you delete it" would open Chat with its "c", and send the rest as an order.
    if (mayActUnasked && !isClosed && lastInputWasText()) {
      beforeBox.current?.focus();
      startTyping();
    } else (shouldFocus === "title" ? titleBox : box).current?.focus();
    wantsFocus.set(undefined);
  }, [shouldFocus]);

  // A turn can fail before the call that began it has returned, so this waits for that call to clear the draft.
  useLayoutEffect(() => {
    const sent = lastSent.get(id);
    if (isSending || !sent) return;
    if (!entries.slice(sent.from).some(({ state, text }) => state === EntryState.FAILED && text === sent.text)) return;
    lastSent.delete(id);
    setDraft(id, [sent.text, drafts.value[id]].filter(Boolean).join("\n"));
  }, [id, entries, isSending]);

  const canSend = live && !isClosed && !isSending && draft.trim() !== "";
  const send = async () => {
    const text = drafts.value[id] ?? "";
    if (!live || isClosed || isSending || !text.trim()) return;
    const context = Object.fromEntries(kept.map(({ field, value }) => [field, value]));
    setSendingTo((ids) => [...ids, id]);
    setFailure(id, undefined);
    try {
      const chat = client(ChatService);
      const { conversation } = await (id === NEW
        ? chat.startConversation({ text, title, context })
        : chat.sendMessage({ id, text, context }));
      const sentTo = conversation?.id ?? id;
      lastSent.set(sentTo, { text, from: entries.length });
      setRemoved((all) => ({ ...all, [id]: [], [sentTo]: all[id] ?? [] }));
      // Whatever was typed meanwhile stays.
      const now = drafts.value[id] ?? "";
      setDraft(id, "");
      setDraft(sentTo, now.startsWith(text) ? now.slice(text.length) : now);
      if (id === NEW) adjust({ chat: sentTo });
      setTitle("");
    } catch (error) {
      setFailure(id, explain(error));
    }
    setSendingTo((ids) => ids.filter((it) => it !== id));
  };
  const onKeyDown = (event: KeyboardEvent & { currentTarget: HTMLTextAreaElement }) => {
    if (event.key !== "Enter" || event.isComposing || event.shiftKey) return;
    event.preventDefault();
    if (!event.altKey) return void send();
    const { currentTarget: it } = event;
    it.setRangeText("\n", it.selectionStart, it.selectionEnd, "end");
    setDraft(id, it.value);
  };
  const startAnew = () => {
    setDraft(NEW, [drafts.value[NEW], draft].filter(Boolean).join("\n"));
    setDraft(id, "");
    openChat(NEW);
  };

  return (
    <div class="composer">
      {isClosed && <p class="callout">This conversation is closed.{draft && " Your text was not sent."}</p>}
      {failure && (
        <p class="callout caution" role="alert">
          {visible(failure)}
        </p>
      )}
      {id === NEW && <TitleBox box={titleBox} placeholder="Title (optional)" title={title} onChange={setTitle} />}
      {/* The box of a closed conversation stays while it has text or the focus. */}
      <div class="compose" hidden={isClosed && !draft && !isWriting}>
        {kept.length > 0 && (
          <ul class="chips" aria-label="Context">
            {kept.map((chip) => (
              <li key={chip.field} class="chip removable">
                {textOf(chip) !== ALL_MACHINES && <span class="note">{chip.kind}</span>}
                <span class="clip">{visible(textOf(chip))}</span>
                <Button
                  bare
                  icon="close"
                  label={`Remove the ${chip.kind} from the context`}
                  onPress={() => setRemoved({ ...removed, [id]: [...(removed[id] ?? []), keyOf(chip)] })}
                />
              </li>
            ))}
          </ul>
        )}
        {mayActUnasked && (
          <p ref={beforeBox} class="note before-box" tabIndex={-1}>
            This conversation may act without asking. Press Tab to write in it.
          </p>
        )}
        <textarea
          ref={box}
          aria-label="Message"
          placeholder={isReplying ? "Queue a message" : "Ask about your sessions"}
          autocomplete="off"
          enterkeyhint="send"
          rows={Math.min(8, Math.max(2, draft.split("\n").length))}
          value={draft}
          onInput={({ currentTarget }) => setDraft(id, currentTarget.value)}
          onKeyDown={onKeyDown}
          onFocus={() => setWriting(true)}
          onBlur={({ currentTarget }) => setWriting(document.activeElement === currentTarget)}
        />
        <div class="meta">
          <span class="note">Enter sends · Shift+Enter adds a line</span>
          {stop && <span class="when-cramped">{stop}</span>}
          <span class="end">
            <Button bare tone="primary" icon="send" label="Send" disabled={!canSend} onPress={send} />
          </span>
        </div>
      </div>
      {isClosed && <Button label="Start a new conversation" onPress={startAnew} />}
    </div>
  );
}
