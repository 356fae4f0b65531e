//! A call with its live text, which is read on demand and never kept.

use driga_agents::prompts::call_input::{fields, questions};
use driga_agents::recorded_input;
use driga_model::evidence::{Call, Gate, Transcript};
use driga_proto::time::timestamp;
use driga_proto::v1;

pub fn call(transcript: &Transcript, call: &Call, with_input: bool) -> v1::Call {
    let (input, cut) = if with_input { recorded_input(transcript, call) } else { (None, false) };
    let text = input.as_deref().unwrap_or_default();
    let field = |names: &[&str]| {
        fields(text, &[]).into_iter().find(|field| names.contains(&field.name.as_str())).map(|it| it.value)
    };
    let command = field(&["command", "cmd"]);
    let question = || questions(text).into_iter().next().filter(|_| call.gate == Gate::Question).map(|it| it.text);
    let prose = || question().or_else(|| Some(heading(&field(&["plan"])?).into())).or_else(|| field(&["description"]));
    let subject = command
        .clone()
        .or_else(|| field(&["file_path", "notebook_path", "url"]))
        .or_else(|| Some(prose()?.split_whitespace().collect::<Vec<_>>().join(" ")));
    v1::Call { tool: call.tool.clone(), input, command, subject, cut, at: call.at.map(timestamp) }
}

/// The first line of a plan, without Markdown's marks for a heading.
fn heading(plan: &str) -> &str {
    plan.trim_start().lines().next().unwrap_or_default().trim_start_matches('#')
}
