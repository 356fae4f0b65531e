import type { Timestamp } from "@bufbuild/protobuf/wkt";
import type { ComponentChildren } from "preact";
import type { SessionBrief } from "../gen/driga/v1/session_pb";
import { copy, explain } from "../lib/act";
import { millis, useNow } from "../lib/clock";
import * as words from "../lib/words";
import { Button, Link, Live } from "./controls";
import { Icon, type IconName } from "./Icon";
import { visible } from "./Visible";

const NEARLY_FULL = 85;

type Children = { children?: ComponentChildren };

/** How long ago, kept current. */
export function Age({ at }: { at: Timestamp | number | undefined }) {
  const since = typeof at === "number" ? at : millis(at);
  return <>{useNow((now) => (since === undefined ? words.MISSING : words.duration(now - since)))}</>;
}

export function Tag({ tone, children }: Children & { tone?: "attention" | "caution" | "danger" | "good" | undefined }) {
  return <span class={`tag ${tone ?? ""}`}>{children}</span>;
}

/** Where a row comes from, when that is another machine, and how old it is if that cannot be reached. */
export function Origin({
  machine,
  staleSince,
}: {
  machine: string | undefined;
  staleSince: Timestamp | number | undefined;
}) {
  if (machine === undefined) return null;
  if (staleSince === undefined) return <Tag>{visible(machine)}</Tag>;
  return (
    <Tag tone="caution">
      {visible(machine)} · stale <Age at={staleSince} />
    </Tag>
  );
}

export function InContainer({ name }: { name: string | undefined }) {
  return name === undefined ? null : <Tag>in {visible(name)}</Tag>;
}

export function SessionLink({ session }: { session: SessionBrief }) {
  return (
    <Link class="chip" to={{ page: "flow", session: session.id }}>
      {visible(session.displayName)}
    </Link>
  );
}

export function Meter({ percent, caution }: { percent: number; caution?: boolean }) {
  return (
    <span class={`meter ${caution || percent >= NEARLY_FULL ? "caution" : ""}`} aria-hidden="true">
      <span style={{ width: `${Math.min(100, percent)}%` }} />
    </span>
  );
}

interface StatProps extends Children {
  label: string;
  value: string;
  note?: string;
  caution?: boolean;
}

export function Stat({ label, value, note, caution, children }: StatProps) {
  return (
    <div class={`stat ${caution ? "caution" : ""}`}>
      <span class="stat-label">{visible(label)}</span>
      <strong>{value}</strong>
      {children}
      {note && <span class="note">{note}</span>}
    </div>
  );
}

export function Panel({ title, aside, children }: Children & { title: string; aside?: ComponentChildren }) {
  return (
    <section class="panel" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** Says that there is nothing here, why, and what to do next. */
export function Empty({ icon, title, children }: Children & { icon: IconName; title: string }) {
  return (
    <div class="empty">
      <span class="empty-icon">
        <Icon name={icon} />
      </span>
      <strong>{title}</strong>
      <div>{children}</div>
    </div>
  );
}

export function Loading({ what }: { what: string }) {
  return (
    <div class="loading" role="status">
      <span class="note">Reading {what}…</span>
      <i />
      <i />
      <i />
    </div>
  );
}

export interface Watched<T> {
  response?: { data?: T | undefined } | undefined;
  live: boolean;
  error?: unknown;
}

/** Draws a watch's data: as loading or failed until there is some, and greyed and inert while it is stale. */
export function Loaded<T>({
  watch,
  what,
  children,
}: {
  watch: Watched<T>;
  what: string;
  children: (data: T) => ComponentChildren;
}) {
  const data = watch.response?.data;
  if (data === undefined && !watch.error) return <Loading what={what} />;
  if (data === undefined) {
    return (
      <Empty icon="warning" title={`Could not read ${what}`}>
        {explain(watch.error)}
      </Empty>
    );
  }
  return (
    <Live.Provider value={watch.live}>
      <div class={watch.live ? "loaded" : "loaded stale"}>{children(data)}</div>
    </Live.Provider>
  );
}

export function Command({ text, what = "the command", keys }: { text: string; what?: string; keys?: string }) {
  return (
    <div class="command">
      <code>{visible(text)}</code>
      <Button bare icon="copy" label={`Copy ${what}`} keys={keys} onPress={() => copy(text, what)} />
    </div>
  );
}

/** Names and values, without the ones that are not known. */
export function Facts({ facts }: { facts: [string, ComponentChildren][] }) {
  return (
    <dl class="facts">
      {facts.map(([name, value]) =>
        value ? (
          <div key={name}>
            <dt>{visible(name)}</dt>
            <dd>{typeof value === "string" ? visible(value) : value}</dd>
          </div>
        ) : null,
      )}
    </dl>
  );
}
