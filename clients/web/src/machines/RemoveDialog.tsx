import { useEffect, useState } from "preact/hooks";
import { GuardedAction } from "../approval/GuardedAction";
import { client } from "../connection";
import {
  type Candidate,
  type CleanupAction,
  CleanupOutcome,
  CleanupService,
  type IgnoredFiles,
} from "../gen/driga/v1/cleanup_service_pb";
import { act, explain, notice } from "../lib/act";
import * as words from "../lib/words";
import { Button } from "../ui/controls";
import { closeDialog, Dialog } from "../ui/Dialog";
import { Facts, Loading } from "../ui/parts";
import { Table } from "../ui/Table";
import { visible } from "../ui/Visible";

export function outcome({ outcome, candidate, trashed, displayFate }: CleanupAction): string {
  const leads: Partial<Record<CleanupOutcome, string>> = {
    [CleanupOutcome.REMOVED]: "Removed",
    [CleanupOutcome.REFUSED]: "Kept",
    [CleanupOutcome.STARTED]: "Began to remove",
  };
  const why = candidate?.reasons.length ? `: ${candidate.reasons.join("; ")}` : "";
  const where = trashed && displayFate ? `. ${displayFate}` : "";
  return `${leads[outcome] ?? "Could not remove"} ${candidate?.displayPath}${why}${where}`;
}

/** Shows what a dry run says would go, and removes the worktree once that is confirmed. */
export function RemoveDialog({ candidate: { id, path, displayPath, branch, sizeBytes } }: { candidate: Candidate }) {
  const [deleteIgnored, setDeleteIgnored] = useState(false);
  const [{ ignored, refusal }, setPlanned] = useState<{ ignored?: IgnoredFiles[]; refusal?: string }>({});
  const request = async (options: { dryRun: true } | { deleteIgnored: boolean }) =>
    (await client(CleanupService).removeWorktrees({ ids: [id], ...options })).data?.actions[0];
  useEffect(() => {
    request({ dryRun: true }).then(
      (action) => {
        const wouldRemove = action?.outcome === CleanupOutcome.WOULD_REMOVE;
        setPlanned(wouldRemove ? { ignored: action.candidate?.ignored } : { refusal: action && outcome(action) });
      },
      (error) => setPlanned({ refusal: explain(error) }),
    );
  }, []);

  const remove = () =>
    act(async () => {
      const action = await request({ deleteIgnored });
      if (action) notice.set({ text: outcome(action), failed: action.outcome !== CleanupOutcome.REMOVED });
    }).then(closeDialog);
  const footer = (
    <>
      <Button label="Cancel" keys="n" onPress={closeDialog} />
      <GuardedAction
        subject={`${id} ${!!ignored} ${deleteIgnored}`}
        does={`removes ${visible(path)}${deleteIgnored ? " and deletes its ignored files for good" : ""}`}
        tone="destroy"
        label={deleteIgnored ? "Remove and delete" : "Remove"}
        keys="y"
        disabled={!ignored}
        onPress={remove}
      />
    </>
  );
  return (
    <Dialog title="Remove this worktree?" footer={footer}>
      <Facts
        facts={[
          ["Path", displayPath],
          ["Branch", branch ?? "detached"],
          ["Size", words.bytes(sizeBytes)],
        ]}
      />
      <p>It is checked again first, and removed only if no work would be lost. Its branch is kept.</p>
      {refusal && (
        <p class="callout" role="alert">
          {visible(refusal)}
        </p>
      )}
      {!ignored && !refusal && <Loading what="its ignored files" />}
      {!!ignored?.length && (
        <>
          <p>
            Git ignores these files, and so cannot bring them back.{" "}
            <b>{deleteIgnored ? "They will be deleted for good." : "They go to the trash."}</b>
            {!deleteIgnored && " The space comes back when that is emptied."}
          </p>
          <Table
            class="compact"
            noun="place"
            rows={ignored}
            keyOf={(it) => it.path}
            columns={[
              ["Ignored", "wraps", (it) => visible(it.path)],
              ["Files", "number", (it) => words.exact(it.files)],
              ["Size", "number", (it) => words.bytes(it.sizeBytes)],
            ]}
          />
          <label class="choice">
            <input type="checkbox" checked={deleteIgnored} onChange={() => setDeleteIgnored(!deleteIgnored)} />
            <span>
              Delete them for good
              <span class="note">Frees their space at once. It cannot be undone.</span>
            </span>
          </label>
        </>
      )}
    </Dialog>
  );
}
