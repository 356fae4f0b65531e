import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import { useConnection } from "../connection";
import { route as address, type Route } from "../lib/route";
import { useKeptScroll, wasScrolled } from "../lib/scroll";
import { useStore } from "../lib/store";
import { noteShortcut } from "../lib/typing";
import * as words from "../lib/words";
import { Button } from "../ui/controls";
import { GapList } from "../ui/GapList";
import { Empty, Loading } from "../ui/parts";
import { visible } from "../ui/Visible";
import { Controls, selectedRow } from "./Controls";
import { openResult, Result } from "./Result";
import { cancel, isListing, isSame, type Query, queryOf, type Results, results, search } from "./results";

/** A query that is still being typed asks nothing. */
const TYPING_PAUSE_MS = 40;
/** The next page is read once the end of those so far is this near. */
const NEAR_END_PX = 400;

/** The live sessions when a conversation or a diff covered the page. */
let covered: { liveIds: string } | undefined;

/** Keeps the results those of the query while the page is seen. A hidden tab leaves its connection to the others. */
function useSearch(query: Query, isLive: boolean, liveIds: string): void {
  useLayoutEffect(() => {
    const { answered, isPartial } = results.value;
    const isCurrent = covered?.liveIds === liveIds && isSame(answered, query) && !isPartial;
    const follow = () => (isLive && !document.hidden ? search(query) : cancel());
    const pause = isCurrent ? undefined : setTimeout(follow, TYPING_PAUSE_MS);
    document.addEventListener("visibilitychange", follow);
    return () => {
      document.removeEventListener("visibilitychange", follow);
      clearTimeout(pause);
      cancel();
    };
  }, [JSON.stringify(query), isLive, liveIds]);
}

function Nothing({ found: { answered, failure, hint }, isLost }: { found: Results; isLost: boolean }) {
  if (failure?.isHidden) {
    return (
      <Empty icon="lock" title="Conversations cannot be searched">
        {visible(failure.text)}. Clear the search box to browse with the filters.
      </Empty>
    );
  }
  if (failure || (isLost && !answered)) {
    return (
      <Empty icon="warning" title="Could not read the history">
        {visible(failure?.text ?? "The collector is not connected.")}
      </Empty>
    );
  }
  if (!answered) return hint ? null : <Loading what="the history" />;
  if (!Object.values(answered).some(Boolean)) {
    return (
      <Empty icon="history" title="No session has ended yet">
        Sessions appear here when they end, to be searched, read and resumed.
      </Empty>
    );
  }
  return (
    <Empty icon="search" title="No session matches">
      {answered.text && !answered.tools ? "Try fewer words, or search tool calls too." : "Try fewer words or filters."}
    </Empty>
  );
}

function standing({ sessions, answered, isPartial, nextPage, hint, failure }: Results, { text = "", regex }: Query) {
  if (hint) return hint;
  if (!answered || sessions.length === 0) return "";
  const count = words.count(sessions.length, isListing(answered) ? "ended session" : "session");
  const hasOpenQuote = !regex && text.replaceAll('\\"', "").split('"').length % 2 === 0;
  const more = isPartial ? ", searching…" : nextPage ? ", and more below" : "";
  return words.phrases(count + more, failure?.text, hasOpenQuote && "a closing quote ends the phrase");
}

interface Props {
  route: Route;
  /** Changes when a session starts or ends, which changes the history. */
  liveIds: string;
  hasPeers: boolean;
}

export function HistoryPage({ route, liveIds, hasPeers }: Props) {
  const { state } = useConnection();
  const [query, found] = [queryOf(route), useStore(results)];
  const { sessions, answered, isPartial, nextPage, gaps } = found;
  const isAnswered = isSame(answered, query);
  const selected = sessions.find(({ id }) => id === route.session) ?? sessions[0];
  useSearch(query, state === "live", liveIds);

  const scroller = useKeptScroll("history");
  const latestIds = useRef(liveIds);
  latestIds.current = liveIds;
  const shown = useRef(answered);
  useLayoutEffect(() => {
    // The first answer goes to where the page was left, and each later one starts at the top.
    const isNew = shown.current !== undefined && shown.current !== answered;
    if (isNew) scroller.current?.scrollTo(0, 0);
    if (route.session && (isNew || !wasScrolled("history"))) selectedRow()?.scrollIntoView({ block: "nearest" });
    [shown.current, covered] = [answered, undefined];
  }, [JSON.stringify(answered)]);
  useLayoutEffect(
    () => () => {
      if (address.value.page === "history") covered = { liveIds: latestIds.current };
    },
    [],
  );
  // The keys act on the row that has the focus.
  useLayoutEffect(() => {
    const [row, focused] = [selectedRow(), document.activeElement];
    if (focused?.matches("body, .result, .result *") && !row?.contains(focused)) row?.focus({ preventScroll: true });
  }, [sessions]);

  // An Enter that comes before the answer is meant for the new query's first result.
  const entered = useRef<Query | undefined>(undefined);
  const onEnter = () => {
    entered.current = isAnswered ? undefined : query;
    if (!isAnswered || !selected) return;
    // The conversation's keys work at once, but for those that would decide its prompt.
    noteShortcut();
    openResult(selected);
  };
  useEffect(() => {
    if (!isSame(entered.current, query)) entered.current = undefined;
    else if (isAnswered) onEnter();
  });

  const canReadOn = isAnswered && !isPartial && nextPage !== undefined && state === "live";
  const readOn = () => canReadOn && search(query, nextPage);
  const onScroll = ({ currentTarget: box }: { currentTarget: Element }) =>
    box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PX && readOn();
  return (
    <section class="history" aria-label="History">
      <h1 class="unseen">History</h1>
      <header>
        <Controls route={route} onEnter={onEnter} />
        <p class="note" role="status">
          {visible(words.phrases(standing(found, query), hasPeers && "this machine only"))}
        </p>
      </header>
      <div class={state === "reconnecting" ? "scrolls stale" : "scrolls"} ref={scroller} onScroll={onScroll}>
        {sessions.length === 0 && <Nothing found={found} isLost={state === "reconnecting"} />}
        <ol data-pane="first">
          {sessions.map((session) => (
            <Result key={session.id} session={session} isSelected={session === selected} />
          ))}
        </ol>
        <div class="history-end">
          {canReadOn && <Button label="Show more" onPress={readOn} />}
          <GapList gaps={gaps ?? []} />
        </div>
      </div>
    </section>
  );
}
