import type { Timestamp } from "@bufbuild/protobuf/wkt";
import type { ComponentChildren } from "preact";
import { PromptBody } from "../approval/PromptBody";
import { Code } from "../approval/ToolInput";
import { type InboxItem, ItemKind, Section } from "../gen/driga/v1/inbox_service_pb";
import type { Prompt } from "../gen/driga/v1/prompt_service_pb";
import { Reason, type SessionBrief } from "../gen/driga/v1/session_pb";
import { go } from "../lib/route";
import * as words from "../lib/words";
import { Clamp } from "../ui/Clamp";
import { Action, Button, Link, Shortcut } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Age, Origin, Tag } from "../ui/parts";
import { visible } from "../ui/Visible";
import { acknowledge, jump } from "./actions";

interface RowProps {
  id: string;
  kind: [words.Shape, string];
  title: string;
  session: SessionBrief | undefined;
  at: Timestamp | undefined;
  /** An item says this itself, since a warning has no session. */
  origin?: Pick<InboxItem, "machine" | "remote" | "staleSince">;
  past?: boolean;
  tags?: ComponentChildren;
  tools: ComponentChildren;
  children: ComponentChildren;
}

function Row({ id, kind: [shape, what], title, session, origin = session, at, past, tags, tools, children }: RowProps) {
  const look = past ? "past" : shape === "waiting" ? "wait" : "";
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
        <h3>{session ? <Link to={{ session: session.id }}>{title}</Link> : title}</h3>
        <span class="age">
          <Age at={at} />
        </span>
        <div class="meta">
          <b>{what}</b>
          <span class="clip">{visible(words.phrases(words.project(session?.project), session?.agent))}</span>
          <Origin machine={origin?.remote ? origin.machine : undefined} staleSince={origin?.staleSince} />
          {tags}
        </div>
        <div class="tools">{tools}</div>
      </header>
      {children}
    </article>
  );
}

export function promptKind({ kind, tool }: Prompt): string {
  return kind === Reason.QUESTION ? "question" : kind === Reason.PLAN ? "plan" : visible(tool);
}

function JumpButton({ id, session }: { id: string; session: SessionBrief | undefined }) {
  if (!session || session.remote) return null;
  return <Action bare icon="jump" label="Jump" keys="Shift+J" onPress={() => jump({ itemId: id })} />;
}

export function PromptRow({ prompt, onOpen }: { prompt: Prompt; onOpen: () => void }) {
  const { id, session, worker, askedAt } = prompt;
  const tools = (
    <>
      <Button bare icon="expand" label="Open in full" keys="Enter" onPress={onOpen} />
      <JumpButton id={id} session={session} />
    </>
  );
  return (
    <Row
      id={id}
      kind={["waiting", promptKind(prompt)]}
      title={visible(words.asker(session, worker))}
      session={session}
      at={askedAt}
      tools={tools}
    >
      <PromptBody prompt={prompt} />
    </Row>
  );
}

export function ItemRow({ item }: { item: InboxItem }) {
  const { id, session, call } = item;
  const kind = words.item(item.kind);
  const past = item.section === Section.HISTORY;
  const isWait = item.section === Section.WAITING;
  const names = [...(session ? [words.asker(session, item.worker)] : []), ...item.others.map((it) => words.asker(it))];
  const asked = isWait ? (call?.command ?? call?.subject ?? call?.input) : undefined;
  const detail = words.phrases(
    words.reason(item.reason),
    asked === undefined && item.kind === ItemKind.PERMISSION && item.tool && `Tool: ${item.tool}`,
    item.detail,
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
      {session && <Shortcut keys="Enter" onPress={() => go({ session: session.id })} />}
      {item.canAcknowledge && (
        <Action bare icon="archive" label="Acknowledge" keys="x" onPress={() => acknowledge([id])} />
      )}
      <JumpButton id={id} session={session} />
    </>
  );
  return (
    <Row
      id={id}
      kind={kind}
      title={visible(names.join(" + ") || (item.remote ? item.machine : "This machine"))}
      origin={item}
      session={session}
      at={item.at}
      past={past}
      tags={tags}
      tools={tools}
    >
      {detail && <p class="detail">{visible(detail)}</p>}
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
