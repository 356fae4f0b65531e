//! Words for prompts and the decisions on them.

use driga_proto::text::count;
use driga_proto::v1::{Decided, DecidedSeveral, Decision, Prompt, Reason};

use crate::{AddWords, sessions};

/// The base form, the third person and the past tense.
type Verb = [&'static str; 3];

/// For saying yes, and for saying no.
fn verbs(kind: Reason) -> (Verb, Verb) {
    match kind {
        Reason::Plan => (["approve", "approves", "Approved"], ["reject", "rejects", "Rejected"]),
        Reason::Question => (["answer", "answers", "Answered"], ["decline", "declines", "Declined"]),
        _ => (["allow", "allows", "Allowed"], ["deny", "denies", "Denied"]),
    }
}

impl AddWords for Prompt {
    fn add_words(&mut self) {
        self.display_asker = sessions::name_asker(&mut self.session, &mut self.worker);
        (self.display_topic, self.display_object) = match self.kind() {
            Reason::Question => ("question".into(), "the question".into()),
            Reason::Plan => ("plan".into(), "the plan".into()),
            _ => (self.tool.clone(), self.tool.clone()),
        };
        let ([accept, accepts, _], [refuse, refuses, _]) = verbs(self.kind());
        (self.display_accept, self.display_accepts) = (accept.into(), accepts.into());
        (self.display_refuse, self.display_refuses) = (refuse.into(), refuses.into());
        self.display_quiet = crate::quiet::note(self.muted, self.snoozed_until.map(driga_proto::time::millis));
    }
}

impl AddWords for Decided {
    fn add_words(&mut self) {
        self.prompt.add_words();
        let Some(prompt) = &self.prompt else { return };
        let ([.., accepted], [.., refused]) = verbs(prompt.kind());
        let done = match self.decision() {
            Decision::Allow => format!("{accepted} {}", prompt.display_object),
            Decision::Deny => format!("{refused} {}", prompt.display_object),
            Decision::Answer | Decision::Unspecified => {
                let answers: Vec<_> = self.answers.iter().map(|answer| format!("\"{answer}\"")).collect();
                format!("Answered {}", answers.join(", "))
            }
        };
        let mode = self.plan_mode.as_ref().map(|mode| format!(" ({})", mode.label)).unwrap_or_default();
        self.display_sentence = format!("{done} for {}{mode}.", prompt.display_asker);
    }
}

impl AddWords for DecidedSeveral {
    fn add_words(&mut self) {
        self.decided.add_words();
        let are_allowed = self.decided.iter().all(|decided| decided.decision() == Decision::Allow);
        let done =
            format!("{} {}.", if are_allowed { "Allowed" } else { "Answered" }, count(self.decided.len(), "prompt"));
        self.display_sentence = match &self.refusals[..] {
            [] => done,
            refusals => format!("{done} Skipped {}: {}", refusals.len(), refusals.join("; ")),
        };
    }
}
