import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { PromptBody } from "../approval/PromptBody";
import { useShownPrompts } from "../approval/shownPrompts";
import { Code } from "../approval/ToolInput";
import { useWatch } from "../connection";
import { ChatService, type Conversation } from "../gen/driga/v1/chat_service_pb";
import { Mode } from "../gen/driga/v1/envelope_pb";
import { type InboxItem, InboxService, type InboxView, Section } from "../gen/driga/v1/inbox_service_pb";
import { CURSOR_INHERITED, focusRow, rowsOf } from "../lib/keys";
import { memo } from "../lib/memo";
import { go } from "../lib/route";
import * as words from "../lib/words";
import { Action, Button } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/parts";
import { Scrolls } from "../ui/Scrolls";
import { visible } from "../ui/Visible";
import { acknowledge } from "./actions";
import { ChatRow, ItemRow, MuteRow, PromptRow } from "./ShelfRow";

/** When the row under the cursor goes, the cursor stays on the shelf and takes the row now in its place. */
function useCursorKept() {
  const ref = useRef<HTMLDivElement>(null);
  const hadFocus = ref.current?.contains(document.activeElement);
  const at = rowsOf(ref.current).findIndex((row) => row.contains(document.activeElement));
  useLayoutEffect(() => {
    const shelf = ref.current;
    if (!shelf || !hadFocus || ![document.body, shelf].includes(document.activeElement as HTMLElement)) return;
    const rows = rowsOf(shelf);
    const heir = rows[Math.max(0, Math.min(at, rows.length - 1))];
    if (heir) focusRow(heir);
    else shelf.focus({ preventScroll: true });
    heir?.dispatchEvent(new Event(CURSOR_INHERITED, { bubbles: true }));
  });
  return ref;
}

interface RowsProps {
  view: InboxView;
  /** The conversations in which a card waits. */
  asking: Conversation[];
  live: boolean;
  history: boolean;
  isSnapshot: boolean;
}

function Rows({ view, asking, live, history, isSnapshot }: RowsProps) {
  const ref = useCursorKept();
  const [openId, setOpenId] = useState<string>();
  const shownPrompts = useShownPrompts(view.prompts);
  const opened = shownPrompts.find(({ prompt }) => prompt.id === openId);
  const prompts = shownPrompts.filter(({ prompt }) => !prompt.displayQuiet);
  const quietPrompts = shownPrompts.filter(({ prompt }) => prompt.displayQuiet);
  const quiet = view.items.filter(({ section, promptIds }) => section === Section.QUIET && promptIds.length === 0);
  const quietCounts = view.quiet?.displayText;
  const past = view.items.filter(({ section }) => section === Section.HISTORY);
  const current = view.items.filter(({ section }) => section === Section.WAITING || section === Section.UNREAD);
  const [needing, unread] = [current.filter((item) => item.needsYou), current.filter((item) => !item.needsYou)];
  // By id, so that nothing is cleared that was not shown: another machine's, or one that has only just come.
  const clearable = unread.filter((item) => item.canAcknowledge).map(({ id }) => id);
  const cleared = words.count(clearable.length, "unread item");
  const rows = (some: InboxItem[]) => some.map((item) => <ItemRow key={item.id} item={item} />);
  const promptRows = (some: typeof prompts) =>
    some.map((shown) => {
      const { id } = shown.prompt;
      const wait = view.items.find(({ promptIds }) => promptIds.includes(id));
      return <PromptRow key={id} {...shown} wait={wait} onOpen={() => setOpenId(id)} />;
    });
  return (
    <div ref={ref} class="shelf-rows" data-pane="shelf" tabIndex={-1}>
      {prompts.length + asking.length + needing.length === 0 && (
        <Empty
          icon={live ? "finished" : "unknown"}
          title={live ? "Nobody needs you" : "Nobody needed you at the last update"}
        >
          Prompts and questions appear here the moment an agent asks.
          {isSnapshot && " Completions need a collector."}
        </Empty>
      )}
      {promptRows(prompts)}
      {asking.map((conversation) => (
        <ChatRow key={conversation.id} conversation={conversation} />
      ))}
      {rows(needing)}
      {unread.length > 0 && (
        <div class="shelf-heading">
          <h3>Unread</h3>
          {clearable.length > 0 && (
            <Action
              subject={clearable.join()}
              does={`acknowledges ${cleared}`}
              tone="quiet"
              label="Clear all"
              keys="Shift+X"
              onPress={() => acknowledge(clearable, cleared)}
            />
          )}
        </div>
      )}
      {rows(unread)}
      {quietCounts && !history && (
        <Button tone="quiet" icon="muted" label={quietCounts} capKey="h" onPress={() => go({ history: "1" })} />
      )}
      {quietCounts && history && (
        <>
          <div class="shelf-heading">
            <h3>Snoozed and muted</h3>
          </div>
          {promptRows(quietPrompts)}
          {rows(quiet)}
          {view.mutes.map((mute) => (
            <MuteRow key={`${mute.machine} ${mute.session?.id ?? mute.project?.path}`} mute={mute} />
          ))}
        </>
      )}
      {history && (
        <div class="shelf-heading">
          <h3>Past items</h3>
          {past.length === 0 && (
            <span class="note">{isSnapshot ? "Kept only while a collector runs" : "Nothing yet"}</span>
          )}
        </div>
      )}
      {rows(past)}
      {opened && (
        <Dialog
          wide
          title={`${visible(opened.prompt.displayTopic)} · ${visible(opened.prompt.displayAsker)}`}
          onClose={() => setOpenId(undefined)}
        >
          <PromptBody whole {...opened} />
          <details>
            <summary>Exact input</summary>
            <Code text={opened.prompt.input ?? ""} />
          </details>
        </Dialog>
      )}
    </div>
  );
}

/** In a narrow window the sessions are below the shelf, which may be long. */
const showSessions = () => document.querySelector(".views")?.scrollIntoView();

interface Props {
  machine: string | undefined;
  /** Chat is this machine's, so it is left out while a peer is chosen. */
  hasChat: boolean;
  history: boolean;
}

export const Shelf = memo(({ machine, hasChat, history }: Props) => {
  const chats = useWatch(ChatService.method.watchConversations, hasChat ? {} : null);
  const asking = chats.response?.data?.conversations.filter(({ pendingCards }) => pendingCards > 0) ?? [];
  const current = useWatch(
    InboxService.method.watchInbox,
    { query: { machine, withQuiet: true } },
    { inFirstFrame: true },
  );
  const whole = useWatch(InboxService.method.watchInbox, history ? { query: { machine, all: true } } : null);
  const inbox = history && whole.response ? whole : current;
  return (
    <section class="shelf" aria-label="Needs you">
      <header class="toolbar">
        <h2>Needs you</h2>
        <span class="narrow-only">
          <Button tone="quiet" icon="down" label="To sessions" onPress={showSessions} />
        </span>
        <Button
          tone="quiet"
          icon="history"
          label="Past items"
          keys="h"
          pressed={history}
          onPress={() => go({ history: history ? undefined : "1" })}
        />
      </header>
      <Scrolls what="shelf">
        <Loaded watch={inbox} what="the inbox">
          {(view) => (
            <Rows
              view={view}
              asking={asking}
              live={inbox.live}
              history={inbox === whole}
              isSnapshot={inbox.response?.envelope?.mode === Mode.SNAPSHOT}
            />
          )}
        </Loaded>
      </Scrolls>
    </section>
  );
});
