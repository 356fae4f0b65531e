import { useEffect } from "preact/hooks";
import { notice } from "../lib/act";
import { useStore } from "../lib/store";
import { Button } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Command } from "../ui/parts";
import { visible } from "../ui/Visible";

const SHOWN_MS = 5000;

/** A failure, or a command to copy, stays until it is dismissed. */
export function Toast() {
  const shown = useStore(notice);
  useEffect(() => {
    if (!shown || shown.failed || shown.command) return undefined;
    const timer = setTimeout(() => notice.set(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [shown]);
  return (
    <div class="toasts" aria-live="polite">
      {shown && (
        <div class="toast" role={shown.failed ? "alert" : undefined}>
          {shown.failed && <Icon name="warning" />}
          <div>
            {visible(shown.text)}
            {shown.command && <Command text={shown.command} />}
          </div>
          <Button bare icon="close" label="Dismiss" onPress={() => notice.set(undefined)} />
        </div>
      )}
    </div>
  );
}
