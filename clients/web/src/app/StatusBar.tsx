import { openChat } from "../chat/state";
import { Timer } from "../chat/Timer";
import { type Connection, shownGaps } from "../connection";
import type { Conversation } from "../gen/driga/v1/chat_service_pb";
import { type Envelope, type Gap, Mode } from "../gen/driga/v1/envelope_pb";
import { useStore } from "../lib/store";
import * as words from "../lib/words";
import { Button } from "../ui/controls";
import { Dialog, dialog } from "../ui/Dialog";
import { GapList } from "../ui/GapList";
import { Icon } from "../ui/Icon";
import { Tag } from "../ui/parts";
import { Help } from "./Help";

function Gaps({ gaps }: { gaps: Gap[] }) {
  return (
    <Dialog title="Gaps">
      <p class="note">What Driga could not see, and so may be missing from this page.</p>
      <GapList gaps={gaps} />
    </Dialog>
  );
}

interface Props {
  connection: Connection;
  envelope: Envelope | undefined;
  /** The collector answers, but not with the sessions. */
  isRefused: boolean;
  conversations: Conversation[];
  /** The first in which a card waits. */
  waiting: Conversation | undefined;
}

export function StatusBar({ connection: { state, demo }, envelope, isRefused, conversations, waiting }: Props) {
  const live = state === "live";
  const isSnapshot = envelope?.mode === Mode.SNAPSHOT;
  const mode = isSnapshot ? "snapshot · no history" : "collector · live";
  const withoutData = live && isRefused ? "connected · cannot read the sessions" : "connecting";
  const gaps = useStore(shownGaps);
  return (
    <footer class="status-bar">
      <span class="meta" role="status">
        <i class={`dot ${live && envelope ? "live" : ""}`} />
        {state === "reconnecting" ? "disconnected · stale" : live && envelope ? mode : withoutData}
      </span>
      {live && isSnapshot && (
        <span class="note">
          For history, run <code>driga setup</code>, then <code>driga web</code>
        </span>
      )}
      {demo && <Tag>demo · sample sessions</Tag>}
      {gaps.length > 0 && (
        <Button
          tone="quiet"
          keys="!"
          label={words.count(gaps.length, "gap")}
          onPress={() => dialog.set(<Gaps gaps={gaps} />)}
        />
      )}
      <span class="end" />
      {waiting && live && (
        <button type="button" class="tag attention" onClick={() => openChat(waiting.id)}>
          <Icon name="waiting" /> action waiting
        </button>
      )}
      {conversations.map(
        ({ id, fullAutoUntil }) =>
          fullAutoUntil && (
            <button key={id} type="button" class="tag alarm" onClick={() => openChat(id)}>
              Full auto <Timer until={fullAutoUntil} />
            </button>
          ),
      )}
      <Button tone="quiet" label="Keys" keys="?" onPress={() => dialog.set(<Help />)} />
    </footer>
  );
}
