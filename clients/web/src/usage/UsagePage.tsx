import { useState } from "preact/hooks";
import { Grouping, type Quota, type UsageRow, type UsageView } from "../gen/driga/v1/usage_pb";
import { millis, useNow } from "../lib/clock";
import { go, type Route } from "../lib/route";
import { MINUTE } from "../lib/units";
import * as words from "../lib/words";
import { Button, Switch } from "../ui/controls";
import { Empty, Loaded, Meter, Panel, Stat } from "../ui/parts";
import { visible } from "../ui/Visible";
import { CostByDay, TokensByDay, useUsage } from "./days";

const RANGES = [7, 30, 90] as const;
const ROWS_AT_FIRST = 8;

function QuotaStat({ quota }: { quota: Quota }) {
  const { agent, limit, windowMinutes, usedPercent, resetsAt, readAt, expired } = quota;
  const label = [agent, limit !== agent && limit, windowMinutes && words.duration(windowMinutes * MINUTE), "quota"];
  const note = useNow((now) =>
    words.phrases(
      expired ? "reset since the last reading" : resetsAt && `resets in ${words.duration(millis(resetsAt) - now)}`,
      readAt && `read ${words.duration(now - millis(readAt))} ago`,
    ),
  );
  return (
    <Stat
      label={label.filter(Boolean).join(" ")}
      value={expired ? words.MISSING : `${words.percent(usedPercent)} used`}
      note={note}
    >
      <Meter percent={expired ? 0 : usedPercent} />
    </Stat>
  );
}

function Bars({ view, noun }: { view: UsageView; noun: string }) {
  const [showsAll, setShowsAll] = useState(false);
  const costOf = ({ spend }: UsageRow) => spend?.costUsd ?? 0;
  const tokensOf = ({ spend }: UsageRow) => words.total(spend?.tokens) ?? 0;
  const bar = (row: UsageRow, of: typeof costOf, series: number) => (
    <span class="bar" aria-hidden="true">
      <i class={`series-${series}`} style={{ width: `${(of(row) * 100) / (Math.max(...view.rows.map(of)) || 1)}%` }} />
    </span>
  );
  return (
    <>
      <table class="table bars">
        <thead>
          <tr>
            <th>{words.capital(noun)}</th>
            <th class="number">Cost</th>
            <th class="number">Tokens</th>
          </tr>
        </thead>
        <tbody>
          {view.rows.slice(0, showsAll ? undefined : ROWS_AT_FIRST).map((row) => (
            <tr key={row.key}>
              <td title={row.key}>{visible(row.label ?? row.key)}</td>
              <td class="number">
                <div>
                  {bar(row, costOf, 0)}
                  <span>{words.cost(row.spend)}</span>
                </div>
              </td>
              <td class="number">
                <div>
                  {bar(row, tokensOf, 1)}
                  <span>{words.amount(tokensOf(row))}</span>
                </div>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {view.rows.length > ROWS_AT_FIRST && (
        <footer>
          <Button
            tone="quiet"
            label={showsAll ? "Show fewer" : `Show all ${words.count(view.rows.length, noun)}`}
            onPress={() => setShowsAll(!showsAll)}
          />
        </footer>
      )}
    </>
  );
}

function Breakdown({
  by,
  noun,
  days,
  machine,
}: {
  by: Grouping;
  noun: string;
  days: number;
  machine: string | undefined;
}) {
  return (
    <Panel title={`By ${noun}`}>
      <Loaded watch={useUsage(by, days, machine)} what="usage">
        {(view) => <Bars view={view} noun={noun} />}
      </Loaded>
    </Panel>
  );
}

export function UsagePage({ route: { range, machine } }: { route: Route }) {
  const days = RANGES.find((it) => `${it}` === range) ?? 30;
  const daily = useUsage(Grouping.DAY, days, machine);
  const draw = (view: UsageView) => {
    const { total, rows, quotas, pricesAsOf } = view;
    if (rows.length === 0) {
      return (
        <Empty icon="usage" title={`No model requests in ${days} days`}>
          Tokens and cost are read from the histories that your agents keep, and appear here as they work.
        </Empty>
      );
    }
    const unpriced = total?.unpricedTokens ? `${words.amount(total.unpricedTokens)} tokens have no price` : undefined;
    const perDay = total?.costUsd === undefined ? undefined : total.costUsd / rows.length;
    return (
      <div class="sections">
        <div class="stats">
          <Stat label="Cost" value={words.cost(total)} note={unpriced ?? "estimated"} />
          <Stat
            label="Cost per active day"
            value={words.dollars(perDay)}
            note={words.count(rows.length, "active day")}
          />
          <Stat
            label="Tokens"
            value={words.amount(words.total(total?.tokens))}
            note={`${words.amount(total?.tokens?.output)} output`}
          />
          <Stat label="Requests" value={words.exact(total?.requests ?? 0)} note="each counted once" />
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
            <CostByDay view={view} days={days} />
          </Panel>
          <Panel title="Tokens by day">
            <TokensByDay view={view} days={days} />
          </Panel>
          <Breakdown by={Grouping.MODEL} noun="model" days={days} machine={machine} />
          <Breakdown by={Grouping.PROJECT} noun="project" days={days} machine={machine} />
          <Breakdown by={Grouping.AGENT} noun="agent" days={days} machine={machine} />
          <Breakdown by={Grouping.SESSION} noun="session" days={days} machine={machine} />
        </div>
        <p class="note">
          Costs are estimated at the list prices of {pricesAsOf}. A plus marks a cost that leaves out unpriced tokens.
        </p>
      </div>
    );
  };
  return (
    <div class="scrolls">
      <div class="page">
        <header class="page-heading">
          <h1>Usage</h1>
          <Switch
            label="Range"
            keys="w"
            options={RANGES.map((it) => [it, `${it} days`] as const)}
            value={days}
            onChange={(it) => go({ range: `${it}` })}
          />
        </header>
        <Loaded watch={daily} what="usage">
          {draw}
        </Loaded>
      </div>
    </div>
  );
}
