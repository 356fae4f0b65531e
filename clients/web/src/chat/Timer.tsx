import type { Timestamp } from "@bufbuild/protobuf/wkt";
import { millis, useNow } from "../lib/clock";
import { countdown } from "../lib/words";

/** The time that is left, to the second. */
export function Timer({ until }: { until: Timestamp }) {
  return <span class="timer">{useNow((now) => countdown(millis(until) - now))}</span>;
}
