import type { MachineBrief } from "../gen/driga/v1/flow_service_pb";
import type { Session } from "../gen/driga/v1/session_pb";
import type { Route } from "../lib/route";
import * as words from "../lib/words";
import type { Chip } from "./Composer";

/** The page, the selection and the machine. A project on another machine is no directory here, so it is left out. */
export function contextChips(route: Route, session: Session | undefined, machines: MachineBrief[]): Chip[] {
  const local = machines.find((machine) => machine.local)?.name;
  const [, projectMachine, projectPath] = route.project?.match(/^(.*?):(\/.*)$/s) ?? [];
  const chosen = route.machine === "local" ? local : (route.machine ?? (machines.length > 1 ? "all" : local));
  const machine = session?.machine ?? projectMachine ?? chosen;
  const project = machine === local ? (session?.project?.path ?? projectPath) : undefined;
  const chips: [Chip["field"], string, string | undefined, string | undefined][] = [
    ["page", "page", route.page, words.capital(route.page)],
    ["sessionId", "session", route.session, session && words.name(session)],
    ["project", "project", project, project?.split("/").at(-1)],
    ["machine", "machine", machine, machine],
  ];
  return chips.flatMap(([field, kind, value, text]) => (value ? [{ field, kind, value, text: text ?? value }] : []));
}
