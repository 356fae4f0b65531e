import { OverlapKind } from "../gen/driga/v1/overlap_pb";
import { Reason } from "../gen/driga/v1/session_pb";
import { withLocalTimes } from "../lib/clock";
import { memo } from "../lib/memo";
import { useRecalled } from "../lib/recall";
import { useWidth } from "../lib/size";
import * as words from "../lib/words";
import { Button } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Age } from "../ui/parts";
import { visible } from "../ui/Visible";
import { type Box, layOut, MOST_WORKERS } from "./mapLayout";
import { useNear } from "./near";
import {
  briefly,
  GroupHeading,
  groupKey,
  type Look,
  look,
  type Row,
  type ShownOverlap,
  Spark,
  selectable,
  tabStop,
  type ViewProps,
} from "./rows";

const at = ({ x, y, width }: Box) => ({ left: `${x}px`, top: `${y}px`, width: `${width}px` });

type NodeProps = Look & Box & { doing: string | undefined; queued: number; context: string; namesAgent: boolean };

const face = (props: NodeProps) => (
  <>
    <Icon name={props.shape} />
    <span class="name clip">{visible(props.name)}</span>
    <Spark path={props.activity} />
    <span class="meta clip">
      <b>{props.state}</b> {props.since !== undefined && <Age at={props.since} />} ·{" "}
      {visible(
        words.phrases(
          props.staleSince !== undefined && "stale",
          props.inferred && "inferred",
          props.container && `in ${props.container}`,
          props.muted && "muted",
          props.queued > 0 && `${words.count(props.queued, "message")} queued`,
          props.namesAgent && !props.call && props.agent,
          props.call || props.doing,
        ),
      )}
    </span>
    <span class="context" title="Context used">
      {props.context}
    </span>
  </>
);

const Node = memo((props: NodeProps) => (
  <button
    type="button"
    class={`node is-${props.shape} ${props.staleSince ? "stale" : ""} ${props.near ? "" : "far"}`}
    style={at(props)}
    {...selectable(props)}
  >
    {props.near ? face(props) : briefly(props)}
  </button>
));

function foldLabel({ hidden, pressing }: { hidden: number; pressing: number }): string {
  if (hidden === 0) return "Show fewer workers";
  const note = pressing > 0 && `${words.count(pressing, "needs", "need")} a look`;
  return words.phrases(`Show ${words.count(hidden, "more worker")}`, note);
}

function whoChanged({ kind, displayKind, sessionIds, hiddenNames }: ShownOverlap): string {
  if (kind !== OverlapKind.SAME_CHECKOUT) return displayKind;
  if (hiddenNames?.length) return `${visible(hiddenNames.join(", "))} also changed`;
  return `${sessionIds.length > 2 ? `${sessionIds.length} sessions` : "both"} changed`;
}

export function FamilyMap({ groups, selected }: ViewProps) {
  const [ref, width] = useWidth();
  const isNear = useNear(ref);
  const [chosen, setChosen] = useRecalled<Record<string, boolean>>("unfolded families", {});
  const isUnfolded = (family: Row[]) =>
    chosen[family[0]?.session.id ?? ""] ??
    family.slice(MOST_WORKERS + 1).some(({ session }) => session.id === selected);
  if (!width) return <div ref={ref} class="map" />;

  const layout = layOut(groups, width, isUnfolded);
  const foldOnSpace = (event: KeyboardEvent) => {
    const id = event.key === " " ? (event.target as HTMLElement).dataset.row : undefined;
    const fold = layout.groups.flatMap(({ folds }) => folds).find(({ leadId }) => leadId === id);
    if (!fold) return;
    event.preventDefault();
    setChosen({ ...chosen, [fold.leadId]: fold.hidden > 0 });
  };
  const stop = tabStop(
    layout.groups.flatMap(({ nodes }) => nodes.map(({ row }) => row)),
    selected,
  );
  return (
    <div ref={ref} class="map" style={{ height: `${layout.height}px` }} onKeyDownCapture={foldOnSpace}>
      <svg class="links" width={width} height={layout.height} aria-hidden="true">
        <path class="spawn" d={layout.spawnLinks} />
        {layout.overlapLinks.map(({ path, isNow }, index) => (
          <path key={index} class={isNow ? "overlap" : "overlap later"} d={path} />
        ))}
      </svg>
      {layout.groups.map(({ group, y, nodes, folds, notes }) => (
        <div key={groupKey(group)}>
          <div class="placed" style={at({ x: layout.left, y, width: width - layout.left - 12 })}>
            <GroupHeading group={group} />
          </div>
          {nodes.map(({ row, x, y, width }) => {
            const { id, tool, reason, background, contextTokens, queuedMessages: queued } = row.session;
            // With no other reason, `displayReason` counts the queued messages, which the card does already.
            const phrase = reason === Reason.UNSPECIFIED && queued > 0 ? "" : row.session.displayReason;
            const doing =
              (reason === Reason.PLAN || reason === Reason.QUESTION ? undefined : tool) ??
              (background.length > 0 ? `${background.length} in the background` : withLocalTimes(phrase));
            // The time or the attempt comes last in its phrase, and would be cut off.
            const namesAgent = !row.session.limitResetsAt && !row.session.attempt;
            const context = contextTokens === undefined ? "" : words.context(row.session);
            return (
              <Node
                key={id}
                {...look(row, isNear(y))}
                {...{ x, y, width, doing, queued, context, namesAgent }}
                selected={id === selected}
                reachedByTab={id === stop}
              />
            );
          })}
          {folds.map((fold) => (
            <div key={fold.leadId} class="placed" style={at(fold)}>
              <Button
                tone="quiet"
                label={foldLabel(fold)}
                onPress={() => setChosen({ ...chosen, [fold.leadId]: fold.hidden > 0 })}
              />
            </div>
          ))}
          {notes.map(({ overlap, more, ...box }) => (
            <p
              key={`${overlap.kind} ${overlap.path} ${overlap.displaySides}`}
              class="placed overlap-note clip"
              style={at(box)}
            >
              <Icon name="warning" />
              {whoChanged(overlap)} <code>{visible(overlap.path)}</code>
              {overlap.kind === OverlapKind.ACROSS_WORKTREES && ` in ${visible(overlap.displaySides)}`}
              {more > 0 && `, and ${words.count(more, "more file")}`}
            </p>
          ))}
        </div>
      ))}
    </div>
  );
}
