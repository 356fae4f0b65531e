//! No run of ordinary words decides, widens trust, stops or acknowledges, whatever has the focus.

use crossterm::event::{Event, KeyCode, KeyEvent};
use driga_proto::time::SECOND;
use driga_proto::v1::*;

use super::{Sample, Screen};
use crate::link::{Request, Update};

const SENTENCES: &[&str] = &[
    "No, please use yarn",
    "No, use yarn",
    "try a",
    "now summarize every file",
    "yes, and run the 2 tests again.",
    "Just do it",
    "1. Keep the old form",
    "3 of them failed!",
    "why? x is 0",
    "Do you know my key?",
    "\n\nThanks,\nKy",
    "/clear",
    "and then delete it",
    "git checkout -b next && npm run sync",
    "x y z",
];
/// Words that start or end with each bound letter, and words made only of bound letters.
const WORDS: &str = "my hey in K D OK Ky Dy shy sky husky why wry cry guy gun run sun shun urn crux six ex Xbox y'all \
    yy yes yarn no Nope NO In ON next xylophone zoo zz quiz jazz mm gym hmm mum me them try ty ms us sh st vs ok k kk just Jump DJ Go Sky \
    Run Then TV view wow use you Undo quay Mark 12 42 2x 0x 1st 10 [x] ? ! /";

/// The keys that lead to each state. None of them leaves a text box open or an answer chosen.
const STATES: &[&str] = &[
    "",
    "tab",
    "tab j",
    "tab j j",
    "tab j j enter",
    "tab j j enter j enter",
    "tab j j j",
    "tab j j j enter",
    "tab enter",
    "tab G k",
    "tab G k enter",
    "tab y enter",
    "tab l",
    "tab l j",
    "tab l tab",
    "tab d j",
    "h",
    "enter",
    "K",
    "M",
    "?",
    "1",
    "2",
    "2 tab",
    "2 tab K",
    "2 tab tab",
    "2 tab tab D",
    "c",
    "c tab",
    "c tab enter",
    "c tab y enter",
    "c tab X",
    "c tab m j j enter",
];
/// Here Enter alone would act, so only text that starts with a letter counts as typing.
const ARMED_STATES: &[&str] = &[
    "tab y",
    "tab n",
    "tab l j y",
    "tab j j j enter y →",
    "tab j j enter 1 enter 1",
    "tab G k x",
    "tab X",
    "tab G k z",
    "m",
    "J",
    "c tab enter y",
    "c alt+n",
    "c tab s",
    "c tab m j",
    "K tab",
    "2 tab tab D tab",
    "c tab m j j enter tab",
];

impl Screen {
    /// Answers dry runs as a collector would, and gives the requests that have consequences.
    fn consequences(&mut self) -> Vec<Request> {
        let mut consequences = Vec::new();
        for request in self.requests() {
            match request {
                Request::PlanKill(_) => _ = self.update(Update::KillPlanned(KillPlan::default(), None)),
                Request::PlanResume(_) | Request::PlanRestore => {
                    let plan =
                        ReopenPlan { sessions: vec![Reopening::default()], has_tmux: true, uncertain: Vec::new() };
                    self.update(Update::ReopeningPlanned { plan, is_restore: true });
                }
                Request::Remove(it) if it.dry_run => _ = self.update(Update::RemovalPlanned(Default::default())),
                // What is typed in Chat's box is a message, and the others change nothing that matters.
                Request::Send(_) | Request::Start(_) | Request::ResumeCommand(_) | Request::Unacknowledge(_) => {}
                request => consequences.push(request),
            }
        }
        consequences
    }

    fn in_state(keys: &str) -> Self {
        let mut screen = Self::new(Sample::busy().chatting(), (80, 24));
        for key in keys.split_whitespace() {
            screen.now += SECOND;
            screen.press(key).answer().consequences();
        }
        screen.now += SECOND;
        screen
    }

    fn type_character(&mut self, character: char) -> &mut Self {
        let code = if character == '\n' { KeyCode::Enter } else { KeyCode::Char(character) };
        self.input(Event::Key(KeyEvent::from(code)))
    }

    fn type_text(&mut self, text: &str) -> &mut Self {
        text.chars().fold(self, Self::type_character)
    }

    /// A prompt, a card or an item comes or goes.
    fn churn(&mut self, random: &mut fastrand::Rng) {
        let (inbox, id) = (&mut self.sample.inbox, random.u32(..).to_string());
        match random.u8(..5) {
            0 if !inbox.prompts.is_empty() => drop(inbox.prompts.remove(random.usize(..inbox.prompts.len()))),
            1 if !inbox.items.is_empty() => drop(inbox.items.remove(random.usize(..inbox.items.len()))),
            2 => self.sample.entries[3].card.as_mut().unwrap().id = id,
            3 => inbox.items.insert(0, InboxItem { id, ..Sample::busy().inbox.items.remove(2) }),
            _ => inbox.prompts.insert(0, Prompt { id, ..Sample::busy().inbox.prompts.remove(random.usize(..4)) }),
        }
        self.answer();
    }
}

