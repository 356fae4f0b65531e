//! How a Gemini session was started and left. Its transcript does not record the approval mode.

use std::path::Path;

use driga_host::files::{names_in, read_small};
use driga_model::terminals::Options;
use rustc_hash::FxHashMap;

use crate::processes::AgentProcess;
use crate::reading::json::{self, TextOr, record};
use crate::reopening::{Flag, Reopening, Takes, Typed, take};

const MODEL: &str = "--model";
const MODE: &str = "--approval-mode";
pub const SANDBOX: &str = "--sandbox";
const DIRECTORY: &str = "--include-directories";
/// The id of the message in which Gemini lists its directories. A prompt or a reply can copy its text, but not its id.
const CONTEXT_ID: &str = "d04923d38bb0f6017037e74183378ef4";

record!(Message { id, kind = "type", model, content: TextOr<'a, Part<'a>> });
record!(Part { text });
record!(Prompt { session_id = "sessionId", message, timestamp });

pub struct GeminiReopening;

impl Reopening for GeminiReopening {
    fn flags(&self) -> &'static [Flag] {
        &[
            Flag(&[MODEL, "-m"], Takes::Name),
            Flag(&[DIRECTORY], Takes::DirectoryList),
            Flag(&[MODE], Takes::Name),
            Flag(&["--yolo", "-y"], Takes::Nothing),
            Flag(&[SANDBOX, "-s"], Takes::Nothing),
        ]
    }

    fn is_headless(&self, process: &AgentProcess) -> bool {
        process.has_argument(&["-p", "--prompt", "--acp", "--experimental-acp"])
    }

    fn read(&self, record: &[u8], options: &mut Options) {
        let Some(message) = str::from_utf8(record).ok().and_then(json::parse::<Message>) else { return };
        if message.kind.word() == "gemini" && message.model.exists() {
            // Each model that has answered is listed, with the latest last.
            options.remove_one(MODEL, Some(message.model.word()));
            options.add(MODEL, Some(message.model.word()));
        }
        let is_context = message.kind.word() == "user" && message.id.word() == CONTEXT_ID;
        if let Some(context) = message.content.items.first().filter(|_| is_context).and_then(|part| part.text.text()) {
            options.remove(DIRECTORY);
            let listed = context.lines().skip_while(|line| !line.contains("Workspace Directories:")).skip(1);
            // The first is the project itself.
            listed.map_while(|line| line.strip_prefix("  - ")).skip(1).for_each(|it| options.add(DIRECTORY, Some(it)));
        }
    }

    fn combine(&self, given: Option<Options>, mut recorded: Options) -> Options {
        // Unless it is told a model, Gemini picks one for each request. An alias such as `pro` is kept as it is.
        let is_pinned = match &given {
            Some(given) => given.value(MODEL).is_some_and(|model| model.starts_with("gemini-")),
            None => recorded.iter().filter(|(name, _)| *name == MODEL).count() == 1,
        };
        match recorded.value(MODEL).filter(|_| is_pinned).map(String::from) {
            Some(latest) => recorded.set(MODEL, Some(&latest)),
            None => recorded.remove(MODEL),
        }
        let given = given.unwrap_or_default();
        if given.has(DIRECTORY) {
            recorded.remove(DIRECTORY);
        }
        given.overridden_by(&recorded)
    }

    fn take_skipping(&self, options: &mut Options) -> Options {
        take(options, &[("--yolo", None), (MODE, Some("yolo"))])
    }

    fn last_typed(&self, root: &Path) -> FxHashMap<String, Typed> {
        let typed = |prompt: Prompt| {
            Some((prompt.session_id.string()?, Typed::new(prompt.timestamp.time()?, prompt.message.word())))
        };
        let (projects, mut all) = (root.join("tmp"), FxHashMap::default());
        for log in names_in(&projects).filter_map(|name| read_small(&projects.join(name).join("logs.json")).ok()) {
            all.extend(json::parse::<TextOr<Prompt>>(&log).unwrap_or_default().items.into_iter().filter_map(typed));
        }
        all
    }
}
