import { Dialog } from "../ui/Dialog";

const KEYS: Record<string, [keys: string, does: string][]> = {
  Everywhere: [
    ["0 1 2", "Flow, Projects, Machines"],
    ["3 4", "Usage, Chat"],
    ["j k", "Next row, previous row"],
    ["g G", "First row, last row"],
    ["/", "Filter"],
    ["M", "Next machine"],
    ["c", "Chat about the selection"],
    ["Esc", "Close"],
  ],
  "Needs you": [
    ["Tab", "Go to the shelf"],
    ["y", "Allow, or send the answer"],
    ["n", "Deny"],
    ["N", "Deny with a reason"],
    ["⏎", "Open in full"],
    ["x X", "Acknowledge one, all"],
    ["h", "History"],
  ],
  Sessions: [
    ["v", "Map, Timeline, Sessions"],
    ["t", "Range of time"],
    ["s S", "Sort, reverse"],
    ["J", "Jump to its terminal"],
    ["r", "Copy the resume command"],
    ["K", "Stop, kill or remove"],
  ],
  Chat: [
    ["Alt+y Alt+n", "Allow, deny the oldest card"],
    ["y n m", "The same, and mode, when not typing"],
    ["Alt+c Alt+h", "New, conversations"],
    ["Alt+s Alt+w", "Stop, close"],
    ["Alt+0", "Pages, while typing"],
  ],
};

export function Help() {
  return (
    <Dialog wide title="Keys">
      <div class="help">
        {Object.entries(KEYS).map(([group, keys]) => (
          <div key={group} class="part">
            <h3>{group}</h3>
            <dl>
              {keys.map(([names, does]) => (
                <div key={names}>
                  <dt>{does}</dt>
                  <dd>
                    {names.split(" ").map((name) => (
                      <kbd key={name}>{name}</kbd>
                    ))}
                  </dd>
                </div>
              ))}
            </dl>
          </div>
        ))}
      </div>
    </Dialog>
  );
}
