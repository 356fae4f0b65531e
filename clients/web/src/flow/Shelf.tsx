import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { PromptBody } from "../approval/PromptBody";
import { Code } from "../approval/ToolInput";
import { useWatch } from "../connection";
import { Mode } from "../gen/driga/v1/envelope_pb";
import { type InboxItem, InboxService, type InboxView, Section } from "../gen/driga/v1/inbox_service_pb";
import { focusRow, rowsOf } from "../lib/keys";
import { memo } from "../lib/memo";
import { go } from "../lib/route";
import * as words from "../lib/words";
import { Action, Button } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { Empty, Loaded } from "../ui/parts";
import { visible } from "../ui/Visible";
import { acknowledge } from "./actions";
import { ItemRow, PromptRow, promptKind } from "./ShelfRow";

/** When the row under the cursor goes, the cursor stays on the shelf and takes the row now in its place. */
function useCursorKept() {
  const ref = useRef<HTMLDivElement>(null);
  const hadFocus = ref.current?.contains(document.activeElement);
  const at = rowsOf(ref.current).findIndex((row) => row.contains(document.activeElement));
  useLayoutEffect(() => {
    const shelf = ref.current;
    if (!shelf || !hadFocus || ![document.body, shelf].includes(document.activeElement as HTMLElement)) return;
    const rows = rowsOf(shelf);
    if (rows.length > 0) focusRow(rows[Math.max(0, Math.min(at, rows.length - 1))]);
    else shelf.focus({ preventScroll: true });
  });
  return ref;
}

interface RowsProps {
  view: InboxView;
  live: boolean;
  history: boolean;
  isSnapshot: boolean;
}

function Rows({ view, live, history, isSnapshot }: RowsProps) {
  const ref = useCursorKept();
  const [openId, setOpenId] = useState<string>();
  const opened = view.prompts.find(({ id }) => id === openId);
  const of = (section: Section) => view.items.filter((item) => item.section === section);
  const [waits, unread, past] = [of(Section.WAITING), of(Section.UNREAD), of(Section.HISTORY)];
  // By id, so that nothing is cleared that was not shown: another machine's, or one that has only just come.
  const clearable = unread.filter((item) => item.canAcknowledge).map(({ id }) => id);
  const rows = (some: InboxItem[]) => some.map((item) => <ItemRow key={item.id} item={item} />);
  return (
    <div ref={ref} class="shelf-rows" data-pane="shelf" tabIndex={-1}>
      {view.prompts.length + waits.length === 0 && (
        <Empty
          icon={live ? "finished" : "unknown"}
          title={live ? "Nobody needs you" : "Nobody needed you when last heard"}
        >
          Prompts and questions appear here the moment an agent asks.
          {isSnapshot && " Completions need a collector."}
        </Empty>
      )}
      {view.prompts.map((prompt) => (
        <PromptRow key={prompt.id} prompt={prompt} onOpen={() => setOpenId(prompt.id)} />
      ))}
      {rows(waits)}
      {unread.length > 0 && (
        <div class="shelf-heading">
          <h3>Unread</h3>
          {clearable.length > 0 && (
            <Action tone="quiet" label="Clear all" keys="Shift+X" onPress={() => acknowledge(clearable)} />
          )}
        </div>
      )}
      {rows(unread)}
      {history && (
        <div class="shelf-heading">
          <h3>History</h3>
          {past.length === 0 && (
            <span class="note">{isSnapshot ? "None is kept without a collector" : "Nothing yet"}</span>
          )}
        </div>
      )}
      {rows(past)}
      {opened && (
        <Dialog
          wide
          title={`${promptKind(opened)} · ${visible(words.asker(opened.session, opened.worker))}`}
          onClose={() => setOpenId(undefined)}
        >
          <PromptBody whole prompt={opened} />
          <details>
            <summary>Exact input</summary>
            <Code text={opened.input ?? ""} />
          </details>
        </Dialog>
      )}
    </div>
  );
}

export const Shelf = memo(({ machine, history }: { machine: string | undefined; history: boolean }) => {
  const current = useWatch(InboxService.method.watchInbox, { query: { machine } }, { inFirstFrame: true });
  const whole = useWatch(InboxService.method.watchInbox, history ? { query: { machine, all: true } } : null);
  const inbox = history && whole.response ? whole : current;
  return (
    <section class="shelf" aria-label="Needs you">
      <header class="toolbar">
        <h2>Needs you</h2>
        <Button
          tone="quiet"
          icon="history"
          label="History"
          keys="h"
          pressed={history}
          onPress={() => go({ history: history ? undefined : "1" })}
        />
      </header>
      <div class="scrolls">
        <Loaded watch={inbox} what="the inbox">
          {(view) => (
            <Rows
              view={view}
              live={inbox.live}
              history={inbox === whole}
              isSnapshot={inbox.response?.envelope?.mode === Mode.SNAPSHOT}
            />
          )}
        </Loaded>
      </div>
    </section>
  );
});
