// What the map, the timeline and the table share.

import type { FlowGroup, FlowRow } from "../gen/driga/v1/flow_service_pb";
import type { Overlap } from "../gen/driga/v1/overlap_pb";
import type { Session } from "../gen/driga/v1/session_pb";
import { millis } from "../lib/clock";
import { matcher } from "../lib/filter";
import { adjust, go, route } from "../lib/route";
import * as words from "../lib/words";
import { Summary } from "../projects/summaries";
import { Icon } from "../ui/Icon";
import { Origin, Tag } from "../ui/parts";
import { visible } from "../ui/Visible";

export type Row = FlowRow & { session: Session };
/** `hiddenNames` are those of its sessions that the filter leaves out. */
export type ShownOverlap = Overlap & { hiddenNames?: string[] };
export type Group = Omit<FlowGroup, "rows" | "overlaps"> & { rows: Row[]; overlaps: ShownOverlap[] };

export interface ViewProps {
  groups: Group[];
  selected: string | undefined;
}

export const groupKey = ({ machine, project }: Group) => `${machine} ${project?.path} ${project?.worktree}`;

function facts(session: Session) {
  const { displayName, id, agent, model, branch, machine, project, displayState, displayReason, container } = session;
  return [
    displayName,
    id,
    agent,
    model,
    branch,
    machine,
    words.project(project),
    displayState,
    displayReason,
    container,
  ];
}

/** The sessions that have every word of `find`. A tree also keeps the leads of matching workers. */
export function filtered(groups: FlowGroup[], find: string | undefined, asTree: boolean): Group[] {
  const matches = matcher(find);
  return groups.flatMap((group) => {
    const all = group.rows.filter((row): row is Row => row.session !== undefined);
    const wanted = new Set<string | undefined>();
    for (const { session } of matches ? all.toReversed() : []) {
      if (wanted.has(session.id) || matches?.(facts(session)))
        wanted.add(session.id).add(asTree ? session.parentId : undefined);
    }
    const rows = matches ? all.filter(({ session }) => wanted.has(session.id)) : all;
    const hidden = all.map(({ session }) => session).filter(({ id }) => !wanted.has(id));
    const narrowed = (overlap: Overlap): ShownOverlap[] => {
      const hiddenNames = hidden.filter(({ id }) => overlap.sessionIds.includes(id)).map((it) => it.displayName);
      return overlap.sessionIds.some((id) => wanted.has(id)) ? [{ ...overlap, hiddenNames }] : [];
    };
    return rows.length > 0
      ? [{ ...group, rows, overlaps: matches ? group.overlaps.flatMap(narrowed) : group.overlaps }]
      : [];
  });
}

/** Only strings and numbers, so that a row whose look has not changed is not drawn again. */
export function look({ session, activity }: Row, near: boolean) {
  return {
    near,
    id: session.id,
    name: session.displayName,
    shape: words.shape(session.state, session.reason),
    state: session.displayState,
    call: session.displayActivity,
    inferred: session.inferred,
    container: session.depth === 0 ? session.container : undefined,
    muted: session.muted && session.depth === 0,
    since: millis(session.stateSince),
    agent: session.agent,
    machine: session.remote ? session.machine : undefined,
    staleSince: millis(session.staleSince),
    activity: near ? sparkPath(activity) : "",
  };
}

export type Look = ReturnType<typeof look> & { selected: boolean; reachedByTab: boolean };

/** All that a row says while it is far from the window. */
export const briefly = ({ name, state }: Look) => `${visible(name)} ${state}`;

/** The one row that Tab stops at. */
export function tabStop(rows: Row[], selected: string | undefined): string | undefined {
  return rows.some(({ session }) => session.id === selected) ? selected : rows[0]?.session.id;
}

/** Makes a button the row of a session. Moving the cursor onto it selects it in place; pressing it is a step in history. */
export function selectable({ id, selected, reachedByTab }: Look) {
  return {
    "data-row": id,
    "aria-current": selected ? ("true" as const) : undefined,
    tabIndex: reachedByTab ? 0 : -1,
    onClick: () => go({ session: id }),
    oncursorarrived: () => route.value.session === id || adjust({ session: id }),
  };
}

function sparkPath(activity: number[]): string {
  const most = Math.max(8, ...activity);
  return activity
    .map((records, at) => (records ? `M${at * 3 + 1} 14v-${Math.ceil(2 + (12 * records) / most)}` : ""))
    .join("");
}

/** Records written in each of the last 15 minutes. */
export function Spark({ path }: { path: string }) {
  return (
    <svg class="spark" viewBox="0 0 45 16" aria-hidden="true">
      <path class="floor" d="M0 15.5h45" />
      <path d={path} />
    </svg>
  );
}

export function GroupHeading({ group: { project, checkout, machine, rows } }: { group: Group }) {
  const session = rows[0]?.session;
  const standing = checkout && words.phrases(checkout.displayStanding, checkout.displayChanges);
  return (
    <h3 class="group-heading">
      <Icon name="projects" />
      <span class="clip">{visible(project?.name ?? "Unknown directory")}</span>
      {project?.worktree && <Tag>worktree</Tag>}
      <Origin machine={session?.remote ? machine : undefined} staleSince={session?.staleSince} />
      {checkout && (
        <span class="note clip">
          <Icon name="branch" /> {visible(words.phrases(checkout.displayBranch, standing))}
        </span>
      )}
      <Summary machine={machine} path={project?.path} />
    </h3>
  );
}
