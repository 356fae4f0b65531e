import { client, useWatch } from "../connection";
import { AskService } from "../gen/driga/v1/ask_service_pb";
import { MergeOutcome, type Overlap } from "../gen/driga/v1/overlap_pb";
import { type Checkout, ProjectService, type Repository } from "../gen/driga/v1/project_service_pb";
import { Grouping } from "../gen/driga/v1/usage_pb";
import { act } from "../lib/act";
import { timeZone } from "../lib/clock";
import { go } from "../lib/route";
import * as words from "../lib/words";
import { MuteProjectButton } from "../quiet/buttons";
import { Clamp } from "../ui/Clamp";
import { Action, Button, Link } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Age, Loaded, Origin, Panel, SessionLink, Stat, Tag } from "../ui/parts";
import { inOneLine, Visible, visible } from "../ui/Visible";
import { CostByDay, useUsage } from "../usage/days";
import { Overlaps } from "./Overlaps";

const MOST_NAMED = 8;

function summarize({ name, path }: Repository) {
  return act(async () => {
    const [outcome] = (await client(AskService).summarize({ projects: [path] })).data?.projects ?? [];
    if (!outcome?.summary) throw new Error(outcome?.failure ?? "no summary was written");
    // Said here too, since some capture policies do not keep it.
    return `${name}: ${inOneLine(outcome.summary.text)}`;
  });
}

export function Risks({ project }: { project: Repository }) {
  return (
    <>
      {project.atRisk && <Tag tone="caution">at risk</Tag>}
      <Origin machine={project.remote ? project.machine : undefined} staleSince={project.staleSince} />
      {project.stale && !project.staleSince && (
        <Tag tone="caution">stale {project.sampledAt && <Age at={project.sampledAt} />}</Tag>
      )}
    </>
  );
}

function CheckoutRow({ checkout: it }: { checkout: Checkout }) {
  return (
    <li class="stack">
      <div class="meta">
        <Icon name="branch" />
        <b class="clip">{visible(it.displayBranch)}</b>
        {it.linked && <Tag>worktree</Tag>}
        {it.locked && <Tag>locked</Tag>}
        {it.atRisk && <Tag tone="caution">at risk</Tag>}
        <span class="end">{words.phrases(it.displayStanding, it.displayChanges)}</span>
      </div>
      <p class="path">{visible(it.path)}</p>
      {it.intoDefault && (
        <p class={it.intoDefault.merge === MergeOutcome.CLEAN ? "note" : "caution"}>
          {visible(words.phrases(it.intoDefault.displayOutcome, it.intoDefault.displayDetail))}
        </p>
      )}
      {it.failure && <p class="caution">{visible(it.failure)}</p>}
      {it.atRisk && <p class="caution">It has {it.displayRisk}.</p>}
      {it.sessions.length > 0 && (
        <div class="chips">
          {it.sessions.slice(0, MOST_NAMED).map((session) => (
            <SessionLink key={session.id} session={session} />
          ))}
          {it.sessions.length > MOST_NAMED && (
            <Link class="chip" to={{ page: "flow", view: "sessions", find: words.project(it.sessions[0]?.project) }}>
              and {it.sessions.length - MOST_NAMED} more
            </Link>
          )}
        </div>
      )}
      {it.commits.length + it.changed.length > 0 && (
        <details>
          <summary>
            {words.phrases(
              it.changed.length > 0 && words.count(it.changedCount, "changed file"),
              it.commits.length > 0 && words.count(it.commits.length, "recent commit"),
            )}
          </summary>
          <div class="stack">
            <Clamp>
              <ul class="paths">
                {it.changed.map((path) => (
                  <li key={path}>{visible(path)}</li>
                ))}
                {it.changedCount > it.changed.length && (
                  <li class="note">and {words.exact(it.changedCount - it.changed.length)} more</li>
                )}
              </ul>
            </Clamp>
            {it.commits.map(({ id, subject, at }) => (
              <p key={id} class="meta">
                <code>{id.slice(0, 8)}</code>
                <span class="clip">{visible(subject ?? "")}</span>
                <span class="end">
                  <Age at={at} />
                </span>
              </p>
            ))}
          </div>
        </details>
      )}
    </li>
  );
}