fn prose(random: &mut fastrand::Rng) -> String {
    let words: Vec<_> = WORDS.split_whitespace().collect();
    let piece = |_| {
        let piece = *random.choice([SENTENCES, &words]).and_then(|pieces| random.choice(pieces)).unwrap();
        piece.to_owned() + random.choice(["\n", "\n", "\n\n", " ", ". "]).unwrap()
    };
    (0..2).map(piece).collect::<String>() + "\n"
}

#[test]
fn prose_has_no_consequences_in_any_state_while_prompts_and_cards_come_and_go() {
    for (seed, state) in
        (0..4).flat_map(|_| STATES.iter().chain(ARMED_STATES)).enumerate().map(|(n, it)| (n as u64, it))
    {
        let (mut random, mut screen) = (fastrand::Rng::with_seed(seed), Screen::in_state(state));
        let prose = prose(&mut random);
        let prose = if ARMED_STATES.contains(state) { prose.trim_start_matches(['\n', 'k']) } else { &prose };
        for character in prose.chars() {
            if random.u8(..6) == 0 {
                screen.churn(&mut random);
            }
            screen.now += random.choice([30, 120, 2 * SECOND]).unwrap();
            assert_eq!(screen.type_character(character).consequences(), [], "seed {seed}: {prose:?} after {state:?}");
        }
    }
}

#[test]
fn enter_alone_acts_in_each_armed_state() {
    for state in ARMED_STATES {
        assert_eq!(Screen::in_state(state).press("enter").consequences().len(), 1, "{state}");
    }
}

#[test]
fn no_word_and_enter_has_consequences_however_slowly_it_is_typed() {
    for state in ["tab", "tab G k", "tab j j", "tab enter", "c tab", "2 tab tab"] {
        for word in WORDS.split_whitespace() {
            let mut screen = Screen::in_state(state);
            for character in word.chars().chain(['\n']) {
                screen.now += SECOND;
                assert_eq!(screen.type_character(character).consequences(), [], "{word:?} after {state:?}");
            }
        }
    }
}

#[test]
fn a_text_box_outlasts_its_prompt_and_sends_to_nobody_else() {
    for (state, prompt) in [("tab N enter", 0), ("tab j j enter 3 enter", 2)] {
        let mut screen = Screen::in_state(state);
        screen.type_text("No, pl").sample.inbox.prompts.remove(prompt);
        screen.answer().wait(SECOND).type_text("ease use yarn\ny\n");
        assert_eq!(screen.shows("No, please use yarny").shows("answered elsewhere").requests(), []);
        screen.press("esc").lacks("No, please");
    }
}

#[test]
fn a_plan_from_the_collector_does_not_take_the_keys_from_a_text_box() {
    let mut screen = Screen::in_state("");
    screen.press("K c").type_text("tr").consequences();
    screen.lacks("Stop th").type_text("y a").shows(" try a ");
}

#[test]
fn typing_is_named_and_ends_only_with_a_key_that_text_lacks() {
    let mut screen = Screen::in_state("tab");
    screen.type_text("hello\nq?").wait(60 * SECOND).type_text("y\n").shows("Typing is ignored here. Press Esc");
    assert_eq!(screen.app.effects.iter().filter(|it| **it == crate::state::Effect::Quit).count(), 0);
    assert_eq!(screen.requests(), []);
    assert_eq!(screen.press("esc").lacks("Typing is").press("y enter").requests().len(), 1);
}

#[test]
fn shortcuts_still_flow_into_a_decision() {
    for keys in ["tab v j k y enter", "tab j k n enter", "tab enter space G y enter", "2 j K tab enter", "v J enter"] {
        let (before, last) = keys.rsplit_once(' ').unwrap();
        assert_eq!(Screen::in_state(before).press(last).consequences().len(), 1, "{keys}");
    }
}

#[test]
fn after_a_click_on_a_card_typing_goes_to_the_draft() {
    let mut screen = Screen::in_state("c tab");
    assert_eq!(screen.click("End the orphan").type_text("try a").shows(" try a ").requests(), []);
}

#[test]
fn prose_is_never_sent_to_a_conversation_that_acts_without_asking() {
    for trust in [Trust::Auto, Trust::FullAuto] {
        let in_state = |state: &str| {
            let mut screen = Screen::in_state("");
            screen.sample.conversations.conversations[0].set_trust(trust);
            screen.sample.entries.iter_mut().for_each(|entry| entry.card = None);
            screen.answer().press(state).answer().wait(SECOND);
            screen
        };
        // The last three have Chat open, navigating.
        for state in ["v", "tab", "tab G", "c esc", "c tab tab", "c tab tab h"] {
            for prose in ["can you delete it\n\nnow\n", "such a mess\n", "\nremove it\n", "h\nremove it\n", "c"] {
                let mut screen = in_state(state);
                screen.type_text(prose).input(Event::Paste("it".into())).press("enter");
                assert!(
                    !screen.requests().iter().any(|it| matches!(it, Request::Send(_))),
                    "{prose:?} after {state:?}"
                );
            }
        }
        let mut screen = in_state("c");
        screen.shows("Press Tab to write").press("tab").type_text("go\n");
        assert!(matches!(&screen.requests()[..], [Request::Send(it)] if it.text == "go"));
    }
}
