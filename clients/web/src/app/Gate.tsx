import { useEffect, useState } from "preact/hooks";
import { logIn } from "../connection";
import { rememberItem } from "../item/afterLogin";
import { explain } from "../lib/act";
import { Command, Empty } from "../ui/parts";
import { useBadge } from "./badge";

const isBehindProxy = location.protocol === "https:";

/** An installed page and another app's browser have storage of their own, and a scanned link does not open in them. */
function CodeForm() {
  const [code, setCode] = useState("");
  const [isSending, setSending] = useState(false);
  const [failure, setFailure] = useState<string>();
  const submit = async (event: Event) => {
    event.preventDefault();
    setSending(true);
    setFailure(await logIn(code).then(() => undefined, explain));
    setSending(false);
  };
  return (
    <>
      <p>Then scan the QR code, or type the code here:</p>
      <form onSubmit={submit}>
        <input
          type="text"
          aria-label="Code or link"
          placeholder="xxxx-xxxx-xxxx-xxxx"
          autocomplete="off"
          autocapitalize="none"
          autocorrect="off"
          spellcheck={false}
          value={code}
          onInput={({ currentTarget }) => setCode(currentTarget.value)}
        />
        <button type="submit" class="button primary" disabled={isSending || !code.trim()}>
          Log in
        </button>
      </form>
      {failure && (
        <p class="caution" role="alert">
          {failure}
        </p>
      )}
    </>
  );
}

const REASONS = {
  loggedOut: ["Log in to Driga", "This page can approve commands, so it opens only from a link."],
  expired: ["You are logged out", "A login lasts until it expires or is ended."],
  linkRefused: ["This link does not work", "A link works once, and only for a short time."],
} as const;

/** All that is shown without a login. */
export function Gate({ state }: { state: keyof typeof REASONS }) {
  const [title, reason] = REASONS[state];
  useBadge("flow", 0, "Logged out");
  useEffect(rememberItem, []);
  return (
    <main class="gate">
      <h1 class="unseen">Driga</h1>
      <Empty icon="lock" title={title}>
        {reason} For a new link, run this in a terminal on the machine that Driga watches:
        <Command text={isBehindProxy ? "driga web --qr" : "driga web"} />
        {isBehindProxy && <CodeForm />}
      </Empty>
    </main>
  );
}
