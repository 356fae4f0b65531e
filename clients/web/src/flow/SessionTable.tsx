import { useRef, useState } from "preact/hooks";
import { memo } from "../lib/memo";
import { adjust } from "../lib/route";
import * as words from "../lib/words";
import { Summaries } from "../projects/summaries";
import { Button } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Age, InContainer, Origin } from "../ui/parts";
import { visible } from "../ui/Visible";
import { useNear, useRowHeight } from "./near";
import { COLUMNS, type Column, isDescending, sorted } from "./order";
import { type Look, look, Spark, selectable, tabStop, type ViewProps } from "./rows";

const Line = memo((props: Look & Record<"project" | "context" | "tokens" | "cost", string> & { depth: number }) => {
  const { onClick, ...button } = selectable(props);
  return (
    <tr
      class={`${props.selected ? "selected" : ""} ${props.staleSince ? "stale" : ""}`}
      style={{ "--indent": `${Math.min(props.depth, 3) * 16}px` }}
      onClick={onClick}
    >
      <td>
        <button type="button" class="row-name" {...button}>
          {props.near && <Icon name={props.shape} />}
          <span class="clip">{visible(props.name)}</span>
          {props.near && props.call && <span class="note clip doing">{visible(props.call)}</span>}
          <InContainer name={props.container} />
          <Origin machine={props.machine} staleSince={props.staleSince} />
        </button>
      </td>
      <td class={`state is-${props.shape}`}>
        {props.state}
        {props.inferred && (
          <abbr class="note" title="inferred">
            {" "}
            ~
          </abbr>
        )}
      </td>
      {props.near && (
        <>
          <td class="number">
            <Age at={props.since} />
          </td>
          <td class="from-medium">{visible(props.project)}</td>
          <td class="from-large">{visible(props.agent)}</td>
          <td class="from-large">
            <Spark path={props.activity} />
          </td>
          <td class="number from-large">{props.context}</td>
          <td class="number from-medium">{props.tokens}</td>
          <td class="number">{props.cost}</td>
        </>
      )}
    </tr>
  );
});

/** Stands in for the headings, which a narrow table has no room for. */
function SortMenu({ column, isReversed }: { column: Column | undefined; isReversed: boolean }) {
  const id = column?.[0].toLowerCase() ?? "";
  const shown = COLUMNS.filter((it) => it === column || !it[1].includes("from-large"));
  return (
    <div class="sort-menu">
      <label>
        Sort by
        <select value={id} onChange={({ currentTarget }) => adjust({ sort: currentTarget.value })}>
          <option value="">Default order</option>
          {shown.map(([name]) => (
            <option key={name} value={name.toLowerCase()}>
              {name === "For" ? "Time in state" : name}
            </option>
          ))}
        </select>
      </label>
      {column && (
        <Button
          icon={isDescending(column, isReversed) ? "down" : "send"}
          label="Reverse"
          onPress={() => adjust({ sort: isReversed ? id : `-${id}` })}
        />
      )}
    </div>
  );
}

/** `sort` is a column's name, with a minus before it when reversed. */
export function SessionTable({ groups, selected, sort = "" }: ViewProps & { sort: string | undefined }) {
  const isReversed = sort.startsWith("-");
  const column = COLUMNS.find(([name]) => name.toLowerCase() === sort.replace("-", ""));
  let rows = groups.flatMap((group) => group.rows);

  // While the pointer is on the rows they keep their order, and new ones go last.
  const [isHeld, setHeld] = useState(false);
  const shown = useRef({ sort, places: new Map<string, number>() });
  const { places } = shown.current;
  if (column && isHeld && shown.current.sort === sort) rows = sorted(rows, (it) => places.get(it.session.id), false);
  else if (column) rows = sorted(rows, (it) => it.displayRanks?.[column[2]], isReversed);
  shown.current = { sort, places: new Map(rows.map(({ session }, index) => [session.id, index])) };

  const [ref, rowHeight] = useRowHeight("tbody tr");
  const isNear = useNear(ref);
  const stop = tabStop(rows, selected);
  const next = COLUMNS[column ? (COLUMNS.indexOf(column) + 1) % COLUMNS.length : 0];
  const heading = (it: Column) => {
    const [name, style] = it;
    const id = name.toLowerCase();
    return (
      <th
        key={name}
        class={style}
        aria-sort={it === column ? (isDescending(it, isReversed) ? "descending" : "ascending") : undefined}
      >
        <button
          type="button"
          aria-keyshortcuts={it === next ? "s" : it === column ? "Shift+S" : undefined}
          onClick={() => adjust({ sort: it === column && !isReversed ? `-${id}` : id })}
        >
          {name}
        </button>
      </th>
    );
  };
  return (
    <div ref={ref}>
      <SortMenu column={column} isReversed={isReversed} />
      <table class="table sessions" aria-label="Sessions">
        <thead>
          <tr>{COLUMNS.map(heading)}</tr>
        </thead>
        <tbody onPointerEnter={() => setHeld(true)} onPointerLeave={() => setHeld(false)}>
          {rows.map((row, index) => {
            const { session } = row;
            return (
              <Line
                key={session.id}
                {...look(row, isNear(index * rowHeight))}
                depth={column ? 0 : session.depth}
                project={words.project(session.project) ?? words.MISSING}
                context={words.context(session)}
                tokens={words.amount(words.total(session.tokens))}
                cost={words.dollars(session.costUsd)}
                selected={session.id === selected}
                reachedByTab={session.id === stop}
              />
            );
          })}
        </tbody>
      </table>
      <Summaries places={groups.map(({ machine, project }) => ({ machine, path: project?.path }))} />
    </div>
  );
}
