//! The key map. Dispatch, the hints and the help all read this one table.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tab {
    Flow,
    Projects,
    Machines,
    Usage,
    History,
}

/// Where a key applies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// Also while text is being typed.
    Always,
    Anywhere,
    Shelf,
    Flow,
    Machines,
    Usage,
    History,
    /// A text box of the History tab.
    Searching,
    Diff,
    Log,
    /// A conversation or a diff whose session waits on a prompt.
    Asked,
    Typing,
    Chat,
    Question,
    Confirmation,
    Reply,
    /// Moving and closing, which every dialog has.
    Dialog,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Show(Tab),
    NextPane,
    PreviousPane,
    Down,
    Up,
    PageDown,
    PageUp,
    First,
    Last,
    Open,
    Back,
    Filter,
    Search,
    Regex,
    Project,
    Agent,
    ChangedFile,
    Jump,
    Log,
    CopyResume,
    Resume,
    Restore,
    Reply,
    Diff,
    OpenTool,
    OpenPrompt,
    Stop,
    Chat,
    Machine,
    Gaps,
    GoPrivate,
    Help,
    Repaint,
    Suspend,
    Quit,
    Allow,
    AllowIdentical,
    Deny,
    DenyWithReason,
    Acknowledge,
    AcknowledgeAll,
    Snooze,
    Mute,
    Undo,
    /// The answer at this place.
    Pick(usize),
    ShowPast,
    NextView,
    PreviousView,
    Toggle,
    Window,
    Sort,
    Reverse,
    Remove,
    Send,
    NewLine,
    Trust,
    NewConversation,
    Title,
    Rename,
    StopConversation,
    CloseConversation,
    Tools,
    NextReference,
    PreviousReference,
    LeaveChat,
}

impl Action {
    /// Whether its key only arms, and Enter has to follow.
    pub fn needs_enter(self) -> bool {
        use Action::*;
        matches!(
            self,
            Allow
                | Deny
                | DenyWithReason
                | Acknowledge
                | AcknowledgeAll
                | Snooze
                | Mute
                | Jump
                | OpenTool
                | StopConversation
        )
    }
}

pub struct Binding {
    pub keys: &'static [&'static str],
    pub action: Action,
    pub help: &'static str,
}

const fn bind(keys: &'static [&'static str], action: Action, help: &'static str) -> Binding {
    Binding { keys, action, help }
}

