import type { Gap } from "../gen/driga/v1/envelope_pb";
import * as words from "../lib/words";
import { Tag } from "./parts";
import { visible } from "./Visible";

/** The collector puts commands and settings in backticks. */
function Sentence({ text }: { text: string }) {
  const parts = visible(words.capital(text)).split(/`([^`]+)`/);
  return <>{parts.map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}</>;
}

/** What an answer could not cover, each with its fix. */
export function GapList({ gaps }: { gaps: Gap[] }) {
  return (
    <>
      {gaps.map(({ source, message, fix }, index) => (
        <div key={index} class="stack">
          <p>
            <Tag>{visible(source)}</Tag> <Sentence text={message} />
          </p>
          {fix && (
            <p class="note">
              <Sentence text={fix} />
            </p>
          )}
        </div>
      ))}
    </>
  );
}
