import type { ComponentChildren } from "preact";
import { SessionPrompts } from "../approval/SessionPrompts";
import { Code, type Field, ToolInput } from "../approval/ToolInput";
import { useWatch } from "../connection";
import { DiffButton } from "../diff/DiffButton";
import { MachineService } from "../gen/driga/v1/machine_service_pb";
import {
  type Call,
  type Session,
  type SessionView,
  State,
  type Telemetry,
  type Timing,
} from "../gen/driga/v1/session_pb";
import { ViewService } from "../gen/driga/v1/view_service_pb";
import { millis, timeOfDay, withLocalTimes } from "../lib/clock";
import { memo } from "../lib/memo";
import { go } from "../lib/route";
import * as words from "../lib/words";
import { LogButton } from "../log/LogButton";
import { useEntry } from "../log/useLog";
import { ProcessTable } from "../machines/ProcessTable";
import { Summary } from "../projects/summaries";
import { MuteButton } from "../quiet/buttons";
import { ReplyButton } from "../reply/ReplyButton";
import { ResumeButton } from "../resume/buttons";
import { Clamp } from "../ui/Clamp";
import { Action, Button, Link } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Markdown } from "../ui/Markdown";
import { Age, Command, Facts, InContainer, Loaded, Meter, Origin, Stat, Tag } from "../ui/parts";
import { Scrolls } from "../ui/Scrolls";
import { inOneLine, Visible, visible } from "../ui/Visible";
import { askToStop, jump } from "./actions";

function Part({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="part">
      <h3>{title}</h3>
      {children}
    </div>
  );
}

/** The members of a call's input, when that is a JSON object. */
function membersOf(input: string): Field[] | undefined {
  try {
    const parsed: unknown = JSON.parse(input);
    if (typeof parsed !== "object" || parsed === null) return undefined;
    return Object.entries(parsed).map(([name, value]) => ({
      name,
      value: typeof value === "string" ? value : JSON.stringify(value),
    }));
  } catch {
    return undefined;
  }
}

function CallInput({ call: { command, input } }: { call: Call }) {
  const text = command ?? input;
  if (text === undefined) return null;
  const fields = command === undefined ? membersOf(text) : undefined;
  return <Clamp>{fields ? <ToolInput fields={fields} /> : <Code text={text} />}</Clamp>;
}

function Calls({ title, calls }: { title: string; calls: Call[] }) {
  if (calls.length === 0) return null;
  return (
    <Part title={title}>
      {calls.map((call, index) => {
        const heading = (
          <>
            <b>{visible(call.tool)}</b> {call.command === undefined && visible(call.subject ?? "")}
          </>
        );
        return (
          <div key={index} class="call">
            {call.command === undefined && call.input !== undefined ? (
              <details>
                <summary>{heading}</summary>
                <CallInput call={call} />
              </details>
            ) : (
              <div class="stack">
                <p>{heading}</p>
                <CallInput call={call} />
              </div>
            )}
            {call.cut && <p class="caution">The input is too large to show whole.</p>}
          </div>
        );
      })}
    </Part>
  );
}

function Reported({ telemetry: it }: { telemetry: Telemetry }) {
  const length = (ms: bigint) => (ms < 1000n ? `${ms} ms` : `${(Number(ms) / 1000).toFixed(1)} s`);
  const timing = (of: Timing | undefined) => of && `mean ${length(of.meanMs)}, longest ${length(of.longestMs)}`;
  const tools = it.tools.map(({ name, succeeded, failed, rejected }): [string, string] => [
    name,
    words.phrases(`${succeeded} succeeded`, failed > 0n && `${failed} failed`, rejected > 0n && `${rejected} rejected`),
  ]);
  return (
    <Part title="Reported by Claude">
      <Facts
        facts={[
          [
            "Cost",
            it.costUsd !== undefined && `${words.dollars(it.costUsd)} for ${words.count(it.requests, "request")}`,
          ],
          ["Latency", timing(it.latency)],
          ["First token", timing(it.firstToken)],
          ["Turns", timing(it.turns)],
          ["API errors", it.errors.map(({ kind, count }) => `${kind} (${count})`).join(" · ")],
          ...tools,
        ]}
      />
    </Part>
  );
}

