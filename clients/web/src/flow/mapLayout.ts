// Where the map puts each thing. It depends on who spawned whom and never on a state, so nodes stay where they are.

import { type Overlap, OverlapKind } from "../gen/driga/v1/overlap_pb";
import type { Group, Row, ShownOverlap } from "./rows";

const NODE = 52;
const GAP = 10;
const LINE = NODE + GAP;
const HEADING = 40;
const NOTE = 26;
/** Has room for a button that fits a finger. */
const FOLD = 46;
const INDENT = 24;
export const MOST_WORKERS = 4;
const MOST_NOTES = 3;
const LANES = 3;

export interface Box {
  x: number;
  y: number;
  width: number;
}

export interface PlacedGroup {
  group: Group;
  y: number;
  nodes: (Box & { row: Row })[];
  /** `hidden` is 0 for a large family that is unfolded. `pressing` counts those of them that need a look. */
  folds: (Box & { leadId: string; hidden: number; pressing: number })[];
  notes: (Box & { overlap: ShownOverlap; more: number })[];
}

export interface MapLayout {
  groups: PlacedGroup[];
  left: number;
  height: number;
  spawnLinks: string;
  overlapLinks: { path: string; isNow: boolean }[];
}

function families(rows: Row[]): [Row, ...Row[]][] {
  const found: [Row, ...Row[]][] = [];
  for (const row of rows) {
    const last = found.at(-1);
    if (last && row.session.depth > 0) last.push(row);
    else found.push([row]);
  }
  return found;
}

/** A curve from a lead's side to a worker beside it, or an elbow down to one below it. */
function spawnLink(from: Box, to: Box): string {
  const [end, side] = [to.y + NODE / 2, from.x + from.width];
  if (to.x <= side) return `M${from.x + 11} ${from.y + NODE}V${end - 8}q0 8 8 8H${to.x}`;
  const middle = (side + to.x) / 2;
  return `M${side} ${from.y + NODE / 2}C${middle} ${from.y + NODE / 2} ${middle} ${end} ${to.x} ${end}`;
}

/** Runs down the left margin, and reaches a worker through the gap beneath its line. */
function overlapLink(ends: Box[], left: number, lane: number): string {
  const x = left - 9 - lane * 5;
  const level = (box: Box) => (box.x > left ? box.y + NODE + GAP / 2 : box.y + NODE / 2);
  const levels = ends.map(level);
  const [top, bottom] = [Math.min(...levels), Math.max(...levels)];
  const arm = (box: Box) => {
    const y = level(box);
    const start = y === top ? `M${x} ${y + 6}q0-6 6-6` : y === bottom ? `M${x} ${y - 6}q0 6 6 6` : `M${x} ${y}`;
    return start + (box.x > left ? `H${box.x + 20}v-${GAP / 2}` : `H${box.x}`);
  };
  return `M${x} ${top + 6}V${bottom - 6}${ends.map(arm).join("")}`;
}

export function layOut(groups: Group[], width: number, isUnfolded: (family: Row[]) => boolean): MapLayout {
  const isWide = width >= 600;
  const left = isWide ? 32 : 24;
  const right = Math.min(width - (isWide ? 20 : 12), left + 940);
  const leadWidth = isWide ? Math.round((right - left) * 0.53) : right - left;
  const workersAt = isWide ? left + leadWidth + 40 : left + INDENT;
  const boxes = new Map<string | undefined, Box>();
  let [y, spawnLinks] = [6, ""];

  const placedGroups = groups.map((group) => {
    const placed: PlacedGroup = { group, y, nodes: [], folds: [], notes: [] };
    const place = (row: Row, x: number, width: number) => {
      const box = { x, y, width, row };
      const parent = boxes.get(row.session.parentId);
      if (parent && row.session.depth > 0) spawnLinks += spawnLink(parent, box);
      boxes.set(row.session.id, box);
      placed.nodes.push(box);
    };
    const all = families(group.rows);
    // A note goes below the last family that it is about, or else below the group.
    const placeNotes = (below: Row[] | undefined) => {
      for (const [index, overlap] of group.overlaps.slice(0, MOST_NOTES).entries()) {
        const isAbout = (family: Row[]) => family.some(({ session }) => overlap.sessionIds.includes(session.id));
        if (all.findLast(isAbout) !== below) continue;
        const more = index === MOST_NOTES - 1 ? group.overlaps.length - MOST_NOTES : 0;
        placed.notes.push({ x: left, y: y - 4, width: right - left, overlap, more });
        y += NOTE;
      }
    };
    y += HEADING;
    for (const family of all) {
      const [lead, ...workers] = family;
      const isLarge = workers.length > MOST_WORKERS + 1;
      const shown = isLarge && !isUnfolded(family) ? workers.slice(0, MOST_WORKERS) : workers;
      place(lead, left, leadWidth);
      if (!isWide || shown.length === 0) y += LINE;
      for (const worker of shown) {
        const x = workersAt + Math.min(worker.session.depth - 1, 3) * INDENT;
        place(worker, x, right - x);
        y += LINE;
      }
      if (isLarge) {
        placed.folds.push({
          x: workersAt,
          y: y - 4,
          width: right - workersAt,
          leadId: lead.session.id,
          hidden: workers.length - shown.length,
          pressing: workers.slice(shown.length).filter(({ session }) => session.needsLook).length,
        });
        y += FOLD;
      }
      placeNotes(family);
    }
    placeNotes(undefined);
    y += 8;
    return placed;
  });

  // One link for each set of sessions, however many files they share.
  const linked = new Map<string, Overlap>();
  for (const overlap of groups.flatMap((group) => group.overlaps)) {
    const key = overlap.sessionIds.toSorted().join();
    if (linked.get(key)?.kind !== OverlapKind.SAME_CHECKOUT) linked.set(key, overlap);
  }
  const laneEnds = Array<number>(LANES).fill(-1);
  const overlapLinks = [...linked.values()].flatMap(({ sessionIds, kind }) => {
    const ends = sessionIds.flatMap((id) => boxes.get(id) ?? []);
    if (ends.length < 2) return [];
    const free = laneEnds.findIndex((end) => ends.every((box) => box.y > end));
    const lane = free < 0 ? LANES - 1 : free;
    laneEnds[lane] = Math.max(...ends.map((box) => box.y));
    return [{ path: overlapLink(ends, left, lane), isNow: kind === OverlapKind.SAME_CHECKOUT }];
  });
  return { groups: placedGroups, left, height: y + 12, spawnLinks, overlapLinks };
}
