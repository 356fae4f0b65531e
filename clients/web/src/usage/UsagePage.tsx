import { Grouping, type UsageRow, type UsageView } from "../gen/driga/v1/usage_pb";
import type { Route } from "../lib/route";
import * as words from "../lib/words";
import { FollowSummaries, Summary } from "../projects/summaries";
import { QuotaStat } from "../quota/QuotaStat";
import { Link } from "../ui/controls";
import { GapList } from "../ui/GapList";
import { Empty, Loaded, Panel, Stat, Tag } from "../ui/parts";
import { Scrolls } from "../ui/Scrolls";
import { Table } from "../ui/Table";
import { visible } from "../ui/Visible";
import { Export, queryOf, RangePicker } from "./Controls";
import { midnight } from "./dates";
import { CostByDay, noUsage, type Query, TokensByDay, useUsage } from "./days";

function Missing({ view: { displayMissing } }: { view: UsageView }) {
  return displayMissing ? <Tag tone="caution">{visible(displayMissing)}</Tag> : null;
}

function Name({ row, by, namesMachines }: { row: UsageRow; by: Grouping; namesMachines: boolean }) {
  const name = visible(row.displayName || (row.label ?? row.key));
  return (
    <div title={`${name} (${visible(row.key)})`}>
      {by === Grouping.SESSION ? (
        <Link class="clip" to={{ page: "flow", session: row.key }}>
          {name}
        </Link>
      ) : (
        <span class="clip">{name}</span>
      )}
      {namesMachines && row.machines.map((machine) => <Tag key={machine}>{visible(machine)}</Tag>)}
    </div>
  );
}

/** The newest day first. */
function Days({ view: { rows } }: { view: UsageView }) {
  const format = new Intl.DateTimeFormat("en-US", {
    weekday: "short",
    month: "short",
    day: "numeric",
    year: "numeric",
  });
  const amount = (kind: "input" | "output" | "cacheRead" | "cacheWrite") => (row: UsageRow) =>
    words.amount(row.spend?.tokens?.[kind]);
  const day = (date: Date) => (Number.isNaN(Number(date)) ? words.MISSING : format.format(date));
  return (
    <Table
      class="days"
      noun="day"
      rows={[...rows].reverse()}
      keyOf={(row) => row.key}
      columns={[
        ["Day", "", (row) => day(midnight(row.key))],
        ["Requests", "number from-medium", (row) => words.exact(row.spend?.requests ?? 0)],
        ["Input", "number from-large", amount("input")],
        ["Output", "number from-large", amount("output")],
        ["Cache read", "number from-large", amount("cacheRead")],
        ["Cache write", "number from-large", amount("cacheWrite")],
        ["Tokens", "number", (row) => words.amount(words.total(row.spend?.tokens))],
        ["Cost", "number", (row) => <b>{words.cost(row.spend)}</b>],
      ]}
    />
  );
}

function Bars({ view: { rows, by }, noun }: { view: UsageView; noun: string }) {
  const isPlace = by === Grouping.PROJECT || by === Grouping.SESSION;
  const namesMachines = isPlace && new Set(rows.flatMap((row) => row.machines)).size > 1;
  const bars = (series: number, size: (row: UsageRow) => number, text: (row: UsageRow) => string) => {
    const most = rows.reduce((most, row) => Math.max(most, size(row)), 0) || 1;
    return (row: UsageRow) => (
      <div>
        <span class="bar" aria-hidden="true">
          <i class={`series-${series}`} style={{ width: `${(size(row) * 100) / most}%` }} />
        </span>
        <span>{text(row)}</span>
      </div>
    );
  };
  const tokens = ({ spend }: UsageRow) => words.total(spend?.tokens) ?? 0;
  const cost = bars(
    0,
    (row) => row.spend?.costUsd ?? 0,
    (row) => words.cost(row.spend),
  );
  return (
    <Table
      class="bars"
      noun={noun}
      rows={rows}
      keyOf={(row) => row.key}
      under={by === Grouping.PROJECT ? (row) => <Summary path={row.key} /> : undefined}
      columns={[
        [words.capital(noun), "", (row) => <Name row={row} by={by} namesMachines={namesMachines} />],
        ["Cost", "number", cost],
        ["Tokens", "number", bars(1, tokens, (row) => words.amount(tokens(row)))],
      ]}
    />
  );
}

