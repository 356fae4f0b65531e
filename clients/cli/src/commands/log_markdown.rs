//! Exports a conversation as Markdown. Nothing that an agent wrote can load, run or hide anything where it is viewed.

use driga_connect::log_words::tidy;
use driga_proto::text::visible;
use driga_proto::v1::{LogEntry, LogKind, LogView};
use pulldown_cmark::{Event, Options, Parser, Tag};

use super::log_text::time_of;

pub fn write(out: &mut Vec<u8>, view: &LogView) {
    let session = view.session.clone().unwrap_or_default();
    let heading =
        format!("# {}\n\n{} session {}\n\n", escaped(&session.display_name), escaped(&session.agent), session.id);
    let omission = if view.has_later { "*Later entries are left out.*\n\n" } else { "" };
    out.extend((heading + &entries(&view.entries, view.has_earlier) + omission).bytes());
}

fn entries(entries: &[LogEntry], has_earlier: bool) -> String {
    let omission = has_earlier.then(|| "*Earlier entries are left out.*\n\n".to_owned());
    omission.into_iter().chain(entries.iter().map(entry)).collect()
}

fn entry(entry: &LogEntry) -> String {
    let body = match entry.kind() {
        LogKind::Message | LogKind::Reply => {
            format!("## {} · {}\n\n{}", entry.display_speaker, time_of(entry), prose(&entry.text))
        }
        LogKind::Call => call(entry),
        LogKind::Command => format!("**{}** ran:\n\n{}", entry.display_speaker, fenced(&entry.text)),
        LogKind::Error => format!("**Error:**\n\n{}", fenced(&entry.text)),
        _ => format!("*{}*\n\n", escaped(entry.text.trim())),
    };
    body + if entry.cut { "*This is too long to export whole.*\n\n" } else { "" }
}

fn call(call: &LogEntry) -> String {
    let outcome =
        Some(&call.display_outcome).filter(|outcome| !outcome.is_empty()).map(|outcome| format!(" ({outcome})"));
    let mut text = format!("**{}** {}{}\n\n", escaped(call.tool()), escaped(&call.text), outcome.unwrap_or_default());
    let input = call.input.iter().map(|field| (field.name.as_str(), field.value.as_str()));
    let result = call.result.as_deref().filter(|result| !result.trim().is_empty()).map(|result| ("result", result));
    for (name, value) in input.filter(|(_, value)| *value != call.text).chain(result) {
        text += &format!("*{}*\n\n{}", escaped(name), fenced(value));
    }
    for worker in &call.workers {
        let name = escaped(&worker.session.clone().unwrap_or_default().display_name);
        text += &quoted(&format!("**Worker: {name}**\n\n{}", entries(&worker.entries, worker.has_earlier)));
    }
    text
}

/// The quotation ends whatever the text leaves open. Text that is more than formatting is given as it was written.
fn prose(text: &str) -> String {
    let quotation = quoted(&lines(text));
    let is_active = |event: Event| match event {
        Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }) => true,
        Event::Start(Tag::Link { dest_url, .. }) => {
            !dest_url.starts_with("https://") && !dest_url.starts_with("http://")
        }
        _ => false,
    };
    let mut parser = Parser::new_ext(&quotation, Options::ENABLE_TABLES);
    // A link's definition is hidden, and applies to the whole document.
    let is_plain = parser.reference_definitions().iter().next().is_none() && !parser.any(is_active);
    if is_plain { quotation.clone() } else { fenced(text) }
}

fn quoted(text: &str) -> String {
    text.trim_end().lines().map(|line| format!("> {line}\n")).collect::<String>() + "\n"
}

fn fenced(text: &str) -> String {
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{}\n{fence}\n\n", lines(text))
}

fn lines(text: &str) -> String {
    tidy(text).split('\n').map(visible).collect::<Vec<_>>().join("\n")
}

/// For one line.
fn escaped(text: &str) -> String {
    let escape = |character: char| "\\`*_[]<>&~$".contains(character).then_some('\\').into_iter().chain([character]);
    visible(text).chars().flat_map(escape).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_mix_of_markup_comes_out_as_html_an_image_or_a_script_link() {
        let pieces = [
            "<img src=x>",
            "![a](http://x)",
            "![a][r]",
            "[r]: http://x",
            "[a](javascript:x)",
            "```",
            "`",
            "\n",
            "\n\n",
            "\r",
            "\t",
            "> ",
            "\\",
            "a",
        ];
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..2000 {
            let mut text = || (0..random.usize(1..7)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
            let mut entry = |kind: LogKind| LogEntry {
                kind: kind.into(),
                text: text(),
                tool: Some(text()),
                result: Some(text()),
                ..LogEntry::default()
            };
            let export =
                entries(&[LogKind::Reply, LogKind::Call, LogKind::Notice, LogKind::Message].map(&mut entry), false);
            let is_active =
                |event| matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }));
            let is_script =
                |event| matches!(event, Event::Start(Tag::Link { dest_url, .. }) if dest_url.starts_with("java"));
            assert!(!Parser::new(&export).any(is_active) && !Parser::new(&export).any(is_script), "{export}");
        }
    }
}
