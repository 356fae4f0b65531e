import { useEffect, useState } from "preact/hooks";
import { GuardedAction } from "../approval/GuardedAction";
import { client } from "../connection";
import { jump } from "../flow/actions";
import { type Reopening, type ReopenPlan, ResumeService } from "../gen/driga/v1/resume_service_pb";
import { act, explain, notice } from "../lib/act";
import * as words from "../lib/words";
import { Action, Button } from "../ui/controls";
import { closeDialog, Dialog } from "../ui/Dialog";
import { Command, Loading } from "../ui/parts";
import { visible } from "../ui/Visible";

interface RowProps {
  session: Reopening;
  /** Unset when there is nothing to choose between. */
  isChosen: boolean | undefined;
  skips: boolean;
  hasTmux: boolean;
  showsCommand: boolean;
  onChoose: () => void;
  onSkip: () => void;
}

function Row({ session, isChosen, skips, hasTmux, showsCommand, onChoose, onSkip }: RowProps) {
  const { session: brief, problem, skippingOptions } = session;
  const command = skips ? session.skippingCommand : session.command;
  const name = (
    <span>
      <b>{visible(brief?.displayName ?? session.id)}</b>
      <span class="note">
        {visible(
          words.phrases(brief?.agent, session.cwd, hasTmux && `tmux ${session.tmuxSession}:${session.tmuxWindow}`),
        )}
      </span>
      {!showsCommand && session.options && <code class="note">{visible(session.options)}</code>}
    </span>
  );
  return (
    <li>
      {isChosen === undefined ? (
        name
      ) : (
        <label class="choice">
          <input type="checkbox" checked={isChosen} disabled={!!problem} onChange={onChoose} />
          {name}
        </label>
      )}
      {problem && <p class="caution">Cannot be reopened: {visible(problem)}.</p>}
      {skippingOptions && isChosen !== false && (
        <label class="choice skips">
          <input type="checkbox" checked={skips} onChange={onSkip} />
          <span>
            Skip permissions again
            <span class="note">
              It ran with <code>{visible(skippingOptions)}</code>
            </span>
          </span>
        </label>
      )}
      {showsCommand && command && <Command text={command} what="the command" />}
    </li>
  );
}

const toggled = (ids: string[], id: string) => (ids.includes(id) ? ids.filter((it) => it !== id) : [...ids, id]);

/** Resumes one session or, with no `sessionId`, restores those that were cut off. */
export function ReopenDialog({ sessionId }: { sessionId?: string }) {
  const [{ plan, refusal }, setPlanned] = useState<{ plan?: ReopenPlan | undefined; refusal?: string }>({});
  const [ids, setIds] = useState<string[]>([]);
  const [skippingIds, setSkippingIds] = useState<string[]>([]);
  useEffect(() => {
    const service = client(ResumeService);
    (sessionId ? service.planResume({ sessionId }) : service.planRestore({})).then(
      ({ data }) => {
        setPlanned({ plan: data });
        setIds(data?.sessions.filter((it) => it.command).map((it) => it.id) ?? []);
      },
      (error) => setPlanned({ refusal: explain(error) }),
    );
  }, []);
  const all = [...(plan?.sessions ?? []), ...(plan?.uncertain ?? [])];
  const open = all.find((it) => it.open);

  const reopen = () => {
    closeDialog();
    notice.set({ text: "Reopening…" });
    return act(async () => {
      const { data } = await client(ResumeService).reopen({ ids, skippingIds });
      const failed = !!data?.sessions.some((it) => it.problem);
      notice.set({ text: data?.displaySentence ?? "", failed, command: data?.attachCommands[0] });
    });
  };
  const dismiss = () =>
    act(async () => {
      await client(ResumeService).dismissRestore({ ids: all.map((it) => it.id) });
      return `${words.count(all.length, "session")} will not be offered again. History still has ${all.length === 1 ? "it" : "them"}.`;
    }).then(closeDialog);
  const subject = `${ids} ${skippingIds}`;
  const footer = (
    <>
      <Button label="Cancel" keys="n" onPress={closeDialog} />
      {!sessionId && all.length > 0 && (
        <Action
          subject={subject}
          does="stops offering these sessions"
          label="Stop offering"
          keys="x"
          onPress={dismiss}
        />
      )}
      {open && (
        <Action
          subject={open.id}
          does="jumps to its terminal"
          label="Jump"
          keys="Shift+J"
          onPress={() => jump({ sessionId: open.id }).then(closeDialog)}
        />
      )}
      {plan?.hasTmux && !open && all.length > 0 && (
        <GuardedAction
          subject={subject}
          does={`reopens ${words.count(ids.length, "session")} in tmux`}
          tone={skippingIds.some((id) => ids.includes(id)) ? "destroy" : "primary"}
          label="Reopen in tmux"
          keys="y"
          disabled={ids.length === 0}
          onPress={reopen}
        />
      )}
    </>
  );
  const list = (sessions: Reopening[]) =>
    sessions.length > 0 && (
      <ul class="reopenings">
        {sessions.map((session) => (
          <Row
            key={session.id}
            session={session}
            isChosen={sessionId || !plan?.hasTmux ? undefined : ids.includes(session.id)}
            skips={skippingIds.includes(session.id)}
            hasTmux={!!plan?.hasTmux}
            showsCommand={!!sessionId || !plan?.hasTmux}
            onChoose={() => setIds(toggled(ids, session.id))}
            onSkip={() => setSkippingIds(toggled(skippingIds, session.id))}
          />
        ))}
      </ul>
    );
  const lead = () => {
    if (open) return "It is open already.";
    if (all.length === 0) return "No sessions were cut off.";
    if (!plan?.hasTmux)
      return `Driga needs tmux to open a terminal. Run ${sessionId ? "this command" : "each command"} in one yourself.`;
    return `${sessionId ? "It opens in a new" : "Each opens in its old"} tmux window. No prompt is sent.`;
  };
  return (
    <Dialog title={sessionId ? "Resume this session?" : "Restore these sessions?"} footer={footer}>
      {refusal && (
        <p class="callout" role="alert">
          {visible(refusal)}
        </p>
      )}
      {!plan && !refusal && <Loading what={sessionId ? "the session" : "the sessions"} />}
      {plan && <p>{lead()}</p>}
      {plan && !open && list(plan.sessions)}
      {!!plan?.uncertain.length && (
        <p class="caution">Driga was not running when these ended, so you may have quit them yourself.</p>
      )}
      {plan && list(plan.uncertain)}
    </Dialog>
  );
}
