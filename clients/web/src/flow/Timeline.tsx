import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Span } from "../gen/driga/v1/flow_service_pb";
import { hourAndMinute, millis, timeOfDay, useNow } from "../lib/clock";
import { memo } from "../lib/memo";
import { MINUTE } from "../lib/units";
import * as words from "../lib/words";
import { Key, Shortcut } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { visible } from "../ui/Visible";
import { useNear, useRowHeight } from "./near";
import { briefly, GroupHeading, groupKey, type Look, look, selectable, tabStop, type ViewProps } from "./rows";

export const RANGES = [15, 60, 240] as const;
const WIDTH = 1000;
/** In pixels, as in timeline.css. */
const GROUP = 42;
/** States differ in height as well as in colour. */
const HEIGHTS: Partial<Record<words.Shape, number>> = { waiting: 18, failed: 14, working: 10, stalled: 7 };
const LEGEND = ["waiting", "working", "idle", "stalled", "failed"] as const;
const caption = (shape: words.Shape) => (shape === "stalled" ? "stalled?" : shape);

/** A span that lasts is drawn only as far as it is known to have lasted. */
const endOf = (span: Span, knownUntil: number) => millis(span.to) ?? knownUntil;

/** One path for each state, as lines of "state path". */
function bars(spans: Span[], start: number, end: number, knownUntil: number): string {
  const paths = new Map<words.Shape, string>();
  const x = (time: number) => Math.round(((Math.min(Math.max(time, start), end) - start) * WIDTH) / (end - start));
  for (const span of spans) {
    const until = endOf(span, knownUntil);
    if (until <= start) continue;
    const shape = words.shape(span.state);
    const height = HEIGHTS[shape] ?? 3;
    const from = Math.min(x(millis(span.from) ?? start), WIDTH - 3);
    const length = Math.max(3, x(until) - from);
    paths.set(shape, `${paths.get(shape) ?? ""}M${from},${10 - height / 2}h${length}v${height}h-${length}z`);
  }
  return [...paths].map((entry) => entry.join(" ")).join("\n");
}

type LaneProps = Look & { depth: number; bars: string };

const face = (props: LaneProps) => (
  <>
    <span class="lane-name" style={{ paddingLeft: `${Math.min(props.depth, 3) * 16}px` }}>
      <Icon name={props.shape} />
      <span class="clip">{visible(props.name)}</span>
      <span class="unseen">{props.state}</span>
    </span>
    <svg class="track" viewBox={`0 0 ${WIDTH} 20`} preserveAspectRatio="none" aria-hidden="true">
      {props.bars.split("\n").map((line) => {
        const [shape, path] = line.split(" ");
        return <path key={shape} class={`is-${shape}`} d={path} />;
      })}
    </svg>
  </>
);

const Lane = memo((props: LaneProps) => (
  <button
    type="button"
    class={`lane ${props.staleSince ? "stale" : ""} ${props.near ? "" : "far"}`}
    {...selectable(props)}
  >
    {props.near ? face(props) : briefly(props)}
  </button>
));

/** A moment in one session's lane, chosen by the mouse, a finger or the keys. `top` is the lane's, in pixels. */
type Cursor = { id: string | undefined; time: number; top: number };

/** Marks the cursor, and says what the session was doing then. `share` is how far along the track that is. */
function Reading(props: { cursor: Cursor; share: number; spans: Span[]; knownUntil: number }) {
  const { time, top } = props.cursor;
  const span = props.spans.find((it) => (millis(it.from) ?? 0) <= time && time <= endOf(it, props.knownUntil));
  const [from, until] = [millis(span?.from) ?? time, millis(span?.to)];
  return (
    <div class="reading" style={{ "--share": props.share, top: `${top}px` }}>
      <div class="tooltip">
        <strong>
          {span ? `${caption(words.shape(span.state))} for ${words.duration((until ?? Date.now()) - from)}` : "no data"}
        </strong>
        {span ? `${timeOfDay(from)} to ${until ? timeOfDay(until) : "now"}` : timeOfDay(time)}
      </div>
    </div>
  );
}