function Processes({ session }: { session: Session }) {
  const { response } = useWatch(MachineService.method.watchMachines, {
    query: { machine: session.remote ? session.machine : "local" },
  });
  const load = response?.data?.machines.flatMap((it) => it.sessions).find((it) => it.session?.id === session.id);
  if (!load?.tree?.processes.length) return null;
  return (
    <Part title="Processes">
      <ProcessTable processes={load.tree.processes} />
    </Part>
  );
}

interface Props {
  id: string;
  /** The id of a completion's own reply, which is shown first. */
  entry: string | undefined;
  canJump: boolean;
  canStop: boolean;
}

function Body({ view, session, entry, canJump, canStop }: Props & { view: SessionView; session: Session }) {
  const { id, cwd, tokens } = session;
  const shape = words.shape(session.state, session.reason);
  const reply = useEntry(id, entry).entry;
  const share = words.contextShare(session);
  const isWaiting = session.state === State.WAITING;
  const relative = (path: string) => (cwd && path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : path);
  const sessionLink = (to: string | undefined) =>
    to && (
      <Link class="link" to={{ session: to }}>
        {to}
      </Link>
    );
  return (
    <div class={`detail-body ${session.staleSince ? "stale" : ""}`}>
      <div class="stack">
        <p class={`meta is-${shape}`}>
          <Icon name={shape} />
          <b>{words.phrases(session.displayState, withLocalTimes(session.displayReason))}</b>
          <span>
            for <Age at={session.stateSince} />
          </span>
          {session.inferred && <Tag>inferred</Tag>}
          {session.muted && <Tag>muted</Tag>}
          <InContainer name={session.container} />
          <Origin machine={session.remote ? session.machine : undefined} staleSince={session.staleSince} />
          <span class="end">
            <MuteButton bare target={{ sessionIds: [id] }} name={session.displayName} isMuted={session.muted} />
          </span>
        </p>
        {isWaiting && session.remote && <p class="caution">Answer it on {visible(session.machine)}.</p>}
        {!session.remote && (
          <div class="actions">
            {!session.container && <ReplyButton sessionId={id} />}
            <DiffButton session={session} />
            {canJump && (
              <Action
                subject={id}
                does={`jumps to the terminal of ${visible(session.displayName)}`}
                label="Jump to terminal"
                keys="Shift+J"
                onPress={() => jump({ sessionId: id })}
              />
            )}
            {canStop && (
              <Action
                subject={id}
                does={`asks whether to stop ${visible(session.displayName)}`}
                tone="danger"
                label="Stop"
                keys="Shift+K"
                onPress={() => askToStop(id, session.displayName)}
              />
            )}
          </div>
        )}
      </div>
      <SessionPrompts id={id}>
        <Calls title={view.displayPending} calls={view.pendingCalls} />
      </SessionPrompts>
      <Calls title="In the background" calls={session.background} />
      {view.error && (
        <Part title="Error">
          <p class="caution unparsed">
            <Visible text={view.error.trim()} />
          </p>
        </Part>
      )}
      {reply && (
        <Part title={`Reply at ${reply.at ? timeOfDay(millis(reply.at)) : "the time"}`}>
          <Clamp>
            <Markdown text={reply.text} />
          </Clamp>
        </Part>
      )}
      {view.lastReply && (!entry || (reply && reply.text !== view.lastReply)) && (
        <Part title="Last reply">
          <Clamp>
            <Markdown text={view.lastReply} />
          </Clamp>
          {view.lastReplyCut && <p class="caution">The reply is too large to show whole.</p>}
        </Part>
      )}
      {view.filesChanged.length > 0 && (
        <Part title="Files changed">
          <Clamp>
            <ul class="paths">
              {view.filesChanged.map((path) => (
                <li key={path}>{visible(relative(path))}</li>
              ))}
            </ul>
          </Clamp>
          {view.filesChangedCut && (
            <p class="note">The list is incomplete: the session changed more files than Driga records.</p>
          )}
        </Part>
      )}
      {view.workers.length > 0 && (
        <Part title="Workers">
          {view.workers.map((worker) => (
            <Link key={worker.id} class="worker" to={{ session: worker.id }}>
              <Icon name={words.shape(worker.state, worker.reason)} />
              <span class="clip">{visible(worker.displayName)}</span>
              <span class="note">{worker.displayState}</span>
            </Link>
          ))}
        </Part>
      )}
      <div class="figures">
        <Stat label="Cost" value={words.dollars(session.costUsd)} />
        <Stat label="Tokens" value={words.amount(words.total(tokens))} />
        <Stat label="Context" value={words.context(session)}>
          {share !== undefined && <Meter percent={share} />}
        </Stat>
      </div>
      <Part title={`Why it is ${session.displayState}`}>
        <ol class="evidence" aria-label="Evidence">
          {session.evidence.map(({ source, detail, at }, index) => (
            <li key={index}>
              {visible(words.capital(detail))}
              <span class="note">{words.phrases(source, at && timeOfDay(millis(at)))}</span>
            </li>
          ))}
        </ol>
      </Part>
      <Part title="Session">
        <Facts
          facts={[
            ["Agent", words.phrases(session.agent, session.agentVersion, session.role)],
            ["Model", session.model],
            ["Project", words.phrases(words.project(session.project), session.branch)],
            ["Directory", cwd],
            [
              "Process",
              words.phrases(
                session.pid?.toString(),
                session.hostPid !== undefined && `runs in ${session.hostPid}`,
                session.tty,
                session.pane && `tmux ${session.pane}`,
              ),
            ],
            ["Started", session.startedAt && [<Age key="age" at={session.startedAt} />, " ago"]],
            [
              "Tokens",
              tokens &&
                `${words.amount(tokens.input)} in · ${words.amount(tokens.output)} out · ${words.amount(tokens.cacheRead + tokens.cacheWrite)} cache`,
            ],
            ["Last prompt", inOneLine(session.snippets?.lastPrompt ?? "")],
            ["Lead", sessionLink(session.parentId)],
            ["Forked from", sessionLink(session.forkedFromId)],
            ["Id", id],
          ]}
        />
        <Summary machine={session.machine} path={session.project?.path} />
      </Part>
      {session.live && <Processes session={session} />}
      {view.telemetry && <Reported telemetry={view.telemetry} />}
      {view.resumeCommand && (
        <Part title="Resume">
          <Command text={view.resumeCommand} what="the resume command" keys="r" />
        </Part>
      )}
    </div>
  );
}

