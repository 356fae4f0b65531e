import { useEffect, useState } from "preact/hooks";
import { Button } from "../ui/controls";
import { Icon } from "../ui/Icon";
import { Sentence } from "../ui/Sentence";

const SEEN = "driga.setupHintSeen";

/** The collector's pointer to `driga setup`. It stays while it applies, and this browser never shows it again. */
export function SetupHint({ hint }: { hint: string }) {
  const [isSpent, setSpent] = useState(() => localStorage.getItem(SEEN) !== null);
  useEffect(() => {
    // A tab that is hidden has shown it to nobody.
    if (!hint || document.hidden) return;
    localStorage.setItem(SEEN, "");
    return () => setSpent(true);
  }, [hint !== ""]);
  const dismiss = () => {
    localStorage.setItem(SEEN, "");
    setSpent(true);
  };
  if (!hint || isSpent) return null;
  return (
    <aside class="banner hint" aria-label="Set-up">
      <Icon name="waiting" />
      <span>
        <Sentence text={hint} />
      </span>
      <Button tone="quiet" label="Dismiss" onPress={dismiss} />
    </aside>
  );
}
