import { useEffect, useMemo, useState } from "preact/hooks";
import { Icon } from "../ui/Icon";
import { Age } from "../ui/parts";

/** A phone that wakes is back within this, and the banner would only shift the page under a finger. */
const SHOWN_AFTER_MS = 1500;

/** Only the same address reconnects this tab, so plain `driga web`, which picks a new port, is never the advice. */
function Advice({ restartCommand }: { restartCommand: string | undefined }) {
  if (restartCommand) {
    return (
      <>
        If the command that served this page has ended, run <code>{restartCommand}</code> and open its link.
      </>
    );
  }
  return (
    <>
      {location.protocol === "https:" && "Check that your computer is awake and reachable. "}
      If the collector has stopped, run <code>driga service start</code> or <code>driga collect</code>.
    </>
  );
}

export function Disconnected({ restartCommand }: { restartCommand: string | undefined }) {
  const since = useMemo(Date.now, []);
  const [isShown, setShown] = useState(false);
  useEffect(() => {
    const timer = setTimeout(() => setShown(true), SHOWN_AFTER_MS);
    return () => clearTimeout(timer);
  }, []);
  if (!isShown) return null;
  return (
    <p class="banner" role="alert">
      <Icon name="warning" />
      <span>
        <b>Disconnected from the collector</b>{" "}
        <span aria-hidden="true">
          for <Age at={since} />
        </span>
        . What you see is stale, and cannot be acted on. <Advice restartCommand={restartCommand} /> This page then
        reconnects by itself.
      </span>
    </p>
  );
}
