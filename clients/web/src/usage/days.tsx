import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { useWatch } from "../connection";
import type { Grouping, Spend, UsageView } from "../gen/driga/v1/usage_pb";
import { ViewService } from "../gen/driga/v1/view_service_pb";
import { timeZone, useNow } from "../lib/clock";
import * as words from "../lib/words";
import { Chart } from "../ui/Chart";

function midnight(now: number, daysAgo: number): Date {
  const today = new Date(now);
  return new Date(today.getFullYear(), today.getMonth(), today.getDate() - daysAgo);
}

/** The last so many days, today included. */
export function useUsage(by: Grouping, days: number, machine: string | undefined, project?: string) {
  const since = timestampFromMs(useNow((now) => midnight(now, days - 1).getTime()));
  return useWatch(ViewService.method.watchUsage, { query: { by, since, machine, project, timeZone } });
}

interface Props {
  view: UsageView;
  days: number;
}

/** Every day of the range, with the spend of those that have any. */
function calendar({ view, days }: Props): [number[], (Spend | undefined)[]] {
  const byKey = new Map(view.rows.map(({ key, spend }) => [key, spend]));
  const dates = Array.from({ length: days }, (_, index) => midnight(Date.now(), days - 1 - index));
  const keyOf = (date: Date) =>
    new Date(Date.UTC(date.getFullYear(), date.getMonth(), date.getDate())).toISOString().slice(0, 10);
  return [dates.map(Number), dates.map((date) => byKey.get(keyOf(date)))];
}

const NONE = <p class="padded note">No model requests in that time.</p>;

export function CostByDay(props: Props) {
  if (props.view.rows.length === 0) return NONE;
  const [times, spends] = calendar(props);
  const series = [{ name: "Cost", values: spends.map((spend) => spend?.costUsd ?? null) }];
  const label = `Cost by day, ${words.cost(props.view.total)} in all`;
  return <Chart kind="days" label={label} times={times} series={series} format={words.dollars} decimals={2} />;
}

const KINDS = { cacheRead: "Cache read", cacheWrite: "Cache write", input: "Input", output: "Output" } as const;

export function TokensByDay(props: Props) {
  if (props.view.rows.length === 0) return NONE;
  const [times, spends] = calendar(props);
  const series = Object.entries(KINDS).map(([kind, name]) => ({
    name,
    values: spends.map((spend) => (spend?.tokens ? Number(spend.tokens[kind as keyof typeof KINDS]) : null)),
  }));
  const label = `Tokens by day, ${words.amount(words.total(props.view.total?.tokens))} in all`;
  return <Chart kind="days" label={label} times={times} series={series} format={words.amount} />;
}
