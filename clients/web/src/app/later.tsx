import type { ComponentType } from "preact";
import { lazy } from "../lib/lazy";
import { Empty, Loading } from "../ui/parts";

const SOON_MS = 1000;

const load = () => import("./secondary");
// Fetched before it is wanted, while the collector is still there.
setTimeout(() => load().catch(() => undefined), SOON_MS);

/** One of the components in secondary.ts. */
export function later<Props extends object>(
  what: string,
  pick: (all: Awaited<ReturnType<typeof load>>) => ComponentType<Props>,
) {
  return lazy(
    () => load().then(pick),
    (_, failed) =>
      failed ? (
        <Empty icon="warning" title={`Could not show ${what}`}>
          The collector could not be reached. Once it is back, reload the page.
        </Empty>
      ) : (
        <Loading what={what} />
      ),
  );
}
