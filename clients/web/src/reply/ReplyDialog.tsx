// Enter adds a line here, and only a chord or the button sends, so "and then delete it" and Enter sends nothing.
import { useContext, useLayoutEffect, useRef, useState } from "preact/hooks";
import { client, useWatch } from "../connection";
import { jump } from "../flow/actions";
import { InboxService } from "../gen/driga/v1/inbox_service_pb";
import { Delivery, type OutboxMessage, OutboxService } from "../gen/driga/v1/outbox_service_pb";
import { explain, notice } from "../lib/act";
import { Store, usePart } from "../lib/store";
import { endTyping } from "../lib/typing";
import { Button, Live } from "../ui/controls";
import { closeDialog, Dialog } from "../ui/Dialog";
import { Markdown } from "../ui/Markdown";
import { visible } from "../ui/Visible";
import { Messages, unsettled } from "./Messages";

/** Sent from the document when the user sends a message. */
export const REPLIED = "replied";

/** By session. A draft outlasts its box. */
export const replyDrafts = new Store<Record<string, string>>({});
const setDraft = (id: string, text: string) => replyDrafts.set({ ...replyDrafts.value, [id]: text });
const restore = (id: string, text = "") => setDraft(id, [text, replyDrafts.value[id]].filter(Boolean).join("\n"));

export function ReplyDialog({ sessionId }: { sessionId: string }) {
  const live = useContext(Live);
  const { response, error } = useWatch(OutboxService.method.watchOutbox, { query: { sessionId } });
  const { messages = [], recipient } = response?.data ?? {};
  const inbox = useWatch(InboxService.method.watchInbox, { query: { withQuiet: true } });
  const asked = inbox.response?.data?.prompts.find((prompt) => prompt.sessionId === sessionId);
  const draft = usePart(replyDrafts, (all) => all[sessionId] ?? "");
  const [failure, setFailure] = useState<string>();
  const box = useRef<HTMLTextAreaElement>(null);
  const said = useRef<HTMLElement>(null);
  useLayoutEffect(() => box.current?.focus(), []);
  // A question comes at the end of a reply. Its Markdown is drawn a moment after the dialog.
  useLayoutEffect(() => {
    const element = said.current;
    const observer = new ResizeObserver(() => element?.scrollTo(0, element.scrollHeight));
    if (element) observer.observe(element);
    return () => observer.disconnect();
  }, [recipient?.lastReply]);

  const refusal = error?.rawMessage ?? recipient?.refusal;
  const shown = unsettled(messages);
  const needsTerminal = refusal !== undefined || shown.some((it) => it.delivery === Delivery.HELD);
  const canSend = live && refusal === undefined;

  // The draft is emptied first, so a second press has nothing to send.
  const send = async () => {
    const text = (replyDrafts.value[sessionId] ?? "").trimEnd();
    if (!canSend || !text) return;
    setDraft(sessionId, "");
    closeDialog();
    endTyping();
    document.dispatchEvent(new Event(REPLIED));
    try {
      const { data } = await client(OutboxService).send({ sessionId, text });
      notice.set({ text: visible(data?.displaySentence ?? ""), failed: data?.detail !== undefined });
    } catch (error) {
      restore(sessionId, text);
      notice.set({ text: `${visible(explain(error))}. Your text is back in the reply box.`, failed: true });
    }
  };
  const takeBack = async (message: OutboxMessage) => {
    try {
      const isQueued = message.delivery === Delivery.QUEUED;
      restore(sessionId, (isQueued ? (await client(OutboxService).withdraw({ id: message.id })).data : message)?.text);
      setFailure(undefined);
    } catch (error) {
      setFailure(explain(error));
    }
    box.current?.focus();
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (!(event.ctrlKey || event.metaKey) || event.altKey || !["s", "Enter"].includes(event.key)) return;
    event.preventDefault();
    void send();
  };
  const goToTerminal = () => {
    closeDialog();
    return jump({ sessionId });
  };

  const footer = (
    <>
      {canSend && <span class="note">Ctrl+Enter sends · Enter adds a line</span>}
      {needsTerminal && recipient?.canJump && <Button icon="jump" label="Jump to terminal" onPress={goToTerminal} />}
      <Button
        tone="primary"
        icon="send"
        label={recipient?.busy && canSend ? "Send after its turn" : "Send"}
        disabled={!canSend || !draft.trim()}
        onPress={send}
      />
    </>
  );
  return (
    <Dialog wide title={`Reply to ${visible(recipient?.session?.displayName ?? sessionId)}`} footer={footer}>
      <div class="reply">
        {recipient?.lastReply && (
          // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
          <section class="said" ref={said} aria-label="Last reply" tabIndex={0}>
            <Markdown text={recipient.lastReply} />
          </section>
        )}
        <Messages messages={shown} onTakeBack={takeBack} />
        {(refusal ?? failure) && (
          <p class="callout caution" role="alert">
            {visible(refusal ? `Driga cannot send to this session: ${refusal}.` : (failure ?? ""))}
          </p>
        )}
        {asked && canSend && (
          <p class="callout">{visible(asked.displayTopic)} waits for your answer. A message cannot answer it.</p>
        )}
        <textarea
          ref={box}
          aria-label="Your message"
          placeholder="Your message"
          autocomplete="off"
          rows={Math.min(12, Math.max(3, draft.split("\n").length))}
          value={draft}
          onInput={({ currentTarget }) => setDraft(sessionId, currentTarget.value)}
          onKeyDown={onKeyDown}
        />
      </div>
    </Dialog>
  );
}
