//! The History tab.

use crossterm::event::KeyCode;
use driga_proto::time::{DAY, timestamp};
use driga_proto::v1::*;
use ratatui::style::Modifier;

use super::sample::{NOW, Sample};
use super::{Event, Screen};
use crate::link::{Data, LogPart, Query, SearchAnswer, SearchPage, Update, Watch};

fn ended(number: usize) -> FoundSession {
    let name = ["api", "web"][number % 2];
    FoundSession {
        id: format!("s{number}"),
        agent: ["claude", "codex"][number % 2].into(),
        display_name: format!("Past job {number}."),
        project: Some(Project { name: name.into(), path: format!("/home/dev/{name}"), worktree: None }),
        state: State::Ended.into(),
        active_at: Some(timestamp(NOW - number as i64 * DAY)),
        ..FoundSession::default()
    }
}

fn hit(number: usize) -> FoundSession {
    let excerpt = |source: &str, entry: &str| SearchExcerpt {
        text: "Why does billing charge twice?".into(),
        highlights: vec![Highlight { start: 9, end: 23 }],
        session_id: format!("s{number}"),
        entry_id: Some(entry.into()),
        display_source: source.into(),
        ..SearchExcerpt::default()
    };
    FoundSession { excerpts: vec![excerpt("You", "asked"), excerpt("Claude", "said")], ..ended(number) }
}

fn found(sessions: impl IntoIterator<Item = FoundSession>, is_first: bool, complete: bool) -> SearchAnswer {
    let view = SearchView { sessions: sessions.into_iter().collect(), complete, ..SearchView::default() };
    SearchAnswer::Found { view, is_first }
}

impl Screen {
    fn history(size: (u16, u16)) -> Self {
        let mut screen = Self::new(Sample::busy(), size);
        screen.press("4").shows("Reading…").reply(found((0..3).map(ended), true, true));
        screen
    }

    fn searched(&self) -> SearchPage {
        let is_search = |it| if let Watch::Search(request) = it { Some(request) } else { None };
        let [request] = self.app.watches().into_iter().filter_map(is_search).collect::<Vec<_>>().try_into().unwrap();
        request
    }

    fn reply(&mut self, answer: SearchAnswer) -> &mut Self {
        self.update(Update::Snapshot(Watch::Search(self.searched()), None, Data::Search(answer).into()))
    }

    fn write(&mut self, text: &str) -> &mut Self {
        text.chars().fold(self, |screen, it| screen.input(Event::Key(KeyCode::Char(it).into())))
    }

    fn underlined(&self) -> String {
        let cells = self.picture.content.iter().skip(self.area.width.into());
        cells.filter(|it| it.modifier.contains(Modifier::UNDERLINED)).map(|it| it.symbol()).collect()
    }
}

#[test]
fn each_state_has_a_picture() {
    for size in [(80, 24), (160, 16)] {
        let mut screen = Screen::history(size);
        let mut pictures = vec![screen.text()];
        pictures.push(screen.press("/").write("billing").reply(found((0..3).map(hit), true, false)).text());
        pictures.push(screen.write("s").reply(found([], true, true)).shows("No session matches").text());
        let hidden = SearchAnswer::Refused("capture_text is \"none\"".into());
        pictures.push(screen.write("s").reply(hidden).shows("cannot be searched").text());
        pictures.push(screen.press("esc esc").reply(found([], true, true)).shows("No session has ended").text());
        pictures.push(screen.press("w").update(Update::Lost("it has stopped".into())).shows("not connected").text());
        insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(format!("history_{}x{}", size.0, size.1), pictures.join("\n"));
        });
    }
}

#[test]
fn a_newer_query_replaces_the_older_and_results_stream_in_below_the_selection() {
    let mut screen = Screen::history((80, 24));
    let older = screen.press("/").write("b").searched();
    screen.write("i").input(Event::Key(KeyCode::Backspace.into())).shows("Past job 2.");
    let late = Data::Search(found([hit(9)], true, true));
    screen.update(Update::Snapshot(Watch::Search(older), None, late.into())).lacks("Past job 9.");

    screen.reply(found([hit(4), hit(5)], true, false)).lacks("Past job 2.").shows("searching…");
    screen.input(Event::Key(KeyCode::Down.into())).reply(found((6..20).map(hit), false, true));
    screen.shows("▸ Past job 5.").shows("16 sessions");
    screen.write("(").reply(SearchAnswer::Invalid("unclosed group".into())).shows("unclosed group");
    screen.shows("▸ Past job 5.");
}