export function Timeline({
  groups,
  selected,
  minutes,
  frozenAt,
}: ViewProps & { minutes: number; frozenAt: number | undefined }) {
  const length = minutes * MINUTE;
  // The picture moves on a few units at a time, and no row is drawn again in between.
  const step = length / 300;
  const end = useNow((now) => Math.ceil(now / step) * step);
  const start = end - length;
  const rows = groups.flatMap((group) => group.rows);
  const stop = tabStop(rows, selected);
  const knownUntil = (row: (typeof rows)[number]) => millis(row.session.staleSince) ?? frozenAt ?? end;
  const every = (minutes === 15 ? 3 : minutes / 6 > 10 ? 30 : 10) * MINUTE;
  const ticks = Array.from({ length: length / every }, (_, index) => (Math.floor(start / every) + index + 1) * every);
  const share = (time: number) => ((time - start) * 100) / length;

  const [ref, laneHeight] = useRowHeight(".lane");
  const isNear = useNear(ref);
  let lanes = 0;

  const [cursor, setCursor] = useState<Cursor>();
  const cursorRow = cursor && rows.find(({ session }) => session.id === cursor.id);
  const place = (lane: HTMLElement | null | undefined, time: number) =>
    setCursor(lane ? { id: lane.dataset.row, time, top: lane.offsetTop } : undefined);
  // A finger on a track reads its times. Only one on the name opens the session, which may cover the timeline.
  const isReading = useRef(false);
  const point = ({ target, clientX, pointerType }: PointerEvent) => {
    // A lane that has just scrolled into view has no track to hit yet, so the position on the scale decides.
    const { left = 0, width = 1 } = ref.current?.querySelector(".scale")?.getBoundingClientRect() ?? {};
    const lane = clientX < left ? null : (target as Element).closest<HTMLElement>(".lane");
    isReading.current = lane !== null && pointerType !== "mouse";
    place(lane, start + Math.min(1, (clientX - left) / width) * length);
  };
  /** Moves along the row being read, or else starts at the selected row's newest span. */
  const moveBy = (spans: number) => {
    const row = cursorRow ?? rows.find(({ session }) => session.id === stop);
    const shown = row?.spans.filter((span) => endOf(span, knownUntil(row)) > start) ?? [];
    const at = cursor && cursorRow === row ? shown.findLastIndex((it) => (millis(it.from) ?? 0) <= cursor.time) : -1;
    const span = at < 0 ? shown.at(-1) : (shown[at + spans] ?? shown[at]);
    if (!row || !span) return;
    const lane = ref.current?.querySelector<HTMLElement>(`.lane[data-row="${CSS.escape(row.session.id)}"]`);
    lane?.scrollIntoView({ block: "nearest" });
    place(lane, (Math.max(start, millis(span.from) ?? start) + endOf(span, knownUntil(row))) / 2);
  };
  useLayoutEffect(() => setCursor(undefined), [selected, minutes, rows.length]);

  return (
    <div
      ref={ref}
      class="timeline"
      onPointerDown={point}
      onPointerMove={point}
      onPointerCancel={() => setCursor(undefined)}
      onPointerLeave={({ pointerType }) => pointerType === "mouse" && setCursor(undefined)}
      onClickCapture={(event) => isReading.current && event.detail > 0 && event.stopPropagation()}
    >
      <Shortcut keys="[" onPress={() => moveBy(-1)} />
      <Shortcut keys="]" onPress={() => moveBy(1)} />
      <div class="axis" aria-hidden="true">
        <div class="scale">
          {ticks.map(
            (tick) =>
              share(tick) < 96 && (
                <span key={tick} data-minor={(tick / every) % 2 === 1} style={{ left: `${share(tick)}%` }}>
                  {hourAndMinute(tick)}
                </span>
              ),
          )}
        </div>
      </div>
      <div class="scale grid" aria-hidden="true">
        {ticks.map((tick) => (
          <i key={tick} style={{ left: `${share(tick)}%` }} />
        ))}
      </div>
      {groups.map((group, index) => (
        <div key={groupKey(group)}>
          <GroupHeading group={group} />
          {group.rows.map((row) => {
            const { id, depth } = row.session;
            const near = isNear(++lanes * laneHeight + (index + 1) * GROUP);
            const drawn = near ? bars(row.spans, start, end, knownUntil(row)) : "";
            return (
              <Lane
                key={id}
                {...look(row, near)}
                activity=""
                depth={depth}
                bars={drawn}
                selected={id === selected}
                reachedByTab={id === stop}
              />
            );
          })}
        </div>
      ))}
      <p class="legend">
        {LEGEND.map((shape) => (
          <span key={shape}>
            <i class={`swatch is-${shape}`} style={{ height: `${(HEIGHTS[shape] ?? 3) * 0.75}px` }} />
            {caption(shape)}
          </span>
        ))}
        <span>blank: no data</span>
        <span class="end with-keys">
          <Key name="[" />
          <Key name="]" /> read the times
        </span>
        <span class="end with-touch">Touch a bar for its times</span>
      </p>
      <div aria-live="polite">
        {cursor && cursorRow && cursor.time >= start && (
          <Reading
            cursor={cursor}
            share={share(cursor.time) / 100}
            spans={cursorRow.spans}
            knownUntil={knownUntil(cursorRow)}
          />
        )}
      </div>
    </div>
  );
}
