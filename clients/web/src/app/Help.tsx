import { HAS_CHORDS } from "../lib/typing";
import { Dialog } from "../ui/Dialog";

const KEYS: Record<string, [keys: string, does: string][]> = {
  Everywhere: [
    ["0 1 2", "Flow, Projects, Machines"],
    ["3 4 5", "Usage, Chat, History"],
    ["H", "Search past sessions"],
    ["j k", "Next row, previous row"],
    ["g G", "First row, last row"],
    ["/", "Filter"],
    ["M", "Next machine"],
    ["c", "Chat about the selection"],
    ["!", "What Driga cannot see"],
    ["Esc", "Cancel, close, or clear the filter"],
  ],
  "Needs you": [
    ["Tab", "Go to the first item"],
    ["y ⏎", "Allow, or send the answer"],
    ["A", "Allow all identical prompts; asks first"],
    ["n ⏎", "Deny"],
    ["N ⏎", "Deny with a reason"],
    ["⏎", "Open in full"],
    ["x ⏎", "Acknowledge"],
    ["X ⏎", "Acknowledge all that is unread"],
    ["z ⏎", "Snooze for an hour, or bring back"],
    ["u", "Undo an acknowledgment, snooze or mute"],
    ["h", "Snoozed, muted and past items"],
  ],
  Sessions: [
    ["v V", "Next view, previous view"],
    ["Space", "Fold or unfold a large family"],
    ["w", "Next time range"],
    ["[ ]", "Read a timeline's earlier, later times"],
    ["s S", "Sort by the next column, reverse"],
    ["a", "Reply to it"],
    ["l", "Read its conversation"],
    ["J ⏎", "Jump to its terminal"],
    ["d", "Show its diff"],
    ["m ⏎", "Mute or unmute it, or a project"],
    ["r", "Copy its resume command"],
    ["o", "Resume it in tmux"],
    ["O", "Restore sessions after a crash"],
    ["K ⏎", "Stop it, or an orphan"],
    ["D ⏎", "Remove a worktree"],
  ],
  History: [
    ["⏎", "Read the conversation at the match"],
    ["t", "Search tool calls too"],
    ["e", "Use a regular expression"],
    ["p v w", "Next project, agent, period"],
    ["f", "Filter by a changed file"],
  ],
  Diff: [
    ["] [", "Next file, previous file"],
    ["s", "Switch which changes are shown"],
    ["e ⏎", "Open the file in your editor"],
  ],
  Chat: [
    ["Alt+y Alt+n ⏎", "Allow, deny the oldest card"],
    ["Alt+s ⏎", "Stop"],
    ["Alt+0", "Change page while typing"],
    ["Shift+Tab", "Leave the text box, and then:"],
    ["y n s ⏎", "Allow, deny, stop"],
    ["m ⏎", "Next trust mode"],
    ["t", "Unfold Tools used"],
    ["[ ]", "Select a session that a reply names"],
    ["N T", "New conversation, with a title"],
    ["F2", "Rename this conversation"],
    ["h", "Conversations"],
    ["X ⏎", "Close this conversation"],
  ],
};

export function Help() {
  return (
    <Dialog wide title="Keys">
      <p class="note">
        A key marked ⏎ does nothing until you press Enter, so a slip cannot decide anything. If you start typing outside
        a text box, all keys are ignored until you press Esc.
      </p>
      <div class="help">
        {Object.entries(KEYS).map(([group, keys]) => (
          <div key={group} class="part">
            <h3>{group}</h3>
            <dl>
              {keys
                .filter(([names]) => HAS_CHORDS || !names.startsWith("Alt+"))
                .map(([names, does]) => (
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
