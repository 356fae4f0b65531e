import { useWatch } from "../connection";
import { MergeOutcome } from "../gen/driga/v1/overlap_pb";
import { ProjectService, type Repository } from "../gen/driga/v1/project_service_pb";
import { ViewService } from "../gen/driga/v1/view_service_pb";
import { timeZone } from "../lib/clock";
import { matcher } from "../lib/filter";
import { adjust, go, type Route } from "../lib/route";
import * as words from "../lib/words";
import { Find } from "../ui/Find";
import { Age, Command, Empty, Loaded, Tag } from "../ui/parts";
import { Scrolls } from "../ui/Scrolls";
import { inOneLine, visible } from "../ui/Visible";
import { ProjectDetail, Risks } from "./ProjectDetail";

/** Two machines can have a project at the same path, so the address names both. */
const idOf = ({ machine, path }: Repository) => `${machine}:${path}`;

export function ProjectsPage({ route }: { route: Route }) {
  const query = { machine: route.machine };
  const projects = useWatch(ProjectService.method.watchProjects, { query: { ...query, timeZone } });
  const overlaps = useWatch(ViewService.method.watchOverlaps, { query }).response?.data?.overlaps ?? [];
  const overlapsOf = ({ path, machine }: Repository) =>
    overlaps.filter((it) => it.project?.path === path && it.machine === machine);
  const matches = matcher(route.find);

  const draw = ({ projects: all }: { projects: Repository[] }) => {
    if (all.length === 0) {
      return (
        <Empty icon="projects" title="No projects yet">
          A Git repository appears here once an agent has worked in it. To look at one now, run this in it:
          <Command text="driga projects show ." />
        </Empty>
      );
    }
    const shown = all.filter(
      ({ name, checkouts }) => matches?.([name, ...checkouts.flatMap((it) => [it.path, it.branch])]) ?? true,
    );
    const chosen = all.find((it) => idOf(it) === route.project);
    const current = chosen ?? shown[0];

    const row = (project: Repository) => {
      const { checkouts, summary } = project;
      const [id, live, shared] = [
        idOf(project),
        checkouts.flatMap((it) => it.sessions).length,
        overlapsOf(project).filter((it) => it.merge !== MergeOutcome.CLEAN).length,
      ];
      const worktrees = checkouts.filter((it) => it.linked).length;
      const cursor = { oncursorarrived: () => adjust({ project: id }) };
      return (
        <button
          key={id}
          type="button"
          class={`project ${project.staleSince ? "stale" : ""}`}
          data-row={id}
          tabIndex={project === current ? 0 : -1}
          aria-current={project === current || undefined}
          onClick={() => go({ project: id })}
          {...cursor}
        >
          <span class="meta">
            <b class="clip">{visible(project.displayName)}</b>

            <Risks project={project} />
            {shared > 0 && <Tag tone="caution">{words.count(shared, "overlap")}</Tag>}
            <span class="end">{words.cost(project.spend)}</span>
          </span>
          <span class="note clip">
            {visible(
              words.phrases(
                live > 0 && `${live} live`,
                checkouts[0]?.displayBranch,
                worktrees > 0 && words.count(worktrees, "worktree"),
                checkouts[0]?.displayChanges,
                project.displayRisk,
              ),
            )}
          </span>
          {summary && (
            <span class="note clip">
              <Age at={summary.writtenAt} /> ago: {inOneLine(summary.text)}
            </span>
          )}
        </button>
      );
    };
    return (
      <div class={`projects ${chosen ? "with-detail" : ""}`}>
        <div class="project-list">
          <header class="toolbar">
            <h2>{words.count(all.length, "project")}</h2>
            <Find what="projects" value={route.find} />
          </header>
          <Scrolls what="projects" data-pane="first">
            {shown.map(row)}
            {shown.length === 0 && <Empty icon="search" title="No project matches" />}
          </Scrolls>
        </div>
        <Scrolls what={`project ${current && idOf(current)}`} class="project-detail" tabIndex={0}>
          {current && (
            <ProjectDetail
              key={idOf(current)}
              project={current}
              overlaps={overlapsOf(current)}
              machine={current.remote ? current.machine : "local"}
            />
          )}
        </Scrolls>
      </div>
    );
  };
  return (
    <>
      <h1 class="unseen">Projects</h1>
      <Loaded watch={projects} what="projects">
        {draw}
      </Loaded>
    </>
  );
}
