import {
  type ConflictHunk,
  type ConflictLines,
  MergeOutcome,
  type Overlap,
  OverlapKind,
} from "../gen/driga/v1/overlap_pb";
import * as words from "../lib/words";
import { Clamp } from "../ui/Clamp";
import { Panel, SessionLink, Tag } from "../ui/parts";
import { Visible, visible } from "../ui/Visible";

const MOST_SHOWN = 50;

function Lines({ lines, from }: { lines: string[]; from?: number }) {
  return (
    <>
      {lines.map((text, index) => (
        <span key={index} class={from ? "conflict-line contested" : "conflict-line"} data-number={from && from + index}>
          <span>
            <Visible text={`${text}\n`} />
          </span>
        </span>
      ))}
    </>
  );
}

function Contested({
  side: { line, lines, omittedLines },
  name = "",
}: {
  side: ConflictLines;
  name: string | undefined;
}) {
  return (
    <div data-side={visible(name)}>
      <Lines lines={lines} from={line} />
      {lines.length === 0 && <Lines lines={["(no lines)"]} />}
      {omittedLines > 0 && <Lines lines={[`(${words.count(omittedLines, "more line")})`]} />}
    </div>
  );
}

function Hunk({ hunk: { before, sides, after }, names }: { hunk: ConflictHunk; names: string[] }) {
  const context = (lines: string[]) =>
    sides.map((_, index) => (
      <div key={index}>
        <Lines lines={lines} />
      </div>
    ));
  return (
    <div class="conflict-columns">
      {context(before)}
      {sides.map((side, index) => (
        <Contested key={index} side={side} name={names[index]} />
      ))}
      {context(after)}
    </div>
  );
}

function File({ overlap: { path, reason, sides, hunks, hunkCount } }: { overlap: Overlap }) {
  return (
    <div class="stack">
      <p class="overlap-file">
        <code>{visible(path)}</code> <span class="note">{visible(reason ?? "")}</span>
      </p>
      {hunks.length > 0 && (
        <div class="conflict">
          <div class="conflict-columns conflict-names">
            {sides.map(({ name }, index) => (
              <b key={index} class="clip">
                {visible(name)}
              </b>
            ))}
          </div>
          {hunks.map((hunk, index) => (
            <Hunk key={index} hunk={hunk} names={sides.map(({ name }) => name)} />
          ))}
        </div>
      )}
      {hunks.length > 0 && hunkCount > hunks.length && (
        <p class="note">and {words.count(hunkCount - hunks.length, "more conflict")}</p>
      )}
    </div>
  );
}

function Pair({ files }: { files: Overlap[] }) {
  const [first] = files;
  if (!first) return null;
  const isClean = first.merge === MergeOutcome.CLEAN;
  const sessions = new Map(files.flatMap((it) => it.sides.flatMap((side) => side.sessions)).map((it) => [it.id, it]));
  const shown = files.slice(0, MOST_SHOWN);
  return (
    <li class="stack">
      <div class="meta">
        <Tag tone={isClean ? "good" : "caution"}>{first.displayKind}</Tag>
        <b class="clip">{visible(first.displaySides)}</b>
        <span class="end">{words.count(files.length, "file")}</span>
      </div>
      {sessions.size > 0 && (
        <div class="chips">
          {[...sessions.values()].map((session) => (
            <SessionLink key={session.id} session={session} />
          ))}
        </div>
      )}
      {isClean ? (
        <Clamp>
          <ul class="paths">
            {shown.map(({ path }) => (
              <li key={path}>{visible(path)}</li>
            ))}
          </ul>
        </Clamp>
      ) : (
        shown.map((overlap) => <File key={overlap.path} overlap={overlap} />)
      )}
      {files.length > shown.length && <p class="note">and {words.count(files.length - shown.length, "more file")}</p>}
    </li>
  );
}

const pairOf = ({ kind, merge, sides, sessionIds }: Overlap) =>
  JSON.stringify([merge, sides.map((side) => side.checkout), kind === OverlapKind.SAME_CHECKOUT && sessionIds]);

export function Overlaps({ overlaps }: { overlaps: Overlap[] }) {
  if (overlaps.length === 0) return null;
  const pairs = new Map<string, Overlap[]>();
  for (const overlap of overlaps) {
    const pair = pairOf(overlap);
    if (!pairs.get(pair)?.push(overlap)) pairs.set(pair, [overlap]);
  }
  return (
    <Panel title="Overlaps">
      <ul class="list">
        {[...pairs].map(([pair, files]) => (
          <Pair key={pair} files={files} />
        ))}
      </ul>
    </Panel>
  );
}
