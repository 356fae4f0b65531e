import { Command, Empty } from "../ui/parts";
import { useBadge } from "./badge";

/** All that is shown without a login. */
export function Gate({ expired }: { expired: boolean }) {
  useBadge("flow", 0, "Logged out");
  return (
    <main class="gate">
      <h1 class="unseen">Driga</h1>
      <Empty icon="lock" title={expired ? "You are logged out" : "Log in to Driga"}>
        {expired
          ? "A link works once, and a login lasts until it expires or is ended. "
          : "This page can approve commands, so it opens only from a link. "}
        For a new link, run this in a terminal on the machine that Driga watches:
        <Command text="driga web" />
      </Empty>
    </main>
  );
}
