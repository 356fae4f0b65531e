import { useEffect } from "preact/hooks";
import { later } from "../app/later";
import type { Watched } from "../connection";
import type { FlowView, WatchFlowResponse } from "../gen/driga/v1/flow_service_pb";
import { millis } from "../lib/clock";
import { recall, remember } from "../lib/recall";
import { adjust, go, type Route } from "../lib/route";
import { useKeptScroll } from "../lib/scroll";
import * as words from "../lib/words";
import { FollowSummaries } from "../projects/summaries";
import { RestoreButton } from "../resume/buttons";
import { Button, Switch } from "../ui/controls";
import { Find } from "../ui/Find";
import { Command, Empty, Loaded } from "../ui/parts";
import { Scrolls } from "../ui/Scrolls";
import { FamilyMap } from "./FamilyMap";
import { filtered } from "./rows";
import { SessionTable } from "./SessionTable";
import { Shelf } from "./Shelf";
import { RANGES, Timeline } from "./Timeline";

const SessionDetail = later("the session", (it) => it.SessionDetail);

const VIEWS = [
  [undefined, "Map"],
  ["timeline", "Timeline"],
  ["sessions", "Sessions"],
] as const;

export function rowOf(flow: FlowView | undefined, id: string | undefined) {
  return id ? flow?.groups.flatMap((group) => group.rows).find((row) => row.session?.id === id) : undefined;
}

export function FlowPage({ route, flow }: { route: Route; flow: Watched<WatchFlowResponse> }) {
  const { session: selected, find } = route;
  const view = VIEWS.find(([id]) => id === route.view)?.[0];
  const minutes = RANGES.find((range) => `${range}` === route.range) ?? 60;
  const row = rowOf(flow.response?.data, selected);
  const isPeer = flow.response?.data?.machines.some(({ name, local }) => !local && name === route.machine);
  // A selection is brought into view once, so that coming back to the page does not undo the user's scrolling.
  useEffect(() => {
    const selection = `${selected} ${view}`;
    if ((selected && !row) || recall("flow selection") === selection) return;
    remember("flow selection", selection);
    document.querySelector("[data-row][aria-current]")?.scrollIntoView({ block: "nearest" });
  }, [selected, view, row !== undefined]);
  // In a narrow window the page scrolls as one.
  const page = useKeptScroll("flow");

  const draw = ({ groups: all, cutOff }: FlowView) => {
    const groups = filtered(all, find, view !== "sessions");
    if (all.length === 0 && cutOff > 0) {
      return (
        <Empty icon="resume" title="No agents are running">
          A crash or a reboot cut off {words.count(cutOff, "session")}.
          <RestoreButton tone="primary" />
        </Empty>
      );
    }
    if (all.length === 0) {
      return (
        <Empty icon="flow" title="No agents are running">
          Start Claude Code, Codex or another coding agent in any terminal, and it appears here. If one is already
          running, find out why Driga cannot see it:
          <Command text="driga doctor" />
          {!isPeer && <RestoreButton tone="quiet" label="Restore after a crash" />}
        </Empty>
      );
    }
    if (groups.length === 0) {
      return (
        <Empty icon="search" title="No session matches">
          <Button label="Clear the filter" onPress={() => adjust({ find: undefined })} />
        </Empty>
      );
    }
    if (view === "sessions") return <SessionTable groups={groups} selected={selected} sort={route.sort} />;
    if (view === undefined) return <FamilyMap groups={groups} selected={selected} />;
    const frozenAt = flow.live ? undefined : millis(flow.response?.envelope?.observedAt);
    return <Timeline groups={groups} selected={selected} minutes={minutes} frozenAt={frozenAt} />;
  };
  return (
    <div ref={page} class={`flow ${selected ? "with-detail" : ""}`}>
      <h1 class="unseen">Flow</h1>
      {flow.response && <FollowSummaries machine={route.machine} />}
      <Shelf machine={route.machine} hasChat={!isPeer} history={route.history !== undefined} />
      <section class="views" aria-label="Live sessions">
        <header class="toolbar">
          <Switch label="View" keys="v" options={VIEWS} value={view} onChange={(view) => go({ view })} />
          {view === "timeline" && (
            <Switch
              label="Range"
              keys="w"
              options={RANGES.map((it) => [it, words.duration(it * 60_000)] as const)}
              value={minutes}
              onChange={(range) => adjust({ range: `${range}` })}
            />
          )}
          <Find what="sessions" value={find} />
        </header>
        <Scrolls what={`flow ${view}`} class={`${view ?? "canvas"}-view`} data-pane="first">
          <Loaded watch={flow} what="sessions">
            {draw}
          </Loaded>
        </Scrolls>
      </section>
      {selected && (
        <SessionDetail
          id={selected}
          entry={route.entry}
          name={row?.session?.displayName}
          canJump={!!row?.canJump}
          canStop={!!row?.canStop}
        />
      )}
    </div>
  );
}