/** What exists only in the repository, and in none of its checkouts. */
function LocalWork({ project: { noRemote, stashes, unpushedBranches } }: { project: Repository }) {
  return (
    <ul class="list">
      {noRemote && (
        <li class="meta">
          <Icon name="warning" />
          <b>No remote</b>
          <span class="end">every commit is only here</span>
        </li>
      )}
      {stashes > 0 && (
        <li class="meta">
          <Icon name="warning" />
          <b>{stashes === 1 ? "1 stash" : `${words.exact(stashes)} stashes`}</b>
          <code class="end">git stash list</code>
        </li>
      )}
      {unpushedBranches.map(({ name, commits }) => (
        <li key={name} class="meta">
          <Icon name="branch" />
          <b class="clip">{visible(name)}</b>
          <span class="end">{words.count(commits, "unpushed commit")}</span>
        </li>
      ))}
    </ul>
  );
}

export function ProjectDetail({
  project: listed,
  overlaps,
  machine,
}: {
  project: Repository;
  overlaps: Overlap[];
  machine: string;
}) {
  // A path would also be looked for on this machine.
  const detailed = useWatch(ProjectService.method.watchProjects, {
    query: { project: listed.remote ? listed.name : listed.path, machine, detailed: true, timeZone },
  });
  const project =
    (detailed.live && detailed.response?.data?.projects.find(({ path }) => path === listed.path)) || listed;
  const usage = useUsage({ by: Grouping.DAY, machine, project: listed.path });
  const { summary, spend, checkouts } = project;
  return (
    <div class={`page ${project.staleSince ? "stale" : ""}`}>
      <header class="page-heading project-heading">
        <div>
          <h2>
            {visible(project.displayName)} <Risks project={project} />
          </h2>
          <p class="path">{visible(words.phrases(project.machine, project.path))}</p>
        </div>
        <div class="actions">
          <MuteProjectButton project={project} />
          {!project.remote && (
            <Action
              subject={project.path}
              does={`summarizes ${visible(project.name)}`}
              label="Summarize"
              onPress={() => summarize(project)}
            />
          )}
        </div>
        <span class="narrow-only">
          <Button bare icon="close" label="Back to the projects" onPress={() => go({ project: undefined })} />
        </span>
      </header>
      <div class="stats">
        <Stat label="Live sessions" value={`${checkouts.flatMap((it) => it.sessions).length}`} />
        <Stat label="Sessions in 30 days" value={words.exact(project.recentSessions)} />
        <Stat label="Cost in 30 days" value={words.cost(spend)} />
        <Stat label="Tokens in 30 days" value={words.amount(words.total(spend?.tokens))} />
      </div>
      {summary && (
        <Panel
          title="Summary"
          aside={
            <span class="note">
              written by a model <Age at={summary.writtenAt} /> ago
            </span>
          }
        >
          <p class="padded unparsed">
            <Visible text={summary.text} />
          </p>
        </Panel>
      )}
      <Overlaps overlaps={overlaps} />
      {project.displayRisk && (
        <Panel title="Only on this disk">
          <LocalWork project={project} />
        </Panel>
      )}
      <Panel title="Checkouts and worktrees">
        <ul class="list">
          {checkouts.map((checkout) => (
            <CheckoutRow key={checkout.path} checkout={checkout} />
          ))}
        </ul>
      </Panel>
      <Panel title="Cost by day">
        <Loaded watch={usage} what="usage">
          {(view) => <CostByDay view={view} />}
        </Loaded>
      </Panel>
    </div>
  );
}
