import { useWatch } from "../connection";
import { MachineService, type Orphan } from "../gen/driga/v1/machine_service_pb";
import * as words from "../lib/words";
import { Action } from "../ui/controls";
import { dialog } from "../ui/Dialog";
import { Age, Loaded, Origin, Panel, Tag } from "../ui/parts";
import { visible } from "../ui/Visible";
import { KillDialog } from "./KillDialog";

function OrphanRow({
  orphan: { id, pid, name, displayCwd, tree, session, startedAt, evidence, refusal },
}: {
  orphan: Orphan;
}) {
  const kill = () =>
    dialog.set(<KillDialog title={`Kill ${visible(name)}?`} verb="Kill" target={{ orphanIds: [id] }} />);
  const more = (tree?.processes.length ?? 1) - 1;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the row is where the keyboard's cursor rests
    <li class="with-action" data-row={id} tabIndex={0}>
      <div class="stack">
        <div class="meta">
          <b class="clip">{visible(name)}</b>
          {!!tree?.ports.length && <Tag>:{tree.ports.join(" :")}</Tag>}
          <Origin machine={session?.remote ? session.machine : undefined} staleSince={session?.staleSince} />
          <span class="clip">
            {words.phrases(`pid ${pid}`, more > 0 && `${more} more`, words.bytes(tree?.memoryBytes))} ·{" "}
            <Age at={startedAt} />
          </span>
        </div>
        {displayCwd && <p class="path">{visible(displayCwd)}</p>}
        <p class="note">{visible(`Left by ${session?.displayName}: ${evidence}`)}</p>
        {refusal && <p class="caution">Protected: {visible(refusal)}</p>}
      </div>
      {!refusal && (
        <Action
          subject={id}
          does={`asks whether to kill ${visible(name)}`}
          tone="danger"
          label="Kill"
          keys="Shift+K"
          onPress={kill}
        />
      )}
    </li>
  );
}

export function Orphans({ machine }: { machine: string | undefined }) {
  const watch = useWatch(MachineService.method.watchOrphans, { query: { machine } });
  return (
    <Panel title="Orphans" aside={<span class="note">left running by sessions that are gone</span>}>
      <Loaded watch={watch} what="processes">
        {({ orphans }) => (
          <ul class="list">
            {orphans.length === 0 && <li class="note">No orphans.</li>}
            {orphans.map((orphan) => (
              <OrphanRow key={orphan.id} orphan={orphan} />
            ))}
          </ul>
        )}
      </Loaded>
    </Panel>
  );
}
