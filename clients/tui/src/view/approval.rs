//! What awaits approval, in full: a prompt's input, a card, or the processes of a kill.

use driga_connect::{machine_words, tool_input};
use driga_proto::text::bytes;
use driga_proto::v1::*;

use super::doc::Doc;
use super::markdown;
use super::table::{Table, number, text};
use super::text::*;
use crate::state::{App, trust_name};

/// What the call would do that its input does not make plain.
pub fn warnings(preview: Option<&Preview>) -> impl Iterator<Item = &String> {
    preview.into_iter().flat_map(|preview| &preview.warnings)
}

fn warn(doc: &mut Doc, preview: Option<&Preview>) {
    warnings(preview).for_each(|warning| doc.block(cell(WARNING, "! "), WARNING, warning));
}

pub fn prompt(app: &App, doc: &mut Doc, prompt: &Prompt) {
    warn(doc, prompt.preview.as_ref());
    if prompt.input.is_none() {
        doc.text(DIM, "The input is shown to the user only, not to an agent.");
    } else if !prompt.questions.is_empty() {
        for question in &prompt.questions {
            doc.block(cell(DIM, "│ "), BOLD, &question_text(question));
            (0..question.choices.len()).for_each(|index| choice(doc, question, index, "  "));
        }
    } else if let [plan, rest @ ..] = &prompt.fields[..]
        && plan.role() == FieldRole::Plan
    {
        doc.add(markdown::plan(&app.memo, &plan.value, doc.width));
        input(app, doc, rest, None, None);
    } else {
        input(app, doc, &prompt.fields, prompt.preview.as_ref(), prompt.input.as_deref());
    }
    if prompt.cut {
        doc.text(CAUTION, "The input is too large to show whole.");
    }
}

/// Shows the prompt that a session waits on. Returns whether it has one.
pub fn of_session(app: &App, doc: &mut Doc, session: &str) -> bool {
    let Some(asked) = app.prompt_of(session) else { return false };
    doc.gap();
    let (start, worker) = (doc.len(), asked.worker.as_ref().map_or("", |worker| &worker.display_name));
    doc.spans(phrases([span(ACCENT, format!("◆ {}", asked.display_topic)), span(PLAIN, worker)]));
    prompt(app, doc, asked);
    doc.prompt = asked.answerable.then(|| (asked.id.clone(), start..doc.len()));
    true
}

/// Shows the call that the prompts share, and who asks for it where.
pub fn identical(app: &App, doc: &mut Doc, prompts: &[Prompt]) {
    let Some(first) = prompts.first() else { return };
    doc.text(ACCENT, &format!("◆ {}", first.display_topic));
    prompt(app, doc, first);
    doc.heading("Allow it once in each of these sessions");
    for asked in prompts {
        doc.spans(phrases([span(PLAIN, &asked.display_asker), span(DIM, app.paths.abbreviate(asked.cwd()))]));
    }
}

pub fn question_text(question: &Question) -> String {
    question.header.iter().chain([&question.text]).map(String::as_str).collect::<Vec<_>>().join(": ")
}

pub fn choice(doc: &mut Doc, question: &Question, index: usize, mark: &str) {
    let Choice { label, description, preview } = &question.choices[index];
    let lead = vec![span(ACCENT, mark), span(DIM, format!("{}. ", index + 1))];
    let indent = blank(columns(&lead));
    doc.hanging(
        lead,
        vec![span(PLAIN, label), span(DIM, if description.is_empty() { "" } else { "  " }), span(DIM, description)],
    );
    for line in preview.iter().flat_map(|preview| preview.split('\n')) {
        doc.hanging(vec![indent.clone(), span(DIM, "│ ")], vec![span(PLAIN, line)]);
    }
}

/// Input that has no members is shown as it came.
fn input(app: &App, doc: &mut Doc, fields: &[InputField], preview: Option<&Preview>, whole: Option<&str>) {
    let whole = whole
        .filter(|_| fields.is_empty())
        .map(|it| [InputField { name: "input".into(), value: it.into(), ..InputField::default() }]);
    let (fields, width) = (whole.as_ref().map_or(fields, |whole| whole), doc.width);
    doc.add(app.memo.lines((fields, preview.map(|it| &it.diff), width), || {
        let lines = tool_input::lay_out(fields, preview, width).into_iter().flatten();
        lines.map(|line| vec![span(DIM, line.margin), span(tone(line.tone), line.text)]).collect()
    }));
}

