import type { MachineProcess } from "../gen/driga/v1/machine_service_pb";
import * as words from "../lib/words";
import { Tag } from "../ui/parts";
import { visible } from "../ui/Visible";

export function ProcessTable({ processes }: { processes: MachineProcess[] }) {
  return (
    <table class="table compact">
      <thead>
        <tr>
          <th>Process</th>
          <th class="number">PID</th>
          <th class="number">CPU</th>
          <th class="number">Memory</th>
        </tr>
      </thead>
      <tbody>
        {processes.map((it) => (
          <tr key={it.pid}>
            <td class="wraps" style={{ textIndent: `${Math.min(it.depth, 6) * 12}px` }}>
              {it.depth > 0 && <span class="note">└ </span>}
              {visible(it.name)} {it.mcpServer && <Tag>MCP</Tag>}{" "}
              {it.ports.length > 0 && <Tag>:{it.ports.join(" :")}</Tag>}
              {it.arguments && <div class="note">{visible(it.arguments)}</div>}
            </td>
            <td class="number">{it.pid}</td>
            <td class="number">{words.percent(it.cpuPercent)}</td>
            <td class="number">{words.bytes(it.memoryBytes)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
