import type { Quota } from "../gen/driga/v1/usage_pb";
import { withLocalTimes } from "../lib/clock";
import * as words from "../lib/words";
import { Meter } from "../ui/parts";
import { visible } from "../ui/Visible";

function Window({ quota }: { quota: Quota }) {
  const { displayWindow, displayUsed, displayReset, displayPace, displayFirst, displayCaution } = quota;
  const outlook = withLocalTimes(words.phrases(displayReset, displayPace));
  return (
    <span class={`quota-window ${displayFirst ? "tightest" : ""} ${displayCaution ? "at-risk" : ""}`} title={outlook}>
      {displayWindow}
      <Meter percent={quota.usedPercent} caution={displayCaution} />
      <b>{displayUsed}</b>
      <span class="quota-outlook">{outlook}</span>
    </span>
  );
}

/** The header's second row. It takes no room from users who have no subscription. */
export function QuotaBar({ quotas, live }: { quotas: Quota[]; live: boolean }) {
  const open = quotas.filter(({ expired }) => !expired);
  const accounts = [...new Set(open.map(({ displayAccount }) => displayAccount))];
  if (accounts.length === 0) return null;
  return (
    <section class={`quota-bar ${live ? "" : "stale"}`} aria-label="Quota">
      {accounts.map((account) => (
        <p key={account}>
          <b>{visible(account)}</b>
          {open
            .filter(({ displayAccount }) => displayAccount === account)
            .map((quota, index) => (
              <Window key={index} quota={quota} />
            ))}
        </p>
      ))}
    </section>
  );
}