/// Each place, its heading in the help, and its keys. A dialog shows its own keys, so it has no heading.
pub const MAP: &[(Place, &str, &[Binding])] = &[
    (
        Place::Shelf,
        "Needs you (press Tab to go there)",
        &[
            bind(&["y"], Action::Allow, "allow the prompt, once"),
            bind(&["A"], Action::AllowIdentical, "allow all identical ones; asks first"),
            bind(&["n"], Action::Deny, "deny it"),
            bind(&["N"], Action::DenyWithReason, "deny it with a reason"),
            bind(&["x"], Action::Acknowledge, "acknowledge the item"),
            bind(&["X"], Action::AcknowledgeAll, "acknowledge every unread item"),
            bind(&["z"], Action::Snooze, "snooze for an hour, or bring back"),
        ],
    ),
    (
        Place::Flow,
        "Flow",
        &[
            bind(&["v", "→"], Action::NextView, "next view: Map, Timeline, Sessions"),
            bind(&["V", "←"], Action::PreviousView, "previous view"),
            bind(&["space"], Action::Toggle, "show or hide a session's workers"),
            bind(&["w"], Action::Window, "Timeline: 15, 60 or 240 minutes"),
            bind(&["s"], Action::Sort, "Sessions: sort by the next column"),
            bind(&["S"], Action::Reverse, "Sessions: reverse the order"),
            bind(&["h"], Action::ShowPast, "snoozed, muted and past items"),
            bind(&["u"], Action::Undo, "undo the last x, X, z or m"),
        ],
    ),
    (
        Place::Anywhere,
        "Anywhere",
        &[
            bind(&["0", "alt+0"], Action::Show(Tab::Flow), "Flow"),
            bind(&["1", "alt+1"], Action::Show(Tab::Projects), "Projects"),
            bind(&["2", "alt+2"], Action::Show(Tab::Machines), "Machines"),
            bind(&["3", "alt+3"], Action::Show(Tab::Usage), "Usage"),
            bind(&["4", "alt+4"], Action::Show(Tab::History), "History"),
            bind(&["H"], Action::Search, "search past sessions"),
            bind(&["tab"], Action::NextPane, "next pane, Needs you first"),
            bind(&["shift+tab"], Action::PreviousPane, "previous pane"),
            bind(&["j", "↓"], Action::Down, "down"),
            bind(&["k", "↑"], Action::Up, "up"),
            bind(&["pgdn", "ctrl+d"], Action::PageDown, "a page down"),
            bind(&["pgup", "ctrl+u"], Action::PageUp, "a page up"),
            bind(&["g", "home"], Action::First, "the top"),
            bind(&["G", "end"], Action::Last, "the bottom"),
            bind(&["enter"], Action::Open, "open in full, or answer a question"),
            bind(&["esc"], Action::Back, "cancel, close, or clear the filter"),
            bind(&["/"], Action::Filter, "filter"),
            bind(&["a"], Action::Reply, "reply to the session"),
            bind(&["l"], Action::Log, "read its conversation"),
            bind(&["J"], Action::Jump, "jump to the session's terminal"),
            bind(&["d"], Action::Diff, "show what it changed"),
            bind(&["r"], Action::CopyResume, "copy its resume command"),
            bind(&["o"], Action::Resume, "resume it in tmux; asks first"),
            bind(&["O"], Action::Restore, "restore sessions lost in a crash"),
            bind(&["K"], Action::Stop, "stop it, or an orphan; asks first"),
            bind(&["m"], Action::Mute, "mute or unmute it, or a project"),
            bind(&["c"], Action::Chat, "Chat about the selection"),
            bind(&["M"], Action::Machine, "choose a machine"),
            bind(&["!"], Action::Gaps, "what Driga cannot see, and why"),
            bind(&["R"], Action::GoPrivate, "continue without a lost collector"),
            bind(&["?"], Action::Help, "this help"),
            bind(&["q"], Action::Quit, "quit"),
        ],
    ),
    (
        Place::Log,
        "A conversation",
        &[
            bind(&["enter"], Action::Open, "unfold a call, or open a worker"),
            bind(&["["], Action::PreviousReference, "your previous message"),
            bind(&["]"], Action::NextReference, "your next message"),
            bind(&["space"], Action::PageDown, "a page down"),
        ],
    ),
    (
        Place::Asked,
        "",
        &[
            bind(&["tab"], Action::OpenPrompt, ""),
            bind(&["y"], Action::Allow, ""),
            bind(&["A"], Action::AllowIdentical, ""),
            bind(&["n"], Action::Deny, ""),
            bind(&["N"], Action::DenyWithReason, ""),
        ],
    ),
    (Place::Machines, "Machines", &[bind(&["D"], Action::Remove, "remove a worktree; asks first")]),
    (
        Place::Usage,
        "Usage",
        &[
            bind(&["v", "→"], Action::NextView, "next grouping: project, model, day…"),
            bind(&["V", "←"], Action::PreviousView, "previous grouping"),
            bind(&["w"], Action::Window, "next period"),
        ],
    ),
    (
        Place::History,
        "History (hold alt while typing)",
        &[
            bind(&["t"], Action::Tools, "search tool calls too"),
            bind(&["e"], Action::Regex, "search by regular expression"),
            bind(&["p"], Action::Project, "only one project"),
            bind(&["v"], Action::Agent, "only one agent"),
            bind(&["w"], Action::Window, "next period"),
            bind(&["f"], Action::ChangedFile, "only sessions that changed a file"),
            bind(&["→", "]"], Action::NextReference, "next excerpt"),
            bind(&["←", "["], Action::PreviousReference, "previous excerpt"),
        ],
    ),
    (
        Place::Searching,
        "",
        &[
            bind(&["enter"], Action::Open, ""),
            bind(&["esc", "tab"], Action::Back, ""),
            bind(&["↓"], Action::Down, ""),
            bind(&["↑"], Action::Up, ""),
            bind(&["pgdn"], Action::PageDown, ""),
            bind(&["pgup"], Action::PageUp, ""),
            bind(&["alt+t"], Action::Tools, ""),
            bind(&["alt+e"], Action::Regex, ""),
            bind(&["alt+p"], Action::Project, ""),
            bind(&["alt+v"], Action::Agent, ""),
            bind(&["alt+w"], Action::Window, ""),
            bind(&["alt+f"], Action::ChangedFile, ""),
        ],
    ),
    (
        Place::Reply,
        "",
        &[
            bind(&["ctrl+s"], Action::Send, ""),
            bind(&["ctrl+x"], Action::Undo, ""),
            bind(&["ctrl+g"], Action::Jump, ""),
            bind(&["enter", "alt+enter", "shift+enter", "ctrl+j"], Action::NewLine, ""),
            bind(&["esc"], Action::Back, ""),
        ],
    ),
    (
        Place::Diff,
        "Diff",
        &[
            bind(&["tab", "]", "→"], Action::NextPane, "next file"),
            bind(&["shift+tab", "[", "←"], Action::PreviousPane, "previous file"),
            bind(&["space"], Action::PageDown, "a page down"),
            bind(&["enter"], Action::Open, "show only this file, or all again"),
            bind(&["s"], Action::NextView, "scope: session, uncommitted or all"),
            bind(&["e"], Action::OpenTool, "open the file in a Git tool or editor"),
            bind(&["esc", "q"], Action::Back, "back"),
        ],
    ),
    (
        Place::Typing,
        "Chat, typing",
        &[
            bind(&["enter"], Action::Send, "send"),
            bind(&["alt+enter", "shift+enter", "ctrl+j"], Action::NewLine, "start a new line"),
            bind(&["tab"], Action::NextPane, "leave the box, for the keys below"),
            bind(&["esc"], Action::Back, "hide, and keep the draft"),
            bind(&["alt+y"], Action::Allow, "allow the action that is waiting"),
            bind(&["alt+n"], Action::Deny, "deny it"),
            bind(&["alt+s"], Action::StopConversation, "stop the reply"),
            bind(&["f2"], Action::Rename, "rename the conversation"),
            bind(&["alt+0"], Action::Show(Tab::Flow), "Flow"),
            bind(&["alt+1"], Action::Show(Tab::Projects), "Projects"),
            bind(&["alt+2"], Action::Show(Tab::Machines), "Machines"),
            bind(&["alt+3"], Action::Show(Tab::Usage), "Usage"),
            bind(&["alt+4"], Action::Show(Tab::History), "History"),
            bind(&["pgup"], Action::PageUp, "scroll back"),
            bind(&["pgdn"], Action::PageDown, "scroll forward"),
        ],
    ),
    (
        Place::Chat,
        "Chat, navigating",
        &[
            bind(&["y", "alt+y"], Action::Allow, "allow the action that is waiting"),
            bind(&["n", "alt+n"], Action::Deny, "deny it"),
            bind(&["enter"], Action::Open, "open it in full"),
            bind(&["tab"], Action::NextPane, "go back to typing"),
            bind(&["m"], Action::Trust, "change the trust mode"),
            bind(&["t"], Action::Tools, "unfold Tools used"),
            bind(&["["], Action::PreviousReference, "select a session that a reply names"),
            bind(&["]"], Action::NextReference, "select the next one"),
            bind(&["N"], Action::NewConversation, "new conversation"),
            bind(&["T"], Action::Title, "new conversation with a title"),
            bind(&["f2"], Action::Rename, "rename the conversation"),
            bind(&["h"], Action::ShowPast, "earlier conversations"),
            bind(&["s"], Action::StopConversation, "stop the reply"),
            bind(&["X"], Action::CloseConversation, "close the conversation"),
            bind(&["←"], Action::LeaveChat, "leave Chat open, and go to the list"),
        ],
    ),
    (
        Place::Question,
        "",
        &[
            bind(&["n"], Action::Deny, ""),
            bind(&["N"], Action::DenyWithReason, ""),
            bind(&["J"], Action::Jump, ""),
            bind(&["space"], Action::Toggle, ""),
        ],
    ),
    (
        Place::Confirmation,
        "",
        &[
            bind(&["tab"], Action::NextPane, ""),
            bind(&["shift+tab"], Action::PreviousPane, ""),
            bind(&["→"], Action::NextView, ""),
            bind(&["←"], Action::PreviousView, ""),
            bind(&["n"], Action::Back, ""),
            bind(&["space"], Action::PageDown, ""),
        ],
    ),
    (
        Place::Dialog,
        "",
        &[
            bind(&["j", "↓"], Action::Down, ""),
            bind(&["k", "↑"], Action::Up, ""),
            bind(&["pgdn", "ctrl+d"], Action::PageDown, ""),
            bind(&["pgup", "ctrl+u"], Action::PageUp, ""),
            bind(&["home"], Action::First, ""),
            bind(&["end"], Action::Last, ""),
            bind(&["enter"], Action::Open, ""),
            bind(&["esc", "q"], Action::Back, ""),
        ],
    ),
    (
        Place::Always,
        "Terminal",
        &[
            bind(&["ctrl+l"], Action::Repaint, "redraw the screen"),
            bind(&["ctrl+z"], Action::Suspend, "suspend"),
            bind(&["ctrl+c"], Action::Quit, "leave a text box, or quit"),
        ],
    ),
];

