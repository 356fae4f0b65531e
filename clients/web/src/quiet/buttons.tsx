// The buttons that snooze and mute. Each one undoes what it finds already done.

import { client, useWatch } from "../connection";
import { type InboxItem, InboxService, type QuietChange } from "../gen/driga/v1/inbox_service_pb";
import type { Repository } from "../gen/driga/v1/project_service_pb";
import { act, notice } from "../lib/act";
import { withLocalTimes } from "../lib/clock";
import { Action } from "../ui/controls";
import { visible } from "../ui/Visible";

type Call = () => Promise<{ data?: QuietChange | undefined }>;

function change(call: Call, undo?: Call): Promise<boolean> {
  return act(async () => {
    const text = withLocalTimes((await call()).data?.displaySentence ?? "");
    notice.set(undo ? { text, undo: () => change(undo) } : { text });
  });
}

/** `what` names the item. What is muted cannot be snoozed. */
export function SnoozeButton({ item, what }: { item: InboxItem | undefined; what: string }) {
  if (!item || item.muted) return null;
  const snooze = () => client(InboxService).snooze({ ids: [item.id] });
  const unsnooze = () => client(InboxService).unsnooze({ ids: [item.id] });
  const isSnoozed = item.snoozedUntil !== undefined;
  return (
    <Action
      subject={`${item.id} ${isSnoozed}`}
      does={isSnoozed ? `brings back ${what}` : `snoozes ${what} for an hour`}
      bare
      icon={isSnoozed ? "bell" : "snoozed"}
      label={isSnoozed ? "Bring back" : "Snooze for an hour"}
      caption={isSnoozed ? "Bring back" : "Snooze"}
      keys="z"
      onPress={() => (isSnoozed ? change(unsnooze) : change(snooze, unsnooze))}
    />
  );
}

interface MuteProps {
  target: { sessionIds: string[] } | { project: string; machine: string };
  name: string;
  isMuted: boolean;
  bare?: boolean;
}

export function MuteButton({ target, name, isMuted, bare = false }: MuteProps) {
  const mute = () => client(InboxService).mute({ target });
  const unmute = () => client(InboxService).unmute({ target });
  return (
    <Action
      subject={JSON.stringify([target, isMuted])}
      does={`${isMuted ? "unmutes" : "mutes"} ${visible(name)}`}
      bare={bare}
      icon={isMuted ? "bell" : "muted"}
      label={isMuted ? "Unmute" : "Mute"}
      keys="m"
      onPress={() => (isMuted ? change(unmute) : change(mute, unmute))}
    />
  );
}

export function MuteProjectButton({ project: { path, machine, name } }: { project: Repository }) {
  const inbox = useWatch(InboxService.method.watchInbox, { query: { machine } }, { withoutGaps: true }).response?.data;
  if (!inbox) return null;
  const isMuted = inbox.mutes.some((mute) => mute.project?.path === path);
  return <MuteButton target={{ project: path, machine }} name={`project ${name}`} isMuted={isMuted} />;
}
