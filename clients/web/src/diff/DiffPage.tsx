import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useWatch } from "../connection";
import { DiffScope, DiffService, type DiffView } from "../gen/driga/v1/diff_service_pb";
import { memo } from "../lib/memo";
import { adjust, go } from "../lib/route";
import * as words from "../lib/words";
import { LogButton } from "../log/LogButton";
import { Awaiting } from "../reply/Awaiting";
import { ReplyButton } from "../reply/ReplyButton";
import { Action, Button, Shortcut, Switch } from "../ui/controls";
import { Age, Empty, Loaded } from "../ui/parts";
import { Scrolls } from "../ui/Scrolls";
import { visible } from "../ui/Visible";
import { FileDiff, FileLabel, openInEditor, type Source } from "./FileDiff";

const SCOPES = [
  [undefined, "Session", DiffScope.SESSION],
  ["uncommitted", "Uncommitted", DiffScope.UNCOMMITTED],
  ["all", "All", DiffScope.ALL],
] as const;
const MOST_COMMITS = 10;
/** A file counts as the current one once its heading is this near the top. */
const NEAR_TOP_PX = 40;

const sections = () => [...document.querySelectorAll<HTMLElement>("[data-file]")];

const Changes = memo(({ view, source }: { view: DiffView; source: Source }) => {
  const earlier = view.commitCount - MOST_COMMITS;
  return (
    <>
      <p class="meta">
        <b>{view.displaySummary}</b>
        <span>
          {visible(
            words.phrases(view.displayScope, view.checkout, view.branch, view.base && `from ${view.base.slice(0, 8)}`),
          )}
        </span>
      </p>
      {view.notes.map((note) => (
        <p key={note} class="callout">
          {visible(note)}
        </p>
      ))}
      {view.commits.length > 0 && (
        <ol class="diff-commits" aria-label="Commits">
          {view.commits.slice(0, MOST_COMMITS).map(({ id, subject, at }) => (
            <li key={id}>
              <code class="note">{id.slice(0, 8)}</code>
              <span>{visible(subject ?? "")}</span>
              <span class="note">
                <Age at={at} />
              </span>
            </li>
          ))}
          {earlier > 0 && <li class="note">and {words.count(earlier, "earlier commit")}</li>}
        </ol>
      )}
      {view.files.length === 0 && (
        <Empty icon="diff" title="No changes">
          They appear here as they are made.
        </Empty>
      )}
      {view.files.map((file, index) => (
        <FileDiff
          key={file.path}
          source={source}
          file={file}
          index={index}
          isShared={view.sharedWith.length > 0}
          hasCommits={view.commitCount > 0}
        />
      ))}
    </>
  );
});

export function DiffPage({ id, scope: asked }: { id: string; scope: string | undefined }) {
  const [scopeName, , scope] = SCOPES.find(([name]) => name === asked) ?? SCOPES[0];
  const source = useMemo(() => ({ sessionId: id, scope }), [id, scope]);
  const watch = useWatch(DiffService.method.watchDiff, { query: { ...source, withSyntax: true } });
  const view = watch.response?.data;
  const [current, setCurrent] = useState(0);
  const page = useRef<HTMLDivElement>(null);
  // The scrolling element takes the focus, so that Space, the arrows and the page keys work at once.
  useLayoutEffect(() => page.current?.querySelector<HTMLElement>(".scrolls")?.focus(), [view === undefined]);

  const chosenAt = useRef<number | undefined>(undefined);
  const show = (index: number) => {
    const section = sections()[index];
    if (!section) return;
    section.scrollIntoView();
    // One of the last files may not reach the top, and is the current one all the same.
    chosenAt.current = section.parentElement?.scrollTop;
    setCurrent(index);
  };
  const follow = ({ currentTarget: scroller }: { currentTarget: HTMLElement }) => {
    if (scroller.scrollTop === chosenAt.current) return;
    const top = scroller.getBoundingClientRect().top + NEAR_TOP_PX;
    const below = sections().findIndex((section) => section.getBoundingClientRect().bottom > top);
    setCurrent(Math.max(0, below));
  };
  const file = view?.files[current];
  return (
    <div class="diff-page" ref={page}>
      <h1 class="unseen">Diff</h1>
      <header class="toolbar">
        <h2 class="clip">{visible(view?.session?.displayName ?? "Diff")}</h2>
        <Switch
          label="Changes"
          keys="s"
          options={SCOPES.map(([name, text]) => [name, text] as const)}
          value={scopeName}
          onChange={(scope) => adjust({ scope })}
        />
        <Action
          subject={file?.path ?? id}
          does={`opens ${visible(file?.path ?? "the checkout")} in your editor`}
          label="Open in editor"
          keys="e"
          disabled={!view}
          onPress={() => openInEditor(source, file)}
        />
        <div class="actions">
          <LogButton session={{ id, remote: false }} />
          <ReplyButton sessionId={id} />
        </div>
        <Button bare icon="close" label="Close the diff" keys="Escape" onPress={() => go({ diff: undefined })} />
        <Shortcut keys="]" onPress={() => show(current + 1)} />
        <Shortcut keys="[" onPress={() => show(current - 1)} />
      </header>
      <Loaded watch={watch} what="the diff">
        {(view) => (
          <>
            {view.files.length > 1 && (
              <nav class="diff-files" aria-label="Files">
                {view.files.map((file, index) => (
                  <button key={file.path} type="button" aria-current={index === current} onClick={() => show(index)}>
                    <FileLabel file={file} isMarked={view.sharedWith.length > 0 && file.edited} />
                  </button>
                ))}
              </nav>
            )}
            <Scrolls what={`diff ${id} ${scope}`} class="diff-body" tabIndex={0} onScroll={follow}>
              <Changes view={view} source={source} />
            </Scrolls>
          </>
        )}
      </Loaded>
      <Awaiting sessionId={id} />
    </div>
  );
}
