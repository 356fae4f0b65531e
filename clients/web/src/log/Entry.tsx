import { useState } from "preact/hooks";
import { Code, ToolInput } from "../approval/ToolInput";
import { CallOutcome, type LogEntry, LogKind, type LogWorker } from "../gen/driga/v1/log_service_pb";
import { explain } from "../lib/act";
import { hourAndMinute, millis, monthAndDay } from "../lib/clock";
import { memo } from "../lib/memo";
import type { Shape } from "../lib/words";
import { Clamp } from "../ui/Clamp";
import { Button, Link } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Markdown } from "../ui/Markdown";
import { Visible, visible } from "../ui/Visible";
import { lastMatch, useMatch } from "./match";
import { useEntry } from "./useLog";

const SHAPES: Partial<Record<CallOutcome, Shape>> = {
  [CallOutcome.RUNNING]: "working",
  [CallOutcome.WAITING]: "waiting",
  [CallOutcome.SUCCEEDED]: "finished",
  [CallOutcome.FAILED]: "failed",
  [CallOutcome.DENIED]: "failed",
};

interface Props {
  sessionId: string;
  entry: LogEntry;
  /** A search found it, so none of it is folded away. */
  isMatch?: boolean;
}

function Time({ entry: { at } }: { entry: LogEntry }) {
  if (!at) return null;
  const isToday = new Date(millis(at)).toDateString() === new Date().toDateString();
  return <time class="note">{`${isToday ? "" : monthAndDay(millis(at))} ${hourAndMinute(millis(at))}`}</time>;
}

function Speech({ sessionId, entry: listed, isMatch }: Props) {
  const [wantsAll, setWantsAll] = useState(!!isMatch && listed.cut);
  const whole = useEntry(sessionId, wantsAll ? listed.id : undefined).entry;
  const entry = whole ?? listed;
  return (
    <>
      <header>
        <b>{entry.displaySpeaker}</b> <Time entry={entry} />
      </header>
      {entry.kind === LogKind.REPLY ? (
        <Markdown text={entry.text} />
      ) : (
        <p class="unparsed">
          <Visible text={entry.text} />
        </p>
      )}
      {entry.cut && whole && <p class="caution">This is too long to show whole.</p>}
      {entry.cut && !whole && <Button tone="quiet" label="Show the rest" onPress={() => setWantsAll(true)} />}
    </>
  );
}

function Worker({ worker: { session, entries, hasEarlier, displayState } }: { worker: LogWorker }) {
  if (!session) return null;
  return (
    <section class="log-worker">
      <p class="meta">
        <Icon name="flow" />
        <Link class="clip" to={{ log: session.id, entry: undefined }}>
          <b>{visible(session.displayName)}</b>
        </Link>
        <span class="end">{hasEarlier ? `${displayState} · last steps` : displayState}</span>
      </p>
      <Entries sessionId={session.id} entries={entries} />
    </section>
  );
}

function Call({ sessionId, entry, isMatch = false }: Props) {
  const [isOpen, setOpen] = useState(isMatch);
  const { entry: details, error } = useEntry(sessionId, isOpen ? entry.id : undefined);
  const shape = SHAPES[entry.outcome] ?? "idle";
  return (
    <>
      <details open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
        <summary class={`is-${shape}`}>
          <Icon name={shape} />
          <b>{visible(entry.tool ?? "")}</b>
          <code class="clip">{visible(entry.text)}</code>
          <span class="end note">{entry.displayOutcome}</span>
        </summary>
        {error && <p class="caution">{explain(error)}</p>}
        {details && (
          <div class="log-details">
            <Clamp startsOpen={isMatch}>
              <ToolInput fields={details.input} />
            </Clamp>
            {details.result !== undefined && (
              <Clamp startsOpen={isMatch}>
                <span class="field-name">Result</span>
                <Code text={details.result.trimEnd()} />
              </Clamp>
            )}
            {details.cut && <p class="caution">This is too long to show whole.</p>}
          </div>
        )}
      </details>
      {(details ?? entry).workers.map((worker) => (
        <Worker key={worker.session?.id} worker={worker} />
      ))}
    </>
  );
}

const Entry = memo((props: Props & { isTarget: boolean }) => {
  const { id, kind, text } = props.entry;
  const texts = props.isTarget && lastMatch.value?.entry === id ? lastMatch.value.texts : undefined;
  const ref = useMatch(texts);
  const body = () => {
    if (kind === LogKind.MESSAGE || kind === LogKind.REPLY) return <Speech {...props} isMatch={!!texts} />;
    return kind === LogKind.CALL ? <Call {...props} isMatch={!!texts} /> : <Visible text={text} />;
  };
  return (
    <li
      ref={ref}
      data-entry={id}
      class={`log-entry log-${LogKind[kind]?.toLowerCase()}`}
      aria-current={props.isTarget || undefined}
    >
      {body()}
    </li>
  );
});

export function Entries({ sessionId, entries, target }: { sessionId: string; entries: LogEntry[]; target?: string }) {
  return (
    <ol class="log-entries">
      {entries.map((entry) => (
        <Entry key={entry.id} sessionId={sessionId} entry={entry} isTarget={entry.id === target} />
      ))}
    </ol>
  );
}