export const SessionDetail = memo((props: Props & { name: string | undefined }) => {
  const watch = useWatch(ViewService.method.watchSession, { query: { id: props.id } });
  const session = watch.response?.data?.session;
  const close = () => {
    const row = document.querySelector<HTMLElement>(".views [aria-current]");
    const hadFocus = document.activeElement?.matches("body, .session-detail *");
    go({ session: undefined });
    // In a narrow window the row is hidden until the detail has gone.
    if (hadFocus) requestAnimationFrame(() => row?.focus());
  };
  return (
    <section class="session-detail" aria-label="Session detail">
      <header class="toolbar">
        <h2>{visible(session ? session.displayName : (props.name ?? "Session"))}</h2>
        <LogButton session={session ?? { id: props.id, remote: props.id.includes("@") }} entry={props.entry} />
        {session && !session.live && !session.remote && !session.container && !session.parentId && (
          <ResumeButton sessionId={session.id} />
        )}
        <Button bare icon="close" label="Close the detail" keys="Escape" onPress={close} />
      </header>
      <Scrolls key={props.id} what={`session ${props.id}`} tabIndex={0}>
        <Loaded watch={watch} what="the session">
          {(view) => view.session && <Body {...props} view={view} session={view.session} />}
        </Loaded>
      </Scrolls>
    </section>
  );
});
