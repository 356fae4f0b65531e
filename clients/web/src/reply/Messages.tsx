import { Delivery, type OutboxMessage } from "../gen/driga/v1/outbox_service_pb";
import * as words from "../lib/words";
import { Button } from "../ui/controls";
import { Tag } from "../ui/parts";
import { visible } from "../ui/Visible";

const LONGEST_SHOWN = 300;
const ON_ITS_WAY = [Delivery.QUEUED, Delivery.SENDING, Delivery.HELD];
const NOT_TAKEN = [Delivery.UNCONFIRMED, Delivery.UNDELIVERED];

type TakeBack = ((message: OutboxMessage) => unknown) | undefined;

/** Those that are on their way, and the newest if it is lost or unconfirmed. */
export const unsettled = (all: OutboxMessage[] = []) =>
  all.filter((it) => ON_ITS_WAY.includes(it.delivery) || (it === all.at(-1) && NOT_TAKEN.includes(it.delivery)));

function Pending({ message, onTakeBack }: { message: OutboxMessage; onTakeBack: TakeBack }) {
  const { delivery, displayDelivery, text, detail } = message;
  const isLost = delivery === Delivery.UNDELIVERED;
  return (
    <li>
      <div class="meta">
        <Tag tone={detail ? "caution" : undefined}>{displayDelivery}</Tag>
        <span class="clip">{visible((text ?? "").slice(0, LONGEST_SHOWN).replace(/\s+/g, " "))}</span>
        {onTakeBack && (delivery === Delivery.QUEUED || (isLost && text)) && (
          <span class="end">
            <Button tone="quiet" label={isLost ? "Edit and resend" : "Withdraw"} onPress={() => onTakeBack(message)} />
          </span>
        )}
      </div>
      {detail && <p class="note">{words.capital(detail)}.</p>}
    </li>
  );
}

export function Messages({ messages, onTakeBack }: { messages: OutboxMessage[]; onTakeBack?: TakeBack }) {
  if (messages.length === 0) return null;
  return (
    <ul class="messages" aria-label="Messages">
      {messages.map((message) => (
        <Pending key={message.id} message={message} onTakeBack={onTakeBack} />
      ))}
    </ul>
  );
}
