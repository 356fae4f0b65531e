import { useWatch } from "../connection";
import { type HealthPoint, type Machine, type MachineHealth, MachineService } from "../gen/driga/v1/machine_service_pb";
import { millis } from "../lib/clock";
import type { Route } from "../lib/route";
import * as words from "../lib/words";
import { Chart } from "../ui/Chart";
import { Link } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Age, Loaded, Meter, Panel, Stat, Tag } from "../ui/parts";
import { Scrolls } from "../ui/Scrolls";
import { Table } from "../ui/Table";
import { visible } from "../ui/Visible";
import { Cleanup } from "./Cleanup";
import { Orphans } from "./Orphans";

const FEWEST_POINTS = 6;

function Space({ label, used, total }: { label: string; used: bigint; total: bigint }) {
  if (total === 0n) return <Stat label={label} value="None" />;
  const percent = (Number(used) * 100) / Number(total);
  return (
    <Stat
      label={label}
      value={words.percent(percent)}
      note={`${words.bytes(total - used)} free of ${words.bytes(total)}`}
    >
      <Meter percent={percent} />
    </Stat>
  );
}

function Health({ health: it }: { health: MachineHealth }) {
  return (
    <div class="stats">
      <Stat
        label="CPU"
        value={words.percent(it.cpuPercent)}
        note={words.phrases(words.count(it.cores, "core"), it.load !== undefined && `load ${it.load.toFixed(2)}`)}
      >
        <Meter percent={it.cpuPercent} />
      </Stat>
      <Space label="Memory" used={it.memoryTotalBytes - it.memoryAvailableBytes} total={it.memoryTotalBytes} />
      <Space label="Swap" used={it.swapUsedBytes} total={it.swapTotalBytes} />
      {it.disks.map(({ path, totalBytes, availableBytes }, index) => (
        <Space
          key={path}
          label={index === 0 ? "Disk" : `Disk at ${path}`}
          used={totalBytes - availableBytes}
          total={totalBytes}
        />
      ))}
    </div>
  );
}

function History({ history }: { history: HealthPoint[] }) {
  const first = history.findIndex((point) => point.cpuPercent !== undefined);
  if (first < 0) {
    return (
      <p class="callout">
        To chart the last 24 hours of CPU, memory and disk, keep Driga running in the background:{" "}
        <code>driga setup</code>
      </p>
    );
  }
  if (first === history.length - 1) {
    return <p class="callout">Sampling has just begun. Charts of CPU, memory and disk appear within half an hour.</p>;
  }
  // A collector that has only just started would otherwise draw a day of nothing.
  const points = history.slice(Math.max(0, Math.min(first, history.length - FEWEST_POINTS)));
  const span = `last ${words.count(Math.round(points.length / 2), "hour")}`;
  const times = points.map(({ at }) => millis(at) ?? 0);
  const line = (name: string, of: (point: HealthPoint) => number | undefined) => ({
    name,
    values: points.map((point) => of(point) ?? null),
  });
  const chart = (title: string, series: ReturnType<typeof line>[]) => (
    <Panel title={title} aside={<span class="note">{span}, half-hour averages</span>}>
      <Chart
        kind="lines"
        label={`${title} in the ${span}`}
        times={times}
        series={series}
        format={words.percent}
        most={100}
      />
    </Panel>
  );
  const hasSwap = points.some((it) => it.swapPercent !== undefined);
  return (
    <div class="columns">
      {chart("CPU", [line("CPU", (it) => it.cpuPercent)])}
      {chart(hasSwap ? "Memory, disk and swap" : "Memory and disk", [
        line("Memory", (it) => it.memoryPercent),
        line("Disk", (it) => it.diskPercent),
        ...(hasSwap ? [line("Swap", (it) => it.swapPercent)] : []),
      ])}
    </div>
  );
}

function Loads({ machine: { name, sessions: loads } }: { machine: Machine }) {
  return (
    <Panel title={`What each session runs on ${visible(name)}`}>
      <Table
        class="loads"
        noun="session"
        rows={loads}
        keyOf={(it) => it.session?.id}
        columns={[
          [
            "Session",
            "",
            ({ session }) => (
              <Link to={{ page: "flow", session: session?.id }}>{visible(session?.displayName ?? "")}</Link>
            ),
          ],
          ["Project", "from-medium", ({ session }) => visible(words.project(session?.project) ?? words.MISSING)],
          ["Ports", "from-large", ({ tree }) => tree?.ports.join(", ") || words.MISSING],
          [
            "Processes",
            "number from-medium",
            ({ tree }) =>
              words.phrases(`${tree?.processes.length ?? 0}`, !!tree?.mcpServers && `${tree.mcpServers} MCP`),
          ],
          ["CPU", "number", ({ tree }) => words.percent(tree?.cpuPercent)],
          ["Memory", "number", ({ tree }) => words.bytes(tree?.memoryBytes)],
        ]}
      />
    </Panel>
  );
}

function MachineSection({ machine: { name, local, reachable, health, warnings, history } }: { machine: Machine }) {
  return (
    <div class="sections">
      <h2 class="machine-name">
        <Icon name="machines" />
        {visible(name)}
        <Tag tone={reachable ? undefined : "caution"}>
          {local ? "this machine" : reachable ? "paired" : "unreachable"}
        </Tag>
        {health && (
          <span class="note">
            {reachable ? "sampled" : "stale: sampled"} <Age at={health.sampledAt} /> ago
          </span>
        )}
      </h2>
      {warnings.map((warning) => (
        <p key={warning} class="callout caution">
          <Icon name="warning" /> {visible(words.capital(warning))}
        </p>
      ))}
      <div class={`sections ${reachable ? "" : "stale"}`}>
        {health ? <Health health={health} /> : <p class="callout">It has not been sampled yet.</p>}
        {(local || history.length > 0) && <History history={history} />}
      </div>
    </div>
  );
}

export function MachinesPage({ route: { machine } }: { route: Route }) {
  const watch = useWatch(MachineService.method.watchMachines, { query: { machine, withHistory: true } });
  return (
    <Scrolls what="machines" data-pane="first" tabIndex={0}>
      <div class="page">
        <h1 class="unseen">Machines</h1>
        <Loaded watch={watch} what="machines">
          {({ machines }) => (
            <div class="sections">
              {machines.map((it) => (
                <MachineSection key={it.name} machine={it} />
              ))}
            </div>
          )}
        </Loaded>
        <div class="columns">
          <Orphans machine={machine} />
          <Cleanup machine={machine} />
        </div>
        {watch.response?.data?.machines.map(
          (it) =>
            it.sessions.length > 0 && (
              <div key={it.name} class={watch.live && it.reachable ? "" : "stale"}>
                <Loads machine={it} />
              </div>
            ),
        )}
      </div>
    </Scrolls>
  );
}
