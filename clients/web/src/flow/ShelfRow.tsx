import type { Timestamp } from "@bufbuild/protobuf/wkt";
import type { ComponentChildren } from "preact";
import { PromptBody, type PromptProps } from "../approval/PromptBody";
import { Code } from "../approval/ToolInput";
import { titleOf } from "../chat/ConversationList";
import { openChat } from "../chat/state";
import { DiffButton } from "../diff/DiffButton";
import type { Conversation } from "../gen/driga/v1/chat_service_pb";
import { type InboxItem, ItemKind, type MuteRule, Section } from "../gen/driga/v1/inbox_service_pb";
import type { Project, SessionBrief } from "../gen/driga/v1/session_pb";
import { withLocalTimes } from "../lib/clock";
import { go } from "../lib/route";
import * as words from "../lib/words";
import { LogButton } from "../log/LogButton";
import { MuteButton, SnoozeButton } from "../quiet/buttons";
import { ReplyButton } from "../reply/ReplyButton";
import { RestoreButton, ResumeButton } from "../resume/buttons";
import { Clamp } from "../ui/Clamp";
import { Action, Button, Link, Shortcut } from "../ui/controls";
import { Icon, type IconName } from "../ui/Icon";
import { Age, InContainer, Origin, Tag } from "../ui/parts";
import { visible } from "../ui/Visible";
import { acknowledge, jump } from "./actions";

const TAKE_REPLIES = [ItemKind.FINISHED, ItemKind.FAILED, ItemKind.UNDELIVERED];

interface RowProps {
  id: string;
  kind: [IconName, string];
  title: string;
  session: SessionBrief | undefined;
  at: Timestamp | undefined;
  /** An item says this itself, since a warning has no session. */
  origin?: Pick<InboxItem, "machine" | "remote" | "staleSince">;
  /** Only for a row that has no session. */
  project?: Project | undefined;
  past?: boolean;
  /** Says that it is snoozed or muted, if it is. */
  quiet?: string;
  /** For a completion: the id of its own reply. */
  entry?: string | undefined;
  tags?: ComponentChildren;
  tools: ComponentChildren;
  children: ComponentChildren;
}

function Row(props: RowProps) {
  const { id, kind, title, session, origin = session, project = session?.project, at, past, tags, tools } = props;
  const [shape, what] = kind;
  const look = past || props.quiet ? "past" : shape === "waiting" ? "wait" : "";
  return (
    <article
      class={`shelf-row ${look} ${origin?.staleSince ? "stale" : ""}`}
      data-row={id}
      // biome-ignore lint/a11y/noNoninteractiveTabindex: the row is where the keyboard's cursor rests
      tabIndex={0}
      aria-label={`${what}: ${title}`}
    >
      <header>
        <Icon name={shape} />
        <h3>{session ? <Link to={{ session: session.id, entry: props.entry }}>{title}</Link> : title}</h3>
        <span class="age">{at && <Age at={at} />}</span>
        <div class="meta">
          <b>{what}</b>
          <span class="clip">{visible(words.phrases(words.project(project), session?.agent))}</span>
          <InContainer name={session?.container} />
          <Origin machine={origin?.remote ? origin.machine : undefined} staleSince={origin?.staleSince} />
          {tags}
          {props.quiet && <Tag>{withLocalTimes(props.quiet)}</Tag>}
        </div>
        <div class="tools">
          {tools && <LogButton bare session={session} entry={props.entry} />}
          {tools}
        </div>
      </header>
      {props.children}
    </article>
  );
}

function JumpButton({ id, session }: { id: string; session: SessionBrief | undefined }) {
  if (!session || session.remote) return null;
  const does = `jumps to the terminal of ${visible(session.displayName)}`;
  return (
    <Action
      subject={id}
      does={does}
      bare
      icon="jump"
      label="Jump"
      keys="Shift+J"
      onPress={() => jump({ itemId: id })}
    />
  );
}

/** A row has little room, so muting from it is a key alone. The button is in the session's detail. */
function MuteKey({ session, isMuted }: { session: SessionBrief | undefined; isMuted: boolean }) {
  if (!session) return null;
  return (
    <span hidden={!isMuted}>
      <MuteButton bare target={{ sessionIds: [session.id] }} name={session.displayName} isMuted={isMuted} />
    </span>
  );
}

interface PromptRowProps extends PromptProps {
  /** The item that the prompt stands for. */
  wait: InboxItem | undefined;
  onOpen?: () => void;
}

export function PromptRow({ onOpen, wait, ...body }: PromptRowProps) {
  const { prompt } = body;
  const { id, session, askedAt } = prompt;
  const tools = (
    <>
      {onOpen && <Button bare icon="expand" label="Open in full" keys="Enter" onPress={onOpen} />}
      <DiffButton bare session={session} />
      <SnoozeButton item={wait} what={`“${visible(prompt.displayTopic)}” for ${visible(prompt.displayAsker)}`} />
      <MuteKey session={session} isMuted={prompt.muted} />
      <JumpButton id={id} session={session} />
    </>
  );
  return (
    <Row
      id={id}
      kind={["waiting", visible(prompt.displayTopic)]}
      title={visible(prompt.displayAsker)}
      session={session}
      at={askedAt}
      past={body.isGone}
      quiet={prompt.displayQuiet}
      tools={!body.isGone && tools}
    >
      <PromptBody {...body} />
    </Row>
  );
}

