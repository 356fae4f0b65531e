import { useShownPrompts } from "../approval/shownPrompts";
import { useWatch } from "../connection";
import { DiffButton } from "../diff/DiffButton";
import { ItemRow, PromptRow } from "../flow/ShelfRow";
import { InboxService, type InboxView, Section } from "../gen/driga/v1/inbox_service_pb";
import { go } from "../lib/route";
import { LogButton } from "../log/LogButton";
import { ReplyButton } from "../reply/ReplyButton";
import { Button } from "../ui/controls";
import { Empty, Loaded } from "../ui/parts";

const leave = () => go({ item: undefined });

function Card({ view, needsYou }: { view: InboxView; needsYou: number }) {
  const [item] = view.items;
  const prompts = useShownPrompts(view.prompts);
  const session = item?.session;
  const others = needsYou - Number(item?.needsYou ?? false);
  return (
    <div class="item" data-pane="first">
      {!item && prompts.length === 0 && (
        <Empty icon="finished" title="This item is gone">
          It is no longer in the inbox, or among its past items.
        </Empty>
      )}
      {item?.section === Section.HISTORY && (
        <p class="callout" role="status">
          This no longer needs you.
        </p>
      )}
      {prompts.map((shown) => (
        <PromptRow key={shown.prompt.id} {...shown} whole wait={item} />
      ))}
      {item && prompts.length === 0 && <ItemRow item={item} />}
      {session && !session.remote && (
        <div class="actions">
          <LogButton session={session} entry={item.entryId} />
          <DiffButton session={session} />
          {!session.container && <ReplyButton sessionId={session.id} />}
        </div>
      )}
      {others > 0 && (
        <Button icon="waiting" label={`${others} more ${others > 1 ? "need" : "needs"} you`} onPress={leave} />
      )}
    </div>
  );
}

/** One inbox item by itself, as an alert's link opens it. No other item ever takes its place. */
export function ItemPage({ id, needsYou }: { id: string; needsYou: number }) {
  const watch = useWatch(InboxService.method.watchInbox, { query: { id, all: true } }, { inFirstFrame: true });
  return (
    <section class="item-page" aria-label="Alert">
      <h1 class="unseen">Alert</h1>
      <header class="toolbar">
        <h2>From your alert</h2>
        <Button tone="quiet" icon="flow" label="All sessions" keys="Escape" onPress={leave} />
      </header>
      <div class="scrolls">
        <Loaded watch={watch} what="the item">
          {(view) => <Card view={view} needsYou={needsYou} />}
        </Loaded>
      </div>
    </section>
  );
}
