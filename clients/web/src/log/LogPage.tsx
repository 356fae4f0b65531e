import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { DiffButton } from "../diff/DiffButton";
import type { LogView } from "../gen/driga/v1/log_service_pb";
import { Reason, State } from "../gen/driga/v1/session_pb";
import { explain } from "../lib/act";
import { adjust, go, route } from "../lib/route";
import { isTextBox } from "../lib/typing";
import * as words from "../lib/words";
import { Awaiting } from "../reply/Awaiting";
import { ReplyButton } from "../reply/ReplyButton";
import { REPLIED } from "../reply/ReplyDialog";
import { Button } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Empty, Loaded } from "../ui/parts";
import { visible } from "../ui/Visible";
import { Entries } from "./Entry";
import { type Log, useLog } from "./useLog";

/** The next page is read once the edge of those so far is this near. */
const NEAR_EDGE_PX = 600;
const AT_END_PX = 8;

interface Props {
  id: string;
  /** The id of the entry to open at. */
  entry: string | undefined;
}

interface OpenedProps extends Props {
  /** The id of the first entry to show: `entry`, or the one that the user had read up to. Unset opens at the end. */
  from: string | undefined;
  /** Opens the conversation again, at its end. */
  toEnd: (navigate: typeof go) => void;
}

/** The id of the entry at the top of the window. */
function topEntry(box: Element): string | undefined {
  const { top } = box.getBoundingClientRect();
  const entries = [...box.querySelectorAll<HTMLElement>(".log-body > ol > li")];
  return entries.find((it) => it.getBoundingClientRect().bottom > top)?.dataset.entry;
}

function Scroller({ log, view, id, entry, from, toEnd }: OpenedProps & { log: Log; view: LogView }) {
  const ref = useRef<HTMLDivElement>(null);
  const isFollowing = useRef(!from);
  const below = (box: Element) => box.scrollHeight - box.scrollTop - box.clientHeight;
  const readOn = (box: Element) => {
    if (below(box) < NEAR_EDGE_PX) log.readLater();
    if (box.scrollTop < NEAR_EDGE_PX) log.readEarlier();
  };
  // Earlier entries go in above, and must not move what is on the screen.
  const belowBefore = ref.current && below(ref.current);
  useLayoutEffect(() => {
    const box = ref.current;
    if (box && belowBefore !== null) box.scrollTop = box.scrollHeight - box.clientHeight - belowBefore;
  }, [view.entries[0]?.id]);
  useLayoutEffect(() => {
    const box = ref.current;
    if (!box?.firstElementChild) return undefined;
    const keepAtEnd = () => isFollowing.current && box.scrollTo(0, box.scrollHeight);
    const observer = new ResizeObserver(keepAtEnd);
    observer.observe(box.firstElementChild);
    observer.observe(box);
    keepAtEnd();
    // With the focus, Space and the page keys work at once.
    if (!isTextBox(document.activeElement)) box.focus();
    return () => observer.disconnect();
  }, []);
  // The user's message comes at the end, wherever they were reading.
  useLayoutEffect(() => {
    const follow = () => {
      if (view.hasLater) return toEnd(adjust);
      isFollowing.current = true;
      ref.current?.scrollTo(0, ref.current.scrollHeight);
    };
    document.addEventListener(REPLIED, follow);
    return () => document.removeEventListener(REPLIED, follow);
  }, [view.hasLater]);
  useLayoutEffect(() => void (ref.current && readOn(ref.current)), [view.entries.length]);

  const lastTop = useRef(0);
  const onScroll = ({ currentTarget: box }: { currentTarget: Element }) => {
    // Text that grows moves the end away too, but only the user scrolls up.
    if (below(box) < AT_END_PX) isFollowing.current = !view.hasLater;
    else if (box.scrollTop < lastTop.current) isFollowing.current = false;
    lastTop.current = box.scrollTop;
    const at = isFollowing.current ? undefined : topEntry(box);
    if (at !== route.value.at) adjust({ at });
    readOn(box);
  };
  // What the user unfolds must stay where it is.
  const stopFollowing = () => {
    isFollowing.current = false;
  };
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <div class="scrolls" ref={ref} tabIndex={0} onScroll={onScroll} onToggleCapture={stopFollowing}>
      <div class="log-body">
        {view.hasEarlier && <Button tone="quiet" label="Show earlier entries" onPress={log.readEarlier} />}
        {view.entries.length === 0 && (
          <Empty icon="log" title="Nothing has been said yet">
            Messages appear here as they are written.
          </Empty>
        )}
        <Entries sessionId={id} entries={view.entries} target={entry} />
        {view.hasLater && <Button tone="quiet" label="Show later entries" onPress={log.readLater} />}
        {!!log.error && <p class="caution">{explain(log.error)}</p>}
      </div>
    </div>
  );
}

function Conversation(props: OpenedProps) {
  const log = useLog(props.id, props.from);
  const view = log.response?.data;
  const session = view?.session;
  const shape = view && words.shape(view.state, Reason.UNSPECIFIED);
  return (
    <section class="log" aria-label="Conversation">
      <header class="toolbar">
        <h1 class="clip">{visible(session?.displayName ?? "Conversation")}</h1>
        {shape && (
          <p class={`meta is-${shape}`}>
            <Icon name={shape} />
            <b>{view.displayState}</b>
            <span class="clip">{visible(words.phrases(session?.agent, words.project(session?.project)))}</span>
          </p>
        )}
        <div class="actions end">
          <DiffButton session={session} />
          {view && ![State.ENDED, State.DEAD].includes(view.state) && <ReplyButton sessionId={props.id} />}
          {view?.hasLater && <Button label="Go to the end" onPress={() => props.toEnd(go)} />}
          <Button
            bare
            icon="close"
            label="Close the conversation"
            keys="Escape"
            onPress={() => go({ log: undefined })}
          />
        </div>
      </header>
      <Loaded watch={log} what="the conversation">
        {(view) => <Scroller {...props} log={log} view={view} />}
      </Loaded>
      <Awaiting sessionId={props.id} />
    </section>
  );
}

export function LogPage(props: Props) {
  const [reopenings, setReopenings] = useState(0);
  const key = `${props.id} ${props.entry} ${reopenings}`;
  // The address follows the reader, and is read back only when the conversation opens.
  const from = useMemo(() => route.value.at ?? props.entry, [key]);
  const toEnd = (navigate: typeof go) => {
    navigate({ entry: undefined });
    setReopenings(reopenings + 1);
  };
  return <Conversation key={key} {...props} from={from} toEnd={toEnd} />;
}
