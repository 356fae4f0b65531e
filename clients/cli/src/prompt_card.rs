//! A prompt as what it is: a command in full, an edit as a diff, a question with its choices.
//! Nothing is left out without a line that says so.

use driga_connect::tool_input::{self, InputLine};
use driga_connect::width::width;
use driga_connect::{session_words, words};
use driga_proto::text::count;
use driga_proto::time::Millis;
use driga_proto::v1::{Prompt, Question, Reason};

use crate::ui::{ACCENT, BOLD, CAUTION, DIM, PLAIN, Ui, span, style};

const LINES_IN_A_LIST: usize = 10;

pub fn print_all(ui: &mut Ui, prompts: &[Prompt], now: Millis) {
    for prompt in prompts {
        ui.line(&[]);
        print(ui, prompt, LINES_IN_A_LIST, now);
    }
    for oldest in prompts.iter().filter(|prompt| prompt.identical_group() == prompt.id) {
        let ids: Vec<_> =
            prompts.iter().filter(|it| it.identical_group() == oldest.id).map(|it| it.id.as_str()).collect();
        ui.line(&[]);
        ui.hanging(&[], DIM, &format!("{} ask for the same call: driga prompts allow {}", ids.len(), ids.join(" ")));
    }
}

pub fn print(ui: &mut Ui, prompt: &Prompt, most_lines: usize, now: Millis) {
    let session = prompt.session.clone().unwrap_or_default();
    let quiet = prompt.is_quiet().then(|| span(DIM, driga_proto::time::with_local_times(&prompt.display_quiet)));
    let heading = [
        span(ACCENT, format!("{}  ◆ {}", prompt.id, &prompt.display_topic)),
        span(BOLD, &prompt.display_asker),
        span(PLAIN, session_words::place(&session)),
        span(PLAIN, words::age(prompt.asked_at, now)),
    ];
    ui.phrases(heading.into_iter().chain(quiet));
    let indent = [span(PLAIN, "  ")];
    for warning in prompt.preview.iter().flat_map(|preview| &preview.warnings) {
        ui.hanging(&[span(CAUTION, "  ! ")], CAUTION, warning);
    }
    if prompt.input.is_none() {
        ui.hanging(&indent, DIM, "The input is shown to the user only, not to an agent.");
    } else if prompt.questions.is_empty() {
        let members = tool_input::lay_out(&prompt.fields, prompt.preview.as_ref(), ui.columns.saturating_sub(2));
        members.iter().for_each(|lines| print_member(ui, lines, most_lines, &prompt.id));
    } else {
        prompt.questions.iter().for_each(|question| print_question(ui, question));
    }
    if prompt.cut {
        ui.hanging(&indent, CAUTION, "The input is too large to show whole.");
    }

    let id = &prompt.id;
    if let (true, Some((default, wider))) = (prompt.answerable, prompt.plan_modes.split_first()) {
        let offer = |ui: &mut Ui, command: String, effect: &str| {
            ui.hanging(&[span(DIM, "  → ")], PLAIN, &command);
            ui.hanging(&[span(DIM, "      ")], DIM, effect);
        };
        offer(ui, format!("driga prompts allow {id}"), &format!("approve, and {}", default.label));
        for mode in wider {
            offer(ui, format!("driga prompts allow {id} --mode {}", mode.id), &format!("approve, and {}", mode.label));
        }
        return offer(ui, format!("driga prompts deny {id}"), "keep planning");
    }
    let next = match prompt.kind() {
        _ if !prompt.answerable => format!("Answer it in the terminal: driga inbox jump {id}"),
        Reason::Question => format!("driga prompts answer {id}{}", " ANSWER".repeat(prompt.questions.len())),
        _ => {
            let renewed = prompt.preview.as_ref().filter(|preview| preview.renewed);
            let shown = renewed.map(|preview| format!(" --shown {}", preview.file_version)).unwrap_or_default();
            format!("driga prompts allow {id}{shown}, or deny {id}")
        }
    };
    ui.hanging(&[span(DIM, "  → ")], if prompt.answerable { PLAIN } else { CAUTION }, &next);
}

fn print_member(ui: &mut Ui, lines: &[InputLine], most_lines: usize, id: &str) {
    for line in lines.iter().take(most_lines) {
        ui.line(&[span(DIM, format!("  {}", line.margin)), span(style(line.tone), &line.text)]);
    }
    if let Some(line) = lines.get(most_lines) {
        let more = count(lines.len() - most_lines, "more line");
        ui.hanging(
            &[span(PLAIN, " ".repeat(width(&line.margin)))],
            CAUTION,
            &format!("… {more}: driga prompts show {id}"),
        );
    }
}

fn print_question(ui: &mut Ui, question: &Question) {
    let several = if question.multiple { " (one or more, with commas)" } else { "" };
    let header = question.header.as_ref().map(|header| format!("{header}: ")).unwrap_or_default();
    ui.block(&[span(DIM, "  │ ")], BOLD, &format!("{header}{}{several}", question.text));
    for (number, choice) in (1..).zip(&question.choices) {
        let text = if choice.description.is_empty() {
            choice.label.clone()
        } else {
            format!("{}: {}", choice.label, choice.description)
        };
        ui.hanging(&[span(ACCENT, format!("    {number}. "))], PLAIN, &text);
        choice.preview.iter().for_each(|sample| ui.block(&[span(DIM, "       │ ")], PLAIN, sample));
    }
}