function Breakdown({ by, query }: { by: Grouping; query: Query }) {
  const [watch, noun] = [useUsage({ ...query, by }), Grouping[by].toLowerCase()];
  return (
    <Panel title={`By ${noun}`} aside={watch.response?.data && <Missing view={watch.response.data} />}>
      <Loaded watch={watch} what="usage">
        {(view) => <Bars view={view} noun={noun} />}
      </Loaded>
    </Panel>
  );
}

export function UsagePage({ route }: { route: Route }) {
  const query = queryOf(route);
  const daily = useUsage({ ...query, by: Grouping.DAY });
  const period = daily.response?.data?.period;
  const gaps = daily.response?.envelope?.gaps ?? [];
  const draw = (view: UsageView) => {
    const { total, rows, quotas, pricesAsOf } = view;
    if (rows.length === 0) {
      return (
        <Empty icon={total ? "usage" : "warning"} title={noUsage(view)}>
          {total
            ? "Tokens and cost are read from the histories that your agents keep, and appear here as they work."
            : "Its figures appear here as soon as it answers."}
        </Empty>
      );
    }
    const unpriced = total?.unpricedTokens ? `${words.amount(total.unpricedTokens)} tokens have no price` : undefined;
    const perDay = total?.costUsd === undefined ? undefined : total.costUsd / rows.length;
    return (
      <div class="sections">
        <div class="stats">
          <Stat label="Cost" value={words.cost(total)} note={unpriced ?? "estimated"}>
            <Missing view={view} />
          </Stat>
          <Stat
            label="Cost per active day"
            value={words.cost(total && { ...total, costUsd: perDay })}
            note={words.count(rows.length, "active day")}
          />
          <Stat
            label="Tokens"
            value={words.amount(words.total(total?.tokens))}
            note={`${words.amount(total?.tokens?.output)} output`}
          />
          <Stat label="Requests" value={words.exact(total?.requests ?? 0)} note="sent to models" />
        </div>
        {quotas.length > 0 && (
          <div class="stats">
            {quotas.map((quota, index) => (
              <QuotaStat key={index} quota={quota} />
            ))}
          </div>
        )}
        <div class="columns">
          <Panel title="Cost by day">
            <CostByDay view={view} />
          </Panel>
          <Panel title="Tokens by day">
            <TokensByDay view={view} />
          </Panel>
        </div>
        <Panel title="By day" aside={<Missing view={view} />}>
          <Days view={view} />
        </Panel>
        <div class="columns">
          {[Grouping.PROJECT, Grouping.BRANCH, Grouping.MODEL, Grouping.AGENT].map((by) => (
            <Breakdown key={by} by={by} query={query} />
          ))}
        </div>
        <Breakdown by={Grouping.SESSION} query={query} />
        <p class="note">
          Costs are estimated at the list prices of {pricesAsOf}. “At least” marks a cost that leaves out tokens with no
          known price.
        </p>
      </div>
    );
  };
  return (
    <Scrolls what="usage">
      <div class="page">
        <header class="page-heading usage-heading">
          <div>
            <h1>Usage</h1>
            <p class="note">{period ? `${period.description}, ${period.timeZone}` : "\u00a0"}</p>
          </div>
          <Export query={query} period={period} />
          <RangePicker route={route} period={period} />
        </header>
        <FollowSummaries machine={route.machine} />
        {gaps.length > 0 && (
          <section class="usage-gaps" aria-label="Left out">
            <GapList gaps={gaps} />
          </section>
        )}
        <Loaded watch={daily} what="usage">
          {draw}
        </Loaded>
      </div>
    </Scrolls>
  );
}