/** A conversation in which a card waits. The card is decided in Chat, beside what led to it. */
export function ChatRow({ conversation }: { conversation: Conversation }) {
  const { id, project, activeAt, pendingCards } = conversation;
  const tools = <Button bare icon="chat" label="Open in Chat" keys="Enter" onPress={() => openChat(id)} />;
  return (
    <Row
      id={id}
      kind={["waiting", "Chat"]}
      title={titleOf(conversation)}
      session={undefined}
      project={project}
      at={activeAt}
      tools={tools}
    >
      <p class="detail">{words.count(pendingCards, "action waits", "actions wait")} for your approval in Chat.</p>
    </Row>
  );
}

export function MuteRow({ mute }: { mute: MuteRule }) {
  const { session, project, machine, remote, displayName } = mute;
  const target = session ? { sessionIds: [session.id] } : { project: project?.path ?? "", machine };
  return (
    <Row
      id={JSON.stringify(target)}
      kind={["muted", session ? "muted, with its workers" : "muted, with its worktrees"]}
      title={visible(displayName)}
      session={session}
      origin={{ machine, remote }}
      at={undefined}
      past
      tools={<MuteButton bare target={target} name={displayName} isMuted />}
    >
      {project && <p class="detail">{visible(project.path)}</p>}
    </Row>
  );
}

export function ItemRow({ item }: { item: InboxItem }) {
  const { id, session, call } = item;
  const past = item.section === Section.HISTORY;
  const isWait = item.section === Section.WAITING || (item.section === Section.QUIET && call !== undefined);
  const asked = isWait ? (call?.command ?? call?.subject ?? call?.input) : undefined;
  const title = visible(item.displayNames || (item.remote ? item.machine : "This machine"));
  const what = `“${item.displayKind}” for ${title}`;
  const namesTool = [ItemKind.PERMISSION, ItemKind.LONG_CALL].includes(item.kind) && asked === undefined;
  const detail = words.phrases(
    withLocalTimes(item.displayReason),
    namesTool && item.tool && `Tool: ${item.tool}`,
    item.detail,
    withLocalTimes(item.displayTrouble),
    item.displayAnswer,
    item.kind === ItemKind.CUT_OFF && item.others.map((it) => it.displayName).join(", "),
  );
  const tags = (
    <>
      {item.inferred && <Tag>inferred</Tag>}
      {item.ackPending && <Tag tone="caution">ack pending</Tag>}
      {past && item.acknowledgedAt && <Tag>acknowledged</Tag>}
    </>
  );
  const tools = (
    <>
      {session && <Shortcut keys="Enter" onPress={() => go({ session: session.id, entry: item.entryId })} />}
      {session && !session.remote && !session.container && TAKE_REPLIES.includes(item.kind) && (
        <ReplyButton bare sessionId={session.id} />
      )}
      {session && !session.remote && !session.container && !past && item.kind === ItemKind.DEAD && (
        <ResumeButton bare sessionId={session.id} />
      )}
      {!item.remote && !past && item.kind === ItemKind.CUT_OFF && <RestoreButton />}
      <DiffButton bare session={session} />
      {item.canAcknowledge && (
        <Action
          subject={id}
          does={`acknowledges ${what}`}
          bare
          icon="archive"
          label="Acknowledge"
          keys="x"
          onPress={() => acknowledge([id], what)}
        />
      )}
      {!past && <SnoozeButton item={item} what={what} />}
      {!past && <MuteKey session={session} isMuted={item.muted} />}
      <JumpButton id={id} session={session} />
    </>
  );
  return (
    <Row
      id={id}
      kind={[words.itemShape(item.kind), item.displayKind]}
      title={title}
      origin={item}
      session={session}
      at={item.at}
      entry={item.entryId}
      past={past}
      quiet={item.displayQuiet}
      tags={tags}
      tools={tools}
    >
      {detail && <p class="detail">{visible(detail)}</p>}
      {item.kind === ItemKind.WORKTREE_OVERLAP && !past && session?.project && (
        <p class="detail">
          <Link class="link" to={{ page: "projects", project: `${item.machine}:${session.project.path}` }}>
            Show the conflict
          </Link>
        </p>
      )}
      {item.displayReply && (
        <p class="detail">
          <span class="reply-start">{visible(item.displayReply)}</span>
        </p>
      )}
      {asked !== undefined && (
        <Clamp>
          <Code text={asked} />
        </Clamp>
      )}
      {isWait && call?.cut && <p class="caution">The input is too large to show whole.</p>}
      {isWait && (
        <p class="detail">Answer it {session?.remote ? `on ${visible(session.machine)}` : "in its terminal"}.</p>
      )}
    </Row>
  );
}
