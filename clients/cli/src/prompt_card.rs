//! A prompt as what it is: a command in full, an edit as a diff, a question with its choices.
//! Nothing is left out without a line that says so.

use anstyle::Style;
use driga_connect::width::{width, wrap};
use driga_connect::words;
use driga_proto::text::{count, visible};
use driga_proto::time::Millis;
use driga_proto::v1::{InputField, Prompt, Question, Reason};

use crate::ui::{ACCENT, BOLD, CAUTION, DIM, GOOD, PLAIN, Ui, span};

const LINES_IN_A_LIST: usize = 10;
const LONGEST_LABEL: usize = 14;

pub fn print_all(ui: &mut Ui, prompts: &[Prompt], now: Millis) {
    for prompt in prompts {
        ui.line(&[]);
        print(ui, prompt, LINES_IN_A_LIST, now);
    }
}

pub fn print(ui: &mut Ui, prompt: &Prompt, most_lines: usize, now: Millis) {
    let session = prompt.session.clone().unwrap_or_default();
    let what = match prompt.kind() {
        Reason::Question => "question",
        Reason::Plan => "plan",
        _ => &prompt.tool,
    };
    ui.phrases([
        span(ACCENT, format!("{}  ◆ {what}", prompt.id)),
        span(BOLD, words::asker(&session, prompt.worker.as_ref())),
        span(PLAIN, words::project(session.project.as_ref())),
        span(PLAIN, words::age(prompt.asked_at, now)),
    ]);
    let indent = [span(PLAIN, "  ")];
    if prompt.input.is_none() {
        ui.hanging(&indent, DIM, "The input is shown to the user only, not to an agent.");
    } else if prompt.questions.is_empty() {
        let labels = prompt.fields.iter().map(|field| width(&visible(label(field).0)));
        let room = labels.filter(|&columns| columns <= LONGEST_LABEL).max().unwrap_or(0);
        prompt.fields.iter().for_each(|field| print_field(ui, field, room, most_lines, &prompt.id));
    } else {
        prompt.questions.iter().for_each(|question| print_question(ui, question));
    }
    if prompt.cut {
        ui.hanging(&indent, CAUTION, "The input is too large to show whole.");
    }

    let id = &prompt.id;
    let next = match prompt.kind() {
        _ if !prompt.answerable => format!("Answer it in the terminal: driga inbox jump {id}"),
        Reason::Question => format!("driga prompts answer {id}{}", " ANSWER".repeat(prompt.questions.len())),
        _ => format!("driga prompts allow {id}, or deny {id}"),
    };
    ui.hanging(&[span(DIM, "  → ")], if prompt.answerable { DIM } else { CAUTION }, &next);
}

/// The label, the bar down the side, and the style.
fn label(field: &InputField) -> (&str, &'static str, Style) {
    match field.name.as_str() {
        "old_string" => ("replace", "- ", CAUTION),
        "new_string" => ("with", "+ ", GOOD),
        "command" | "plan" | "file_path" => (&field.name, "│ ", BOLD),
        name => (name, "│ ", PLAIN),
    }
}

fn print_field(ui: &mut Ui, field: &InputField, room: usize, most_lines: usize, id: &str) {
    let (mut label, bar, style) = label(field);
    if width(&visible(label)) > room {
        ui.hanging(&[span(PLAIN, "  ")], DIM, std::mem::take(&mut label));
    }
    let style = if field.name == "plan" { PLAIN } else { style };
    let columns = ui.columns.saturating_sub(room + 5).max(10);
    let lines: Vec<_> = field.value.split('\n').map(visible).collect();
    // A line that only wraps has a bar of its own, so that one command cannot be taken for two.
    let pieces = lines.iter().flat_map(|line| wrap(line, columns).into_iter().enumerate());
    let pieces: Vec<_> = pieces.map(|(index, piece)| (if index == 0 { bar } else { "┊ " }, piece)).collect();
    for (bar, piece) in pieces.iter().take(most_lines) {
        let label = visible(std::mem::take(&mut label));
        let padding = " ".repeat(room.saturating_sub(width(&label)));
        ui.line(&[span(DIM, format!("  {label}{padding} {bar}")), span(style, piece)]);
    }
    if pieces.len() > most_lines {
        let more = count(pieces.len() - most_lines, "more line");
        ui.hanging(&[span(PLAIN, " ".repeat(room + 3))], CAUTION, &format!("… {more}: driga prompts show {id}"));
    }
}

fn print_question(ui: &mut Ui, question: &Question) {
    let several = if question.multiple { " (one or more, with commas)" } else { "" };
    ui.block(&[span(DIM, "  │ ")], BOLD, &format!("{}{several}", question.text));
    for (number, choice) in (1..).zip(&question.choices) {
        let text = if choice.description.is_empty() {
            choice.label.clone()
        } else {
            format!("{}: {}", choice.label, choice.description)
        };
        ui.hanging(&[span(ACCENT, format!("    {number}. "))], PLAIN, &text);
    }
}
