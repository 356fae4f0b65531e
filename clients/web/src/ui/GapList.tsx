import type { Gap } from "../gen/driga/v1/envelope_pb";
import { Tag } from "./parts";
import { Sentence } from "./Sentence";
import { visible } from "./Visible";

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
