import type { MachineProcess } from "../gen/driga/v1/machine_service_pb";
import * as words from "../lib/words";
import { Tag } from "../ui/parts";
import { Table } from "../ui/Table";
import { visible } from "../ui/Visible";

const name = (it: MachineProcess) => (
  <div style={{ textIndent: `${Math.min(it.depth, 6) * 12}px` }}>
    {it.depth > 0 && <span class="note">└ </span>}
    {visible(it.name)} {it.mcpServer && <Tag>MCP</Tag>} {it.ports.length > 0 && <Tag>:{it.ports.join(" :")}</Tag>}
    {it.arguments && <div class="note">{visible(it.arguments)}</div>}
  </div>
);

export function ProcessTable({ processes }: { processes: MachineProcess[] }) {
  return (
    <Table
      class="compact"
      rows={processes}
      keyOf={(it) => it.pid}
      columns={[
        ["Process", "wraps", name],
        ["PID", "number", (it) => it.pid],
        ["CPU", "number", (it) => words.percent(it.cpuPercent)],
        ["Memory", "number", (it) => words.bytes(it.memoryBytes)],
      ]}
    />
  );
}