#[test]
fn more_is_read_near_the_end_and_a_renewal_keeps_the_place() {
    let mut screen = Screen::history((80, 24));
    let sessions = (1..51).map(ended).collect();
    let view = SearchView { sessions, complete: true, next_page: Some("next".into()), ..SearchView::default() };
    screen.press("w").reply(SearchAnswer::Found { view, is_first: true }).shows("more below");
    assert_eq!(screen.press("j").searched().page, None);
    assert_eq!(screen.press("G").searched().page.as_deref(), Some("next"));
    screen.reply(found((51..60).map(ended), true, true)).shows("▸ Past job 50.").shows("59 sessions");

    screen.sample.flow.groups.clear();
    let SearchPage { page, limit, .. } = screen.answer().searched();
    assert_eq!((page, limit), (None, 59));
    screen.reply(found([ended(0)], true, false)).shows("▸ Past job 50.");
    screen.reply(found((1..59).map(ended), false, true)).shows("▸ Past job 50.").press("g").shows("Past job 0.");
}

#[test]
fn enter_opens_a_long_reply_at_its_match_and_esc_returns_to_the_same_place() {
    let mut screen = Screen::history((80, 24));
    screen.press("/").write("billing").reply(found((0..20).map(hit), true, true)).press("esc j j j j j j →");
    let (before, request) = (screen.text(), screen.searched());
    let part = LogPart::From("said".into());
    let watch = Watch::Log("s6".into(), part.clone());
    assert!(screen.press("enter").app.watches().contains(&watch));
    let filler = "Nothing here.\n\n".repeat(60);
    let text = format!("{filler}{} **billing** charge, and not bill ing charge.\n\n{filler}", "x".repeat(66));
    let entry = LogEntry { id: "said".into(), kind: LogKind::Reply.into(), text, ..LogEntry::default() };
    let page = LogView { entries: vec![entry], ..LogView::default() };
    screen.update(Update::Snapshot(watch, None, Data::Log(part, page.into()).into()));
    assert_eq!(screen.underlined(), "billingcharge", "{}", screen.text());
    assert_eq!((screen.press("esc").text(), screen.searched()), (before, request));
    assert_eq!(screen.press("d").app.reviewed_session(), Some("s6"));
}

#[test]
fn an_early_enter_opens_the_new_querys_first_result() {
    let mut screen = Screen::history((80, 24));
    assert_eq!(screen.press("/").write("billing").press("enter").app.reviewed_session(), None);
    assert_eq!(screen.reply(found([hit(7)], true, true)).app.reviewed_session(), Some("s7"));
}

#[test]
fn keys_narrow_the_search_and_words_in_the_box_do_nothing_else() {
    let mut screen = Screen::history((80, 24));
    let text = "y n x X K J o O q 0 c".to_owned();
    screen.press("0 tab H").write(&text).press("alt+t alt+e alt+w alt+f").paste("src/a.rs").press("enter");
    screen.press("p j enter v j j enter").shows("in api").shows("by codex");
    let (project, agent, file) = (Some("/home/dev/api".into()), Some("codex".into()), "src/a.rs".into());
    let query = Query { text, regex: true, tools: true, file, project, agent, since: Some("today") };
    assert_eq!((screen.searched().query, screen.requests()), (query, vec![]));
    assert_eq!(screen.press("esc esc").searched().query, Query::default());
}

#[test]
fn hostile_results_stay_text_at_any_size() {
    let hostile = "\u{1b}]0;x\u{7}\u{202e}日本語\n".repeat(30);
    let mut session = FoundSession { display_name: hostile.clone(), agent: hostile.clone(), ..hit(0) };
    (session.excerpts[0].text, session.excerpts[0].display_source) = (hostile.clone(), hostile);
    for size in [(40, 10), (41, 13), (80, 24), (200, 50)] {
        let mut screen = Screen::new(Sample::busy(), size);
        screen.press("H").write("x").reply(found([session.clone()], true, true));
        screen.lacks("\u{1b}").lacks("\u{7}").lacks("\u{202e}");
    }
}

#[test]
fn a_title_matters_more_than_the_number_of_matches_at_80_columns() {
    let title = "Split staging from production at last";
    let session = FoundSession { display_name: title.into(), ..hit(0) };
    Screen::history((80, 24)).press("/").write("billing").reply(found([session], true, true)).shows(title);
}
