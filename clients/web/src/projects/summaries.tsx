// Summaries for the pages that show projects without listing them.

import { useEffect } from "preact/hooks";
import { useWatch } from "../connection";
import { ProjectService, type Repository } from "../gen/driga/v1/project_service_pb";
import { memo } from "../lib/memo";
import { Store, useStore } from "../lib/store";
import { Age } from "../ui/parts";
import { visible } from "../ui/Visible";

const summarized = new Store<Repository[]>([]);

/** Draws nothing. One watch serves every `Summary` on the page. */
export const FollowSummaries = memo(({ machine }: { machine: string | undefined }) => {
  const { response } = useWatch(ProjectService.method.watchProjects, { query: { machine } });
  useEffect(() => summarized.set(response?.data?.projects.filter(({ summary }) => summary) ?? []), [response]);
  return null;
});

export function Summary({ machine, path }: { machine: string; path: string | undefined }) {
  const summary = useStore(summarized).find((it) => it.machine === machine && it.path === path)?.summary;
  if (!summary) return null;
  return (
    <span class="note summary" title={visible(summary.text)}>
      Summary, <Age at={summary.writtenAt} /> ago: {visible(summary.text)}
    </span>
  );
}
