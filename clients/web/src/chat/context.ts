import type { Conversation } from "../gen/driga/v1/chat_service_pb";
import type { MachineBrief } from "../gen/driga/v1/flow_service_pb";
import type { Project, Session } from "../gen/driga/v1/session_pb";
import type { Route } from "../lib/route";
import * as words from "../lib/words";

/** A project's main checkout, or one of its linked worktrees. */
export type Place = Pick<Project, "name" | "path" | "worktree">;

/** Something the user is looking at, which goes with the message unless they remove it. */
export interface Chip {
  field: "page" | "sessionId" | "project" | "machine";
  value: string;
  kind: string;
  text: string;
  /** The worktree that a new conversation gets from the session's chip, for as long as that is kept. */
  worktree?: string | undefined;
}

export const ALL_MACHINES = "All machines";

interface Selection {
  session: Session | undefined;
  project: Place | undefined;
  machine: string | undefined;
}

/** A project on another machine is no directory here, so it is left out. */
export function selectionOf(route: Route, session: Session | undefined, machines: MachineBrief[]): Selection {
  const local = machines.find((machine) => machine.local)?.name;
  const [, projectMachine, path] = route.project?.match(/^(.*?):(\/.*)$/s) ?? [];
  const chosen = route.machine === "local" ? local : (route.machine ?? (machines.length > 1 ? "all" : local));
  const machine = session?.machine ?? projectMachine ?? chosen;
  const project = session?.project ?? (path ? { path, name: path.split("/").at(-1) ?? path } : undefined);
  return { session, machine, project: machine === local ? project : undefined };
}

/** A conversation that has started keeps its own project, whatever is selected. */
export function contextChips(route: Route, selection: Selection, conversation: Conversation | undefined): Chip[] {
  const { session, machine } = selection;
  const { project } = conversation ?? selection;
  const chips: [Chip["field"], string, string | undefined, string | undefined, (string | undefined)?][] = [
    ["page", "page", route.page, words.capital(route.page)],
    ["sessionId", "session", route.session, session?.displayName],
    conversation
      ? ["project", "project", project?.path, words.project(conversation.project)]
      : ["project", "project", project?.path, project?.name, project?.worktree],
    ["machine", "machine", machine, machine === "all" ? ALL_MACHINES : machine],
  ];
  return chips.flatMap(([field, kind, value, text, worktree]) =>
    value ? [{ field, kind, value, text: text ?? value, worktree }] : [],
  );
}