pub fn call(app: &App, doc: &mut Doc, call: &Call) {
    let value = call.command.clone().or(call.input.clone()).unwrap_or_default();
    input(app, doc, &[InputField { name: call.tool.clone(), value, ..InputField::default() }], None, None);
    if call.cut {
        doc.text(CAUTION, "The input is too large to show whole. Read it in the agent's terminal.");
    }
}

/// What it would do, and to what.
pub fn card(app: &App, doc: &mut Doc, card: &Card) {
    let target = card.target.as_ref();
    warn(doc, card.preview.as_ref());
    target.iter().for_each(|target| doc.text(BOLD, &target.summary));
    input(app, doc, &card.fields, card.preview.as_ref(), card.input.as_deref());
    if let Some(asked) = target.and_then(|target| target.prompt.as_ref()) {
        let name = &asked.display_asker;
        doc.spans(vec![
            span(DIM, "The prompt of "),
            span(PLAIN, name),
            span(DIM, format!(": {}", &asked.display_topic)),
        ]);
        prompt(app, doc, asked);
    }
    target.iter().flat_map(|target| &target.kill).for_each(|plan| kill(app, doc, plan));
    target
        .iter()
        .flat_map(|target| &target.path)
        .for_each(|path| doc.hanging(cell(DIM, "path "), vec![span(BOLD, path)]));
    doc.hanging(cell(DIM, "in "), vec![span(DIM, app.paths.abbreviate(&card.directory))]);
}

/// Its status, and who decided.
pub fn standing(card: &Card) -> Spans {
    let (style, shape, status) = match card.status() {
        CardStatus::Pending | CardStatus::Unspecified => (ACCENT, "◆", "pending"),
        CardStatus::Running => (GOOD, "●", "running"),
        CardStatus::Succeeded => (PLAIN, "✓", "succeeded"),
        CardStatus::Failed => (CAUTION, "✗", "failed"),
        CardStatus::Denied => (DANGER, "✗", "denied"),
        CardStatus::Expired => (CAUTION, "✗", "expired"),
        CardStatus::Interrupted => (CAUTION, "†", "interrupted"),
    };
    let decider = match card.decided_by() {
        Decider::User => "decided by you".into(),
        Decider::Mode => format!("decided by {}", trust_name(card.trust())),
        Decider::Stop => "decided by Stop".into(),
        Decider::Expiry => "denied because you did not answer in time".into(),
        Decider::Unspecified => String::new(),
    };
    phrases([span(style.bold(), format!("{shape} {}", card.tool)), span(style.not_bold(), status), span(DIM, decider)])
}

pub fn kill(app: &App, doc: &mut Doc, plan: &KillPlan) {
    for target in plan.targets.iter().filter(|target| !target.interrupts.is_empty()) {
        doc.text(PLAIN, &target.display_interruption);
    }
    for (index, target) in plan.targets.iter().filter(|target| !target.processes.is_empty()).enumerate() {
        if index == 0 {
            doc.text(PLAIN, machine_words::signals(plan));
        }
        doc.spans(vec![
            span(if target.is_session { BOLD } else { PLAIN }, &target.label),
            span(DIM, format!("  {}", target.id)),
        ]);
        processes(app, doc, &target.processes);
    }
    plan.targets.iter().flat_map(|target| &target.display_spared).for_each(|it| doc.text(PLAIN, it));
}

/// Each figure has its own label, because a card has no row to spare for headings.
pub fn processes(app: &App, doc: &mut Doc, processes: &[MachineProcess]) {
    let pid = |process: &MachineProcess| format!("pid {}", process.pid);
    let columns = [
        (text(""), processes.iter().map(|it| pid(it).len()).max().unwrap_or(1)),
        (text("").shrinks_to(14), 30),
        (number("").dispensable(2), 6),
        (number("").dispensable(1), 9),
        (number(""), 8),
    ];
    let table = Table::new(&columns, 1, doc.width.min(80));
    for process in processes {
        let extras = format!(" {} {}", machine_words::ports(&process.ports), process.arguments());
        doc.line(table.row(vec![
            cell(DIM, pid(process)),
            [cell(PLAIN, machine_words::process(process)), cell(DIM, extras.trim_end())].concat(),
            cell(DIM, format!("up {}", app.clock.age(process.started_at))),
            [cell(PLAIN, machine_words::percent(process.cpu_percent)), cell(DIM, " CPU")].concat(),
            cell(PLAIN, process.memory_bytes.map(bytes).unwrap_or_default()),
        ]));
    }
}
