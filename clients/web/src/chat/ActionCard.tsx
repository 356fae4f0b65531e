import { GuardedAction } from "../approval/GuardedAction";
import { Code, ToolInput } from "../approval/ToolInput";
import { client } from "../connection";
import { type Card, CardStatus, ChatService, Decider } from "../gen/driga/v1/chat_service_pb";
import { act } from "../lib/act";
import * as words from "../lib/words";
import { PlannedKill } from "../machines/KillDialog";
import { Clamp } from "../ui/Clamp";
import { Icon } from "../ui/Icon";
import { visible } from "../ui/Visible";
import { Timer } from "./Timer";
import { trustName } from "./TrustSwitch";

const SHAPES: Partial<Record<CardStatus, words.Shape>> = {
  [CardStatus.PENDING]: "waiting",
  [CardStatus.RUNNING]: "working",
  [CardStatus.SUCCEEDED]: "finished",
  [CardStatus.FAILED]: "failed",
  [CardStatus.DENIED]: "failed",
};

function decider({ decidedBy, trust }: Card): string | undefined {
  const who = {
    [Decider.USER]: "you",
    [Decider.MODE]: `${trustName(trust)} mode`,
    [Decider.STOP]: "Stop",
    [Decider.EXPIRY]: "the ten-minute limit",
  };
  return decidedBy ? `decided by ${who[decidedBy]}` : undefined;
}

interface Props {
  conversationId: string;
  card: Card;
  /** The ids of all the pending cards, oldest first. Keys act on the oldest. */
  pending: string[];
}

export function ActionCard({ conversationId, card, pending }: Props) {
  const { target, result } = card;
  const isPending = card.status === CardStatus.PENDING;
  const shape = SHAPES[card.status] ?? "idle";
  const tool = visible(card.tool);
  const keys = (key: string) => (pending[0] === card.id ? `${key} Alt+${key}` : undefined);
  const decide = (allow: boolean) => {
    // The buttons are about to go, and the focus must stay in Chat.
    document.activeElement?.closest<HTMLElement>("[role=log]")?.focus({ preventScroll: true });
    return act(() => client(ChatService).decideCard({ id: conversationId, cardId: card.id, allow }));
  };
  return (
    <article class={`card is-${shape}`} aria-label={`Action: ${tool}`}>
      <header class="meta">
        <Icon name={shape} />
        <strong>{tool}</strong>
        <b class="end">{isPending ? "action waiting" : CardStatus[card.status]?.toLowerCase()}</b>
      </header>
      {target && <p>{visible(target.summary)}</p>}
      {target?.path && <Code text={target.path} />}
      {target?.kill && <PlannedKill plan={target.kill} />}
      {target?.prompt && (
        <Clamp>
          <p class="note">
            {visible(`${words.asker(target.prompt.session, target.prompt.worker)} asks for ${target.prompt.tool}`)}
          </p>
          <ToolInput tool={target.prompt.tool} fields={target.prompt.fields} />
        </Clamp>
      )}
      {card.fields.length > 0 && (
        <Clamp>
          <ToolInput tool={card.tool} fields={card.fields} />
        </Clamp>
      )}
      {card.input === undefined && <p class="note">Its input was not kept.</p>}
      <p class="note">
        {visible(words.phrases(`in ${card.directory}`, decider(card)))}
        {isPending && card.expiresAt && (
          <>
            {" · expires in "}
            <Timer until={card.expiresAt} />
          </>
        )}
      </p>
      {result && (
        <Clamp>
          <div class="field block">
            <span class="field-name">{card.resultCut ? "start of the result" : "result"}</span>
            <Code text={result} />
          </div>
        </Clamp>
      )}
      {isPending && (
        <div class="actions">
          <GuardedAction
            subject={pending.join()}
            tone="attention"
            label="Allow"
            keys={keys("y")}
            onPress={() => decide(true)}
          />
          <GuardedAction
            subject={pending.join()}
            tone="danger"
            label="Deny"
            keys={keys("n")}
            onPress={() => decide(false)}
          />
        </div>
      )}
    </article>
  );
}
