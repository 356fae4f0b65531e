import { useWatch } from "../connection";
import { type Candidate, CleanupService, type CleanupView } from "../gen/driga/v1/cleanup_service_pb";
import * as words from "../lib/words";
import { Action } from "../ui/controls";
import { dialog } from "../ui/Dialog";
import { Age, Loaded, Origin, Panel, Tag } from "../ui/parts";
import { visible } from "../ui/Visible";
import { outcome, RemoveDialog } from "./RemoveDialog";

function CandidateRow({ candidate }: { candidate: Candidate }) {
  const { id, path, displayPath, branch, ready, reasons, sizeBytes, activeAt, machine, remote, staleSince } = candidate;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the row is where the keyboard's cursor rests
    <li class="with-action" data-row={id} tabIndex={0}>
      <div class="stack">
        <div class="meta">
          <b class="clip">{visible(path.slice(path.lastIndexOf("/") + 1))}</b>
          {/* A peer's worktree is never `ready` here, and its reasons say whether it is there. */}
          {!remote && <Tag tone={ready ? "good" : undefined}>{ready ? "ready" : "not ready"}</Tag>}
          <Origin machine={remote ? machine : undefined} staleSince={staleSince} />
          <span class="clip">
            {" "}
            {sizeBytes !== undefined && `${words.bytes(sizeBytes)} · `}idle <Age at={activeAt} />
          </span>
        </div>
        <p class="path">{visible(words.phrases(displayPath, branch ? `on ${branch}` : "detached"))}</p>
        {reasons.length > 0 && (
          <ul class="reasons note" aria-label="Reasons">
            {reasons.map((reason) => (
              <li key={reason}>{visible(words.capital(reason))}</li>
            ))}
          </ul>
        )}
      </div>
      {ready && (
        <Action
          subject={id}
          does={`asks whether to remove ${visible(path)}`}
          tone="danger"
          label="Remove"
          keys="Shift+D"
          onPress={() => dialog.set(<RemoveDialog candidate={candidate} />)}
        />
      )}
    </li>
  );
}

function Candidates({ view: { candidates, histories, actions } }: { view: CleanupView }) {
  return (
    <ul class="list">
      {candidates.length === 0 && <li class="note">No worktree has been left behind.</li>}
      {candidates.map((candidate) => (
        <CandidateRow key={candidate.id} candidate={candidate} />
      ))}
      {histories.length > 0 && (
        <li class="note">
          Agents' histories, which Driga never removes:
          <p class="history-sizes">
            {histories.map(({ agent, path, sizeBytes }) => (
              <span key={`${agent} ${path}`}>
                {agent} {words.bytes(sizeBytes)}
              </span>
            ))}
          </p>
        </li>
      )}
      {actions.length > 0 && (
        <li>
          <details>
            <summary>Recent removals</summary>
            {actions.map((action, index) => (
              <p key={index} class="note">
                <Age at={action.at} /> ago: {visible(outcome(action))}
              </p>
            ))}
          </details>
        </li>
      )}
    </ul>
  );
}

export function Cleanup({ machine }: { machine: string | undefined }) {
  const watch = useWatch(CleanupService.method.watchCleanup, { query: { machine } });
  const ready = watch.response?.data?.readyBytes;
  return (
    <Panel
      title="Cleanup"
      aside={
        <span class="note">{ready ? `${words.bytes(ready)} can be freed` : "worktrees that were left behind"}</span>
      }
    >
      <Loaded watch={watch} what="worktrees">
        {(view) => <Candidates view={view} />}
      </Loaded>
    </Panel>
  );
}
