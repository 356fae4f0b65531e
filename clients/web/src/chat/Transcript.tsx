import { useLayoutEffect, useRef } from "preact/hooks";
import {
  CardStatus,
  type ChatEntry,
  type Conversation,
  ConversationState,
  EntryKind,
  EntryState,
} from "../gen/driga/v1/chat_service_pb";
import { go, route } from "../lib/route";
import { Shortcut } from "../ui/controls";
import { Markdown } from "../ui/Markdown";
import { SessionLink, Tag } from "../ui/parts";
import { Visible } from "../ui/Visible";
import { ActionCard } from "./ActionCard";

const MARKS: Partial<Record<EntryState, string>> = {
  [EntryState.QUEUED]: "queued",
  [EntryState.INTERRUPTED]: "interrupted",
  [EntryState.FAILED]: "not answered",
};

function Message({ entry: { kind, state, text, cut, sessions, answeredBy } }: { entry: ChatEntry }) {
  if (kind === EntryKind.ERROR) {
    return (
      <p class="callout caution" role="alert">
        <Visible text={text ?? "The turn failed."} />
      </p>
    );
  }
  const isReply = kind === EntryKind.REPLY;
  const mark = MARKS[state];
  return (
    <div class={`message ${isReply ? "reply" : "own"}`}>
      {isReply && <span class="note">answered by {answeredBy}</span>}
      {text === undefined && <p class="note">The text was not kept.</p>}
      {text !== undefined &&
        (isReply ? (
          <Markdown text={text} />
        ) : (
          <p class="unparsed">
            <Visible text={text} />
          </p>
        ))}
      {(mark || cut || sessions.length > 0) && (
        <div class="chips">
          {sessions.map((session) => (
            <SessionLink key={session.id} session={session} />
          ))}
          {cut && <Tag>cut short</Tag>}
          {mark && <Tag tone={state === EntryState.QUEUED ? undefined : "caution"}>{mark}</Tag>}
        </div>
      )}
    </div>
  );
}

/** Each of the user's messages, with what followed it. */
function turns(entries: ChatEntry[]): ChatEntry[][] {
  const found: ChatEntry[][] = [];
  for (const entry of entries) {
    if (entry.kind === EntryKind.USER || found.length === 0) found.push([]);
    found.at(-1)?.push(entry);
  }
  return found;
}

/** Where the transcript scrolls by itself: to its end, but never past the top of the card that waits for a decision. */
function restingTop(scroller: HTMLElement): number {
  const card = scroller.querySelector<HTMLElement>(".card.is-waiting");
  return Math.min(scroller.scrollHeight - scroller.clientHeight, card ? card.offsetTop - 8 : Infinity);
}

interface Props {
  conversation: Conversation;
  entries: ChatEntry[];
  /** The collector's note on what a restart keeps of a message. */
  retention: string | undefined;
}

export function Transcript({ conversation, entries, retention }: Props) {
  const content = useRef<HTMLDivElement>(null);
  const pending = entries.flatMap(({ card }) => (card?.status === CardStatus.PENDING ? [card.id] : []));
  const sentCount = entries.filter(({ kind }) => kind === EntryKind.USER).length;
  // It follows the newest text until the user scrolls away, and again once a message is sent or a card comes or goes.
  useLayoutEffect(() => {
    const scroller = content.current?.parentElement;
    if (!scroller || !content.current) return undefined;
    let [follows, lastTop] = [true, 0];
    const catchUp = () => {
      if (!follows) return;
      scroller.scrollTo(0, restingTop(scroller));
      lastTop = scroller.scrollTop;
    };
    scroller.onscroll = () => {
      const [top, resting] = [scroller.scrollTop, restingTop(scroller)];
      follows = Math.abs(resting - top) < 24 || (follows && lastTop <= top && top <= resting);
      lastTop = top;
    };
    catchUp();
    const observer = new ResizeObserver(catchUp);
    observer.observe(content.current);
    observer.observe(scroller);
    return () => observer.disconnect();
  }, [sentCount, pending[0]]);

  const draw = (entry: ChatEntry) =>
    entry.card ? (
      <ActionCard key={entry.index} conversationId={conversation.id} card={entry.card} pending={pending} />
    ) : (
      <Message key={entry.index} entry={entry} />
    );
  const toggleTools = () => {
    const lists = [...(content.current?.querySelectorAll<HTMLDetailsElement>(".turn > details") ?? [])];
    const open = !lists.every((list) => list.open);
    for (const list of lists) list.open = open;
  };
  const named = [...new Set(entries.flatMap(({ sessions }) => sessions.map(({ id }) => id)))];
  const select = (step: 1 | -1) => {
    const at = named.indexOf(route.value.session ?? "");
    const session = named.at(at < 0 ? Math.min(step, 0) : (at + step) % named.length);
    if (session) go({ page: "flow", session });
  };
  const isQuiet = ({ card }: ChatEntry) => card !== undefined && !card.asked;
  const isQueued = ({ state }: ChatEntry) => state === EntryState.QUEUED;
  const lastLost = entries.findLast(({ displayTextLost }) => displayTextLost);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <div class="scrolls" role="log" aria-label="Messages" tabIndex={0}>
      <Shortcut keys="t" onPress={toggleTools} />
      <Shortcut keys="[" onPress={() => select(-1)} />
      <Shortcut keys="]" onPress={() => select(1)} />
      <div ref={content} class="transcript">
        {turns(entries.filter((entry) => !isQueued(entry))).map((turn) => {
          const used = turn.filter(isQuiet);
          return (
            <div key={turn[0]?.index} class="turn">
              {turn.map((entry) => {
                if (!isQuiet(entry)) return draw(entry);
                if (entry !== used[0]) return null;
                return (
                  <details key={entry.index}>
                    <summary>
                      Tools used <Tag>{used.length}</Tag>
                    </summary>
                    <div class="stack">{used.map(draw)}</div>
                  </details>
                );
              })}
              {retention && lastLost && turn.includes(lastLost) && (
                <div class="callout">
                  <Markdown text={retention} />
                </div>
              )}
            </div>
          );
        })}
        {conversation.state === ConversationState.REPLYING && (
          <p class="note replying">{conversation.answeredBy} is replying…</p>
        )}
        {entries.filter(isQueued).map(draw)}
      </div>
    </div>
  );
}
