import { timestampFromDate } from "@bufbuild/protobuf/wkt";
import { useState } from "preact/hooks";
import { client } from "../connection";
import { Grouping, type Period } from "../gen/driga/v1/usage_pb";
import { ViewService } from "../gen/driga/v1/view_service_pb";
import { act } from "../lib/act";
import { timeZone } from "../lib/clock";
import { adjust, go, type Route } from "../lib/route";
import { Button, Switch } from "../ui/controls";
import { Dialog } from "../ui/Dialog";
import { isDay, midnight } from "./dates";
import type { Query } from "./days";

const RANGES = [
  ["7", "7 days"],
  ["30", "30 days"],
  ["90", "90 days"],
  ["last-month", "Last month"],
] as const;

const GROUPINGS = ["DAY", "WEEK", "MONTH", "PROJECT", "BRANCH", "MODEL", "AGENT", "SESSION"] as const;

/** The preset that the address names, unless it has dates of its own. */
function presetOf({ range, from, to }: Route) {
  return isDay(from) && isDay(to) ? undefined : (RANGES.find(([id]) => id === range)?.[0] ?? "30");
}

/** Both dates are included. */
export function queryOf(route: Route): Query {
  const { machine, from = "", to = "" } = route;
  const between = (since: Date, until: Date) => ({
    machine,
    since: timestampFromDate(since),
    until: timestampFromDate(until),
  });
  const [preset, now] = [presetOf(route), new Date()];
  const month = (ago: number) => new Date(now.getFullYear(), now.getMonth() - ago);
  if (preset === undefined) return between(midnight(from), midnight(to, 1));
  return preset === "last-month" ? between(month(1), month(0)) : { machine, days: Number(preset) };
}

export function RangePicker({ route, period }: { route: Route; period: Period | undefined }) {
  const preset = presetOf(route);
  const dates = preset ? { from: period?.firstDay, to: period?.lastDay } : { from: route.from, to: route.to };
  const field = (end: "from" | "to", label: string) => (
    <input
      type="date"
      aria-label={label}
      // A controlled value would put the old date back while a new one is half typed.
      ref={(input) => {
        if (input && input !== document.activeElement && dates[end]) input.value = dates[end];
      }}
      max="9999-12-31"
      onChange={({ currentTarget: { value } }) => isDay(value) && adjust({ ...dates, [end]: value })}
    />
  );
  return (
    <div class="range">
      <Switch<string | undefined>
        label="Range"
        keys="w"
        options={RANGES}
        value={preset}
        onChange={(range) => go({ range, from: undefined, to: undefined })}
      />
      <span class="dates">
        {field("from", "First day")} to {field("to", "Last day")}
      </span>
    </div>
  );
}

async function download(query: Query): Promise<string> {
  const { data } = await client(ViewService).exportUsage({ query: { ...query, timeZone } });
  // Without the byte order mark, Excel reads the file in the system's legacy encoding.
  const href = URL.createObjectURL(new Blob(["\ufeff", data?.csv ?? ""], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: data?.fileName }).click();
  URL.revokeObjectURL(href);
  return `Downloaded ${data?.fileName}.`;
}

export function Export({ query, period }: { query: Query; period: Period | undefined }) {
  const [isOpen, setOpen] = useState(false);
  const [by, setBy] = useState<Grouping>(Grouping.PROJECT);
  const [chosen, setChosen] = useState<Grouping>(Grouping.UNSPECIFIED);
  const thenBy = chosen === by ? Grouping.UNSPECIFIED : chosen;
  const options = (except?: Grouping) =>
    GROUPINGS.filter((name) => Grouping[name] !== except).map((name) => (
      <option key={name} value={Grouping[name]}>
        {name.toLowerCase()}
      </option>
    ));
  const save = async () => setOpen(!(await act(() => download({ ...query, by, thenBy }))));
  return (
    <>
      <Button label="Download CSV" onPress={() => setOpen(true)} />
      {isOpen && (
        <Dialog
          title="Download CSV"
          footer={<Button tone="primary" label="Download" onPress={save} />}
          onClose={() => setOpen(false)}
        >
          <p class="note">{period?.description}</p>
          <p class="dates">
            <label>
              One row for each{" "}
              <select value={by} onChange={({ currentTarget }) => setBy(Number(currentTarget.value))}>
                {options()}
              </select>
            </label>
            <label>
              split by{" "}
              <select value={thenBy} onChange={({ currentTarget }) => setChosen(Number(currentTarget.value))}>
                <option value={Grouping.UNSPECIFIED}>nothing</option>
                {options(by)}
              </select>
            </label>
          </p>
        </Dialog>
      )}
    </>
  );
}
