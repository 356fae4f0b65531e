//! Each case is a story: what happens to a lead and its worker, and what the inbox then holds.

use driga_time::{HOUR, MINUTE, SECOND};

use self::Step::*;
use super::*;
use crate::evidence::{Call, Client, Decision, Gate, Locator, Presence, ProcessId, Reason, Report, Status, Turn};
use crate::state::{Ask, resolve};

const LEAD: SessionKey = SessionKey(1);
const WORKER: SessionKey = SessionKey(2);
const STALLED_AFTER: Millis = 10 * MINUTE;

#[derive(Clone, Copy, Debug)]
enum Step {
    /// The user sends a message.
    Message,
    /// The session writes a record.
    Output(SessionKey),
    Calls(SessionKey, &'static str),
    /// The lead's oldest call gets its result, which shows this decision.
    Returns(Option<Decision>),
    Ends(Turn),
    /// The lead opens a dialog.
    Asks,
    /// Its hook offers a prompt for the call with this tool.
    Offers(&'static str),
    Decide(&'static str, Decision),
    /// The dialog closes, and the lead is busy again.
    GoesOn,
    Pass(Millis),
    /// The machine sleeps for this long.
    Sleep(Millis),
    Dies,
    /// The user stops it through Driga.
    Stop,
    Resume,
    AcknowledgeAll,
    /// Nothing is observed until `Start`.
    CollectorOff,
    Start,
    /// A collector starts that has no record of earlier stops, as after an upgrade.
    FirstStart,
}

struct World {
    now: Millis,
    inbox: Option<Inbox>,
    store: FxHashMap<ItemKey, Item>,
    stops: Stops,
    transcripts: [Transcript; 2],
    presence: Option<Presence>,
    prompts: Vec<Call>,
    decisions: FxHashMap<String, Decision>,
}

fn ask(call: &Call) -> Ask {
    let (prompt, at) = (ItemKey(crate::evidence::digest(&[&call.id])), call.at.unwrap());
    Ask { prompt, agent: "", lead: LEAD, asker: LEAD, run: None, reason: Reason::Permission, at, call: call.clone() }
}

impl World {
    fn after(steps: &[Step]) -> Self {
        let lead = Transcript { session: Some(LEAD), path: "lead".into(), ..Transcript::default() };
        let worker = Transcript { path: "worker".into(), parent: Some(LEAD), hosted: true, ..Transcript::default() };
        let mut world = Self {
            now: 100 * DAY,
            inbox: None,
            store: FxHashMap::default(),
            stops: Stops::default(),
            transcripts: [lead, worker],
            presence: None,
            prompts: Vec::new(),
            decisions: FxHashMap::default(),
        };
        for &step in [FirstStart, Resume].iter().chain(steps) {
            world.now += SECOND;
            world.take(step);
            world.observe();
        }
        world
    }

    fn take(&mut self, step: Step) {
        let now = self.now;
        match step {
            Message => {
                let lead = self.write(LEAD);
                (lead.turn_at, lead.prompted_at, lead.pending) = (Some(now), Some(now), Vec::new());
                self.report(Status::Busy);
            }
            Output(session) => _ = self.write(session),
            Calls(session, tool) => self.write(session).pending.push(Call {
                id: tool.into(),
                tool: tool.into(),
                gate: if tool == "Agent" { Gate::Never } else { Gate::Likely },
                at: Some(now),
                line: Locator::default(),
                detached: false,
                edits: None,
            }),
            Returns(decision) => {
                let call = self.write(LEAD).pending.remove(0);
                self.prompts.retain(|prompt| prompt.id != call.id);
                self.decisions.extend(decision.map(|decision| (call.id, decision)));
            }
            Ends(turn) => {
                let lead = self.write(LEAD);
                (lead.turn, lead.turn_at, lead.pending) = (turn, Some(now), Vec::new());
                self.report(Status::Idle);
                self.now += SECOND;
            }
            Asks => self.report(Status::Waiting(Reason::Permission)),
            Offers(tool) => self.prompts.extend(self.transcripts[0].pending.iter().find(|it| it.id == tool).cloned()),
            Decide(tool, decision) => {
                let call = self.prompts.extract_if(.., |prompt| prompt.id == tool).next().unwrap();
                let (inbox, answer) =
                    (self.inbox.as_mut().unwrap(), Answer { decision: Some(decision), client: Client::Web });
                inbox.record_answer(&ask(&call), answer, now);
            }
            GoesOn => {
                self.prompts.clear();
                self.report(Status::Busy);
            }
            Pass(length) => self.now += length,
            Sleep(length) => {
                self.now += length;
                self.inbox.as_mut().unwrap().woke_at = self.now;
            }
            Dies => (self.presence, self.prompts) = (None, Vec::new()),
            Stop => self.stops.add(LEAD, now),
            Resume => {
                let process = Some(ProcessId { pid: 1, start: now.cast_unsigned() });
                self.presence = Some(Presence { session: LEAD, process, since: Some(now), ..Presence::default() });
                self.report(Status::Idle);
            }
            AcknowledgeAll => {
                let inbox = self.inbox.as_mut().unwrap();
                for item in inbox.items().unread().cloned().collect::<Vec<_>>() {
                    inbox.put(Item { acknowledged_at: Some(now), ..item });
                }
            }
            CollectorOff => self.inbox = None,
            Start | FirstStart => {
                self.stops.began_at = self.stops.began_at.filter(|_| matches!(step, Start)).or(Some(now));
                let inbox = self.inbox.insert(Inbox::new(now));
                inbox.restore(self.store.values().cloned().collect(), 100 * DAY);
            }
        }
    }

    fn write(&mut self, session: SessionKey) -> &mut Transcript {
        let transcript = &mut self.transcripts[usize::from(session == WORKER)];
        (transcript.session, transcript.turn, transcript.active_at) = (Some(session), Turn::Open, Some(self.now));
        transcript.turn_at = transcript.turn_at.or(Some(self.now));
        transcript
    }

    fn report(&mut self, status: Status) {
        let report = Report { status, at: Some(self.now), covers_workers: true, ..Report::undecided("") };
        self.presence.as_mut().unwrap().report = Some(report);
    }

    fn observe(&mut self) {
        let (Some(inbox), store, now) = (&mut self.inbox, &mut self.store, self.now) else { return };
        let (read, clock) = (self.transcripts.clone().map(Arc::new), Clock { now, stalled_after: STALLED_AFTER });
        let asks: Vec<_> = self.prompts.iter().map(ask).collect();
        let sessions = resolve(read.clone(), &self.presence, &asks, clock);
        inbox.update(&sessions, &read, |_| false, clock);
        inbox.update_answers(&sessions, &asks, |_, call| self.decisions.get(&call.id).copied(), now);
        for suspect in inbox.suspects(&sessions, &read, |_| false, now) {
            let session = &sessions[&suspect.key];
            inbox.judge_death(suspect, session, &read[1..], &self.stops, now);
        }
        store.extend(inbox.take_changes().into_iter().map(|item| (item.key, item)));
    }

    /// Every item, oldest first. Those in the history are in brackets.
    fn items(&self) -> String {
        let mut items = self.store.values().cloned().collect::<Vec<_>>();
        items.sort_by_key(|item| item.at);
        let describe = |item: &Item| {
            let answer = item.answer.map(|it| {
                format!("{} {:?}", it.decision.map_or("Unspecified".into(), |it| format!("{it:?}")), it.client)
            });
            let words = [Some(format!("{:?}", item.kind)), item.worker.map(|_| "worker".into()), answer];
            let text = words.into_iter().flatten().collect::<Vec<_>>().join(" ");
            if item.is_unread() { text } else { format!("({text})") }
        };
        items.iter().map(describe).collect::<Vec<_>>().join(", ")
    }
}

fn check(cases: &[(&[Step], &str)]) {
    for (steps, expected) in cases {
        assert_eq!(World::after(steps).items(), *expected, "after {steps:?}");
    }
}

#[test]
fn an_overlap_that_was_stored_stays_open_until_the_merges_are_in() {
    let (mut inbox, detail) = (Inbox::new(10), Some("src/a.rs".into()));
    let item = Item { key: ItemKey(7), kind: Kind::WorktreeOverlap, at: 5, subject: 9, detail, ..Item::default() };
    inbox.restore(vec![item.clone()], 0);
    inbox.warn_of_overlaps(&[], true, &Sessions::default(), 20);
    assert_eq!(inbox.get(item.key), Some(&item));
    inbox.warn_of_overlaps(&[], false, &Sessions::default(), 30);
    assert_eq!(inbox.get(item.key), Some(&Item { closed_at: Some(30), ..item }));
}

#[test]
fn a_conflict_is_news_again_with_a_further_file_or_after_a_long_absence() {
    let sessions = Sessions::from_iter([(LEAD, crate::state::Session { key: LEAD, ..Default::default() })]);
    let unread_after = |inbox: &mut Inbox, paths: &[&str], now| {
        let paths: BTreeSet<_> = paths.iter().map(ToString::to_string).collect();
        let overlap = (!paths.is_empty()).then(|| Overlap { paths, sessions: [LEAD].into(), ..Overlap::default() });
        inbox.warn_of_overlaps(overlap.as_slice(), false, &sessions, now);
        inbox.items().unread().map(|item| (item.at, item.alerts)).collect::<Vec<_>>()
    };
    let change =
        |inbox: &mut Inbox, change: fn(Item) -> Item| inbox.put(change(inbox.items().unread().next().unwrap().clone()));
    let inbox = &mut Inbox::new(0);
    assert_eq!(unread_after(inbox, &["a"], 1), [(1, 0)]);
    change(inbox, |item| Item { alerts: 1, ..item });
    assert_eq!(unread_after(inbox, &[], 2), []);
    assert_eq!(unread_after(inbox, &["a", "b"], MINUTE), [(1, 1)]);
    change(inbox, |item| Item { acknowledged_at: Some(MINUTE), ..item });
    assert_eq!(unread_after(inbox, &["b"], 2 * MINUTE), []);
    assert_eq!(unread_after(inbox, &["b", "c"], 3 * MINUTE), [(3 * MINUTE, 0)]);
    change(inbox, |item| Item { acknowledged_at: Some(MINUTE), ..item });
    assert_eq!(unread_after(inbox, &[], 4 * MINUTE), []);
    assert_eq!(unread_after(inbox, &["b", "c"], DAY), [(DAY, 0)]);
}

#[test]
fn each_message_has_one_outcome() {
    let (finishes, fails) = (Ends(Turn::Finished), Ends(Turn::Failed));
    check(&[
        (&[Message], ""),
        (&[Message, finishes, Pass(HOUR), CollectorOff, Start], "Finished"),
        (&[Message, Ends(Turn::Interrupted)], ""),
        (&[Message, Ends(Turn::RateLimited)], "RateLimited"),
        (&[Message, finishes, Message, fails], "(Finished), Failed"),
        (&[Message, fails, finishes], "(Failed), Finished"),
        (&[Message, finishes, finishes], "Finished"),
        (&[Message, finishes, AcknowledgeAll, finishes], "(Finished), Finished"),
        (&[CollectorOff, Message, finishes, Dies, Start], "Finished"),
        (&[CollectorOff, Message, finishes, Dies, Pass(DAY), Start], ""),
    ]);
}

#[test]
fn an_older_outcome_is_kept_only_as_its_times_and_stays_acknowledged() {
    let mut world = World::after(&[Message, Ends(Turn::Finished)]);
    let unread = world.store.values().next().unwrap().clone();
    world.take(AcknowledgeAll);
    let others = (0..2 * closed::MOST_WHOLE_OUTCOMES as i64).map(ItemKey);
    let inbox = world.inbox.as_mut().unwrap();
    others.for_each(|key| inbox.put(Item { key, closed_at: Some(world.now), ..unread.clone() }));
    world.observe();
    let acknowledged = world.store[&unread.key].clone();
    let inbox = world.inbox.as_mut().unwrap();
    assert_eq!((inbox.closed.whole.len(), inbox.get(unread.key)), (closed::MOST_WHOLE_OUTCOMES, None));

    // Once its session has ended, the turn is judged again at each reading.
    world.take(Dies);
    (0..2).for_each(|_| world.observe());
    let inbox = world.inbox.as_mut().unwrap();
    assert_eq!(inbox.items().unread().count(), 0);

    inbox.restore(vec![unread.clone()], 0);
    assert_eq!(inbox.take_changes(), [acknowledged], "a store that lost the acknowledgment is given it again");
    inbox.put(unread.clone());
    assert_eq!(Vec::from_iter(inbox.items().unread()), [&unread]);
}

#[test]
fn each_dialog_is_one_wait_with_its_answer() {
    let (bash, write) = (Calls(LEAD, "Bash"), Calls(LEAD, "Write"));
    let (allow, deny) = (Decision::Allow, Decision::Deny);
    let both = [Message, bash, write, Offers("Bash"), Offers("Write"), Asks];
    check(&[
        (&[Message, Asks, bash, Offers("Bash")], "Permission"),
        (&[Message, bash, Asks, CollectorOff, Start], "Permission"),
        (&[Message, bash, Asks, GoesOn, Returns(None)], "(Permission Unspecified Terminal)"),
        (&[Message, bash, Asks, GoesOn, Returns(Some(deny))], "(Permission Deny Terminal)"),
        (&[Message, bash, Asks, GoesOn, Asks], "Permission"),
        (&[Message, bash, Asks, Stop, Dies], "(Permission)"),
        (
            &[Message, bash, Offers("Bash"), Asks, Decide("Bash", deny), GoesOn, Returns(Some(allow))],
            "(Permission Deny Web)",
        ),
        (&[&both[..], &[Decide("Write", deny)]].concat(), "Permission, (Permission Deny Web)"),
        (
            &[&both[..], &[Decide("Write", deny), Decide("Bash", allow), GoesOn]].concat(),
            "(Permission Allow Web), (Permission Deny Web)",
        ),
        (
            &[&both[..], &[GoesOn, Returns(Some(allow)), Returns(Some(deny))]].concat(),
            "(Permission Allow Terminal), (Permission Deny Terminal)",
        ),
    ]);
}

#[test]
fn a_death_in_the_middle_of_a_turn_is_news_once() {
    check(&[
        (&[Message, Dies], "Dead"),
        (&[Message, Calls(LEAD, "Bash"), Asks, Dies], "(Permission), Dead"),
        (&[Message, Output(WORKER), Dies], "Dead"),
        (&[Message, Ends(Turn::Finished), Dies], "Finished"),
        (&[Message, Dies, AcknowledgeAll, CollectorOff, Start], "(Dead)"),
        (&[Message, Dies, Resume], "(Dead)"),
        (&[Message, Dies, Resume, Dies], "(Dead)"),
        (&[Message, Dies, Resume, Message, Dies], "(Dead), Dead"),
        (&[Message, Stop, Dies, CollectorOff, Start], ""),
        (&[Message, Stop, Dies, Resume, Message, Dies], "Dead"),
        (&[CollectorOff, Message, Dies, Pass(8 * HOUR), Start], "Dead"),
        (&[CollectorOff, Message, Dies, Pass(DAY), Start], ""),
        (&[CollectorOff, Message, Dies, Pass(2 * HOUR), FirstStart], ""),
    ]);
}

#[test]
fn a_family_is_stuck_only_while_nothing_in_it_moves() {
    let (quiet, bash, agent) = (Pass(STALLED_AFTER), Calls(LEAD, "Bash"), Calls(LEAD, "Agent"));
    let progress = [Pass(9 * MINUTE), Output(WORKER)].repeat(8);
    check(&[
        (&[Message, Pass(9 * MINUTE)], ""),
        (&[Message, quiet, Pass(2 * HOUR), CollectorOff, Start], "Stalled"),
        (&[Message, quiet, Output(LEAD)], "(Stalled)"),
        (&[Message, quiet, AcknowledgeAll, quiet], "(Stalled)"),
        (&[Message, quiet, AcknowledgeAll, Output(LEAD), quiet], "(Stalled), Stalled"),
        (&[Message, quiet, Dies], "(Stalled), Dead"),
        (&[Message, Sleep(8 * HOUR), Pass(MINUTE)], ""),
        (&[Message, Sleep(8 * HOUR), quiet], "Stalled"),
        (&[Message, quiet, Sleep(8 * HOUR)], "Stalled"),
        (&[Message, bash, Pass(59 * MINUTE)], ""),
        (&[Message, bash, Pass(HOUR)], "LongCall"),
        (&[Message, bash, Pass(HOUR), Returns(None)], "(LongCall)"),
        (&[Message, bash, Sleep(8 * HOUR)], ""),
        (&[Message, bash, Asks, Pass(2 * HOUR), GoesOn], "(Permission Unspecified Terminal)"),
        (&[&[Message, agent, Output(WORKER)], &progress[..]].concat(), ""),
        (&[Message, agent, Output(WORKER), Pass(2 * HOUR)], "Stalled worker"),
        (&[Message, agent, Calls(WORKER, "Bash"), Pass(HOUR)], "LongCall worker"),
        (&[Message, Output(WORKER), Pass(9 * MINUTE), Output(LEAD), Pass(9 * MINUTE)], ""),
    ]);
}

#[test]
fn time_alone_makes_a_call_long() {
    let world = World::after(&[Message, Calls(LEAD, "Bash")]);
    assert_eq!(world.inbox.unwrap().due_at, Some(world.now + HOUR));
}
