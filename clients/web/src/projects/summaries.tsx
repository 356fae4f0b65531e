// Summaries for the pages that show projects without listing them.

import { useEffect } from "preact/hooks";
import { useWatch } from "../connection";
import { ProjectService, type Repository } from "../gen/driga/v1/project_service_pb";
import { memo } from "../lib/memo";
import { Store, useStore } from "../lib/store";
import { Age } from "../ui/parts";
import { inOneLine, visible } from "../ui/Visible";

const summarized = new Store<Repository[]>([]);

/** Draws nothing. One watch serves every `Summary` on the page. */
export const FollowSummaries = memo(({ machine }: { machine: string | undefined }) => {
  const { response } = useWatch(
    ProjectService.method.watchProjects,
    { query: { machine, withoutSpend: true } },
    { withoutGaps: true },
  );
  useEffect(() => summarized.set(response?.data?.projects.filter(({ summary }) => summary) ?? []), [response]);
  return null;
});

interface Place {
  /** Without one, any machine's project at the path will do. */
  machine?: string;
  path: string | undefined;
}

const isAt = (project: Repository, { machine = project.machine, path }: Place) =>
  project.machine === machine && project.path === path;

export function Summary(place: Place) {
  const summary = useStore(summarized).find((it) => isAt(it, place))?.summary;
  if (!summary) return null;
  return (
    <span class="note summary" title={inOneLine(summary.text)}>
      Summary, <Age at={summary.writtenAt} /> ago: {inOneLine(summary.text)}
    </span>
  );
}

/** One line for each project, for a table that names a project on many rows. */
export function Summaries({ places }: { places: Place[] }) {
  const projects = useStore(summarized).filter((it) => places.some((place) => isAt(it, place)));
  if (projects.length === 0) return null;
  return (
    <ul class="summaries" aria-label="Project summaries">
      {projects.map(({ machine, path, name, remote }) => (
        <li key={`${machine} ${path}`}>
          <b>{visible(remote ? `${name} on ${machine}` : name)}</b> <Summary machine={machine} path={path} />
        </li>
      ))}
    </ul>
  );
}
