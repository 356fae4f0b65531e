import { Code, ConnectError } from "@connectrpc/connect";
import { useEffect, useState } from "preact/hooks";
import { GuardedAction } from "../approval/GuardedAction";
import { client } from "../connection";
import { type Killed, type KillPlan, MachineService } from "../gen/driga/v1/machine_service_pb";
import { explain, notice } from "../lib/act";
import { Button } from "../ui/controls";
import { closeDialog, Dialog } from "../ui/Dialog";
import { Loading } from "../ui/parts";
import { visible } from "../ui/Visible";
import { ProcessTable } from "./ProcessTable";

export function PlannedKill({ plan }: { plan: KillPlan }) {
  return (
    <>
      {plan.targets.map(({ id, label, processes, displayInterruption, displaySpared }) => (
        <div key={id} class="stack">
          <b>{visible(label)}</b>
          {displayInterruption && <p>{visible(displayInterruption)}</p>}
          {processes.length > 0 && (
            <>
              <p>
                {processes.length === 1 ? "This process is" : "These processes are"} asked to exit (SIGTERM)
                {plan.force && ", and killed if still running (SIGKILL)"}:
              </p>
              <ProcessTable processes={processes} />
            </>
          )}
          {displaySpared.map((sentence) => (
            <p key={sentence}>{visible(sentence)}</p>
          ))}
        </div>
      ))}
    </>
  );
}

function outcome({ displayDone, displayLeftAlone, displaySurvivors, displaySpared }: Killed): string {
  const sentences = [...displayDone, displayLeftAlone, displaySurvivors, ...displaySpared];
  return sentences.filter(Boolean).join(" ") || "Nothing was left to end.";
}

interface Props {
  title: string;
  verb: string;
  target: { sessionId: string } | { orphanIds: string[] };
}

/** Shows the collector's plan, and sends back exactly that plan once it is confirmed. If it is out of date, asks again. */
export function KillDialog({ title, verb, target }: Props) {
  const [force, setForce] = useState(false);
  const [planned, setPlanned] = useState<{ plan?: KillPlan | undefined; refusal?: string }>({});
  const [outdated, setOutdated] = useState<ConnectError>();
  useEffect(() => {
    const asking = new AbortController();
    setPlanned({});
    client(MachineService)
      .planKill({ ...target, force, forceIfNeeded: true }, { signal: asking.signal })
      .then(
        ({ data }) => setPlanned({ plan: data }),
        (error) => asking.signal.aborted || setPlanned({ refusal: explain(error) }),
      );
    return () => asking.abort();
  }, [force, outdated]);

  const { plan, refusal } = planned;
  const kill = (confirmed: KillPlan) =>
    client(MachineService)
      .kill({ confirmed })
      .then(
        ({ data }) => {
          if (data) notice.set({ text: outcome(data), failed: data.survivors.length > 0 });
          closeDialog();
        },
        (error) => {
          if (error instanceof ConnectError && error.code === Code.FailedPrecondition) return setOutdated(error);
          notice.set({ text: explain(error), failed: true });
          closeDialog();
        },
      );
  const footer = (
    <>
      <Button label="Cancel" keys="n" onPress={closeDialog} />
      <GuardedAction
        subject={`${plan?.force} ${plan?.warning}`}
        does={`${verb.toLowerCase()}s ${visible(plan?.targets.map(({ label }) => label).join(", ") ?? "")}`}
        tone="destroy"
        label={plan?.warning ? `${verb} anyway` : verb}
        keys="y"
        disabled={!plan}
        onPress={() => plan && kill(plan)}
      />
    </>
  );
  return (
    <Dialog title={title} footer={footer}>
      {outdated && (
        <p class="callout" role="alert">
          {visible(explain(outdated))}.
        </p>
      )}
      {plan?.warning && <p class="callout caution">{visible(plan.warning)}</p>}
      {plan && <PlannedKill plan={plan} />}
      {refusal && (
        <p class="callout" role="alert">
          {visible(refusal)}
        </p>
      )}
      {!plan && !refusal && <Loading what="its processes" />}
      {!refusal && !plan?.warning && (
        <label class="choice">
          <input type="checkbox" checked={force} onChange={() => setForce(!force)} />
          <span>
            Force
            <span class="note">Kill any process that does not exit when asked.</span>
          </span>
        </label>
      )}
    </Dialog>
  );
}
