import { useState } from "preact/hooks";
import { GuardedAction } from "../approval/GuardedAction";
import { Code, ToolInput, Warnings } from "../approval/ToolInput";
import { client } from "../connection";
import { type Card, CardStatus, ChatService, Decider } from "../gen/driga/v1/chat_service_pb";
import { act } from "../lib/act";
import * as words from "../lib/words";
import { PlannedKill } from "../machines/KillDialog";
import { Clamp } from "../ui/Clamp";
import { Icon } from "../ui/Icon";
import { Visible, visible } from "../ui/Visible";
import { wantsFocus } from "./state";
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
  if (decidedBy === Decider.EXPIRY) return "denied because you did not answer in time";
  const who = {
    [Decider.USER]: "you",
    [Decider.MODE]: `${trustName(trust)} mode`,
    [Decider.STOP]: "Stop",
  };
  return decidedBy ? `decided by ${who[decidedBy]}` : undefined;
}

/** Driga's own tools answer the model in JSON, so that is folded away below what the call did. */
function Result({ card: { outcome, result, resultCut } }: { card: Card }) {
  if (!result) return null;
  const text = (
    <Clamp>
      <div class="field block">
        <span class="field-name">{resultCut ? "start of the result" : "result"}</span>
        <Code text={result} />
      </div>
    </Clamp>
  );
  if (outcome === undefined) return text;
  return (
    <>
      <p class="unparsed">
        <Visible text={outcome} />
      </p>
      <details>
        <summary class="note">What the model was told</summary>
        {text}
      </details>
    </>
  );
}

interface Props {
  conversationId: string;
  card: Card;
  /** The ids of all the pending cards, oldest first. Keys act on the oldest. */
  pending: string[];
}

export function ActionCard({ conversationId, card, pending }: Props) {
  const { target } = card;
  const prompt = target?.prompt;
  const isPending = card.status === CardStatus.PENDING;
  const shape = SHAPES[card.status] ?? "idle";
  const tool = visible(card.tool);
  const keys = (key: string) => (pending[0] === card.id ? `${key} Alt+${key}` : undefined);
  const [isCut, setCut] = useState(false);
  const decision = (allow: boolean) => ({
    subject: [...pending, card.preview?.fileVersion, prompt?.preview?.fileVersion].join(" "),
    does: `${allow ? "allows" : "denies"} ${tool} for Chat`,
    onPress: () => act(() => client(ChatService).decideCard({ id: conversationId, cardId: card.id, allow })),
  });
  // What is typed after a click is a message. Text that was selected must stay so, to be copied.
  const onClick = ({ detail }: MouseEvent) => detail > 0 && !getSelection()?.toString() && wantsFocus.set("message");
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: it only moves the focus after a click
    <article class={`card is-${shape}`} aria-label={`Action: ${tool}`} onClick={onClick}>
      <header class="meta">
        <Icon name={shape} />
        <strong>{tool}</strong>
        <b class="end">{isPending ? "action waiting" : CardStatus[card.status]?.toLowerCase()}</b>
      </header>
      {target && <p>{visible(target.summary)}</p>}
      {target?.path && <Code text={target.path} />}
      {target?.kill && <PlannedKill plan={target.kill} />}
      <Warnings preview={prompt?.preview} />
      <Warnings preview={card.preview} />
      {(prompt || card.fields.length > 0) && (
        <Clamp mustRead={isPending ? { keys: keys("y"), setCut } : undefined}>
          <div class="stack">
            {prompt && (
              <>
                <p class="note">{visible(`${prompt.displayAsker} asks for ${prompt.tool}`)}</p>
                <ToolInput fields={prompt.fields} diff={prompt.preview?.diff} />
              </>
            )}
            <ToolInput fields={card.fields} diff={card.preview?.diff} />
          </div>
        </Clamp>
      )}
      {card.input === undefined && (
        <p class="note">A call's input and result are not kept when the collector restarts.</p>
      )}
      <p class="note">
        {visible(words.phrases(`in ${card.directory}`, decider(card)))}
        {isPending && card.expiresAt && (
          <>
            {" · expires in "}
            <Timer until={card.expiresAt} />
          </>
        )}
      </p>
      <Result card={card} />
      {isPending && (
        <div class="actions">
          <GuardedAction
            {...decision(true)}
            tone="attention"
            label="Allow"
            keys={isCut ? undefined : keys("y")}
            disabled={isCut}
          />
          <GuardedAction {...decision(false)} tone="danger" label="Deny" keys={keys("n")} />
        </div>
      )}
    </article>
  );
}
