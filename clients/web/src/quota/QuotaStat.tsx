import type { Quota } from "../gen/driga/v1/usage_pb";
import { millis, useNow, withLocalTimes } from "../lib/clock";
import * as words from "../lib/words";
import { Meter, Stat } from "../ui/parts";

/** One window in full, with the age of its reading. */
export function QuotaStat({ quota }: { quota: Quota }) {
  const { displayAccount, displayWindow, displayUsed, displayReset, displayPace, readAt, expired } = quota;
  const caution = quota.displayCaution && !expired;
  const note = useNow((now) =>
    words.phrases(
      withLocalTimes(words.phrases(displayReset, displayPace)),
      readAt && `read ${words.duration(now - millis(readAt))} ago`,
    ),
  );
  return (
    <Stat
      label={[displayAccount, displayWindow, "quota"].filter(Boolean).join(" ")}
      value={expired ? words.MISSING : `${displayUsed} used`}
      note={note}
      caution={caution}
    >
      <Meter percent={expired ? 0 : quota.usedPercent} caution={caution} />
    </Stat>
  );
}