fn bindings(places: &[Place]) -> impl Iterator<Item = &'static Binding> {
    places.iter().flat_map(|place| MAP.iter().filter(move |(it, ..)| it == place)).flat_map(|(.., bindings)| *bindings)
}

/// The first of the places to bind the key decides.
pub fn action(places: &[Place], key: KeyEvent) -> Option<Action> {
    let name = name(key)?;
    if let (Ok(number @ 1..), true) = (name.parse::<usize>(), places.contains(&Place::Question)) {
        return Some(Action::Pick(number - 1));
    }
    bindings(places).find(|binding| binding.keys.contains(&name.as_str())).map(|binding| binding.action)
}

/// The key to show in a hint: the first that an earlier place has not taken.
pub fn label(places: &[Place], action: Action) -> Option<&'static str> {
    let does_it = |key: &&str| bindings(places).find(|it| it.keys.contains(key)).is_some_and(|it| it.action == action);
    bindings(places).filter(|it| it.action == action).flat_map(|it| it.keys).copied().find(does_it)
}

fn name(key: KeyEvent) -> Option<String> {
    let held = |modifier, name| if key.modifiers.contains(modifier) { name } else { "" };
    if key.modifiers.intersects(KeyModifiers::SUPER | KeyModifiers::HYPER | KeyModifiers::META) {
        return None;
    }
    let mut bytes = [0; 4];
    let base = match key.code {
        KeyCode::Char(' ') => "space",
        KeyCode::Char(character) => character.encode_utf8(&mut bytes),
        KeyCode::Enter if key.modifiers.contains(KeyModifiers::SHIFT) => "shift+enter",
        KeyCode::Enter => "enter",
        KeyCode::Esc => "esc",
        KeyCode::Tab => "tab",
        KeyCode::BackTab => "shift+tab",
        KeyCode::Up => "↑",
        KeyCode::Down => "↓",
        KeyCode::Left => "←",
        KeyCode::Right => "→",
        KeyCode::PageUp => "pgup",
        KeyCode::PageDown => "pgdn",
        KeyCode::Home => "home",
        KeyCode::End => "end",
        KeyCode::F(2) => "f2",
        _ => return None,
    };
    Some([held(KeyModifiers::CONTROL, "ctrl+"), held(KeyModifiers::ALT, "alt+"), base].concat())
}
