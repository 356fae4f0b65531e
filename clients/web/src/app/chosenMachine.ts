import { Code, type ConnectError } from "@connectrpc/connect";
import { useEffect } from "preact/hooks";
import { notice } from "../lib/act";
import { adjust } from "../lib/route";
import { visible } from "../ui/Visible";

/** Returns to all machines when the collector no longer knows the chosen one, as after `driga fleet remove`. */
export function useMachineDroppedIfGone(machine: string | undefined, refusal: ConnectError | undefined): void {
  useEffect(() => {
    if (!machine || refusal?.code !== Code.NotFound) return;
    adjust({ machine: undefined });
    notice.set({ text: `No machine named ${visible(machine)} is paired now, so all machines are shown.` });
  }, [machine, refusal]);
}
