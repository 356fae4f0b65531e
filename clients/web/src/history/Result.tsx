import { DiffButton } from "../diff/DiffButton";
import type { FoundSession, Highlight, SearchExcerpt } from "../gen/driga/v1/search_service_pb";
import { State } from "../gen/driga/v1/session_pb";
import { memo } from "../lib/memo";
import { adjust, go, route } from "../lib/route";
import * as words from "../lib/words";
import { lastMatch } from "../log/match";
import { ResumeButton } from "../resume/buttons";
import { Button } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Age, Tag } from "../ui/parts";
import { Visible, visible } from "../ui/Visible";

/** The text in pieces, of which every second is a highlight. */
function pieces(text: string, highlights: Highlight[]): string[] {
  const characters = [...text];
  const edges = [0, ...highlights.flatMap(({ start, end }) => [start, end])];
  return edges.map((edge, index) => characters.slice(edge, edges[index + 1]).join(""));
}

function Highlighted({ text, highlights }: { text: string; highlights: Highlight[] }) {
  const draw = (piece: string, index: number) =>
    index % 2 ? <mark class="match">{visible(piece)}</mark> : <Visible text={piece} />;
  return <>{pieces(text, highlights).map(draw)}</>;
}

/** Opens a session's conversation, at the excerpt if there is one. */
export function openResult({ id, excerpts }: FoundSession, excerpt: SearchExcerpt | undefined = excerpts[0]): void {
  adjust({ session: id });
  if (excerpt?.entryId) {
    const texts = pieces(excerpt.text, excerpt.highlights).filter((_, index) => index % 2);
    lastMatch.set({ entry: excerpt.entryId, texts });
    go({ log: excerpt.sessionId, entry: excerpt.entryId });
  } else go({ log: id });
}

export const Result = memo(({ session, isSelected }: { session: FoundSession; isSelected: boolean }) => {
  const { id, displayName, excerpts, state } = session;
  const project = visible(words.project(session.project) ?? "");
  const tabIndex = isSelected ? 0 : -1;
  const select = () => route.value.session === id || adjust({ session: id });
  const row = { "data-row": id, tabIndex, oncursorarrived: select, onFocusIn: select };
  return (
    <li class="result" aria-current={isSelected || undefined} {...row}>
      <div class="result-heading">
        <button
          type="button"
          class="result-title"
          tabIndex={-1}
          aria-keyshortcuts="Enter"
          onClick={() => openResult(session)}
        >
          <b class="clip">
            <Highlighted text={displayName} highlights={session.titleHighlights} />
          </b>
        </button>
        {state !== State.ENDED && (
          <Tag>
            <Icon name={words.shape(state)} /> {session.displayState}
          </Tag>
        )}
        <span class="result-facts note clip">
          <span class="result-project" title={project}>
            {project}
          </span>
          <span class="result-agent">{visible(session.agent)}</span>
          <span class="result-age">
            {session.activeAt && (
              <>
                <Age at={session.activeAt} /> ago
              </>
            )}
          </span>
        </span>
        <div class="actions">
          <Button bare icon="log" label="Conversation" keys="l" onPress={() => openResult(session)} />
          <DiffButton bare session={{ id, remote: false }} />
          {!session.live && <ResumeButton bare sessionId={id} />}
        </div>
      </div>
      {excerpts.map((excerpt, index) => (
        <button
          key={index}
          type="button"
          class="excerpt"
          tabIndex={tabIndex}
          onClick={() => openResult(session, excerpt)}
        >
          <span class="note clip">{visible(excerpt.displaySource)}</span>
          <span>
            <Highlighted text={excerpt.text} highlights={excerpt.highlights} />
          </span>
        </button>
      ))}
    </li>
  );
});
