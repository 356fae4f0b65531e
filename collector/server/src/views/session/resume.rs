//! The shell command that takes a session up again.

use driga_host::processes::variables;
use driga_model::state::Session;
use driga_model::terminals::Options;

use crate::caller::Caller;
use crate::records::Records;

pub struct Commands {
    /// It has the session's options, except those that skip permissions.
    pub guarded: String,
    /// The options in `guarded`.
    pub options: String,
    /// The options that skipped permissions, if there were any, and the command that has them too.
    pub skipping: Option<(String, String)>,
    /// The options that limited the session by a rule that neither command has.
    pub lost_rules: Vec<&'static str>,
}

/// Whose environment a command will run in.
#[derive(Clone, Copy)]
pub enum Shell {
    Of(Caller),
    /// A new login shell, which may set any variable.
    Login,
}

impl Shell {
    fn may_set(self, variable: &str) -> bool {
        match self {
            Self::Of(caller) => caller.process().is_some_and(|it| variables(it.id.pid, [variable])[0].is_some()),
            Self::Login => true,
        }
    }
}

/// The options come from a command line and a conversation, so only the user gets them.
pub fn resume_command(records: &Records, caller: Caller, session: &Session) -> Option<String> {
    match caller.is_user(records) {
        true => commands(records, session, Shell::Of(caller)).ok().map(|commands| commands.guarded),
        false => bare_command(records, session, Shell::Of(caller)).ok(),
    }
}

fn bare_command(records: &Records, session: &Session, shell: Shell) -> Result<String, String> {
    let source = driga_agents::named(session.agent()).ok_or("Driga does not know how to resume its agent")?;
    // An id that could pass for an option is not one that an agent made.
    let id = session.native_id().filter(|id| id.starts_with(|first: char| first.is_ascii_alphanumeric()));
    let mut command = source.resume_command(&quote(id.ok_or("the agent's own id for this session is not known")?)?);
    if session.transcript().is_some_and(|transcript| transcript.hosted) {
        return Err("it ran inside its lead".into());
    }
    // On the host it would run without the container's limits, with options and a history that the container wrote.
    if let Some(container) = session.container() {
        return Err(format!(
            "it ran in the container {container}, and is not reopened outside; run `{command}` in there"
        ));
    }
    if !source.is_spooled() {
        let path = &session.surviving_transcript().ok_or("its agent no longer has its conversation")?.path;
        let root = records.roots_of(source.name()).find(|root| path.starts_with(root));
        let root =
            root.or_else(|| records.roots_of(source.name()).next().filter(|_| source.resumes_from_other_roots()));
        let root = root.ok_or("its conversation belongs to another app")?;
        if *root != source.home().root_for(None, &records.paths().home) {
            let value = root.parent().filter(|_| source.home().variable_is_home).unwrap_or(root);
            command = format!("{}={} {command}", source.home().variable, quote(&value.to_string_lossy())?);
        } else if shell.may_set(source.home().variable) {
            command = format!("env -u {} {command}", source.home().variable);
        }
    }
    if let Some(cwd) = session.cwd().filter(|cwd| cwd.starts_with('/')) {
        command = format!("cd {} && {command}", quote(cwd)?);
    }
    Ok(command)
}

/// The error says why there is no command.
pub fn commands(records: &Records, session: &Session, shell: Shell) -> Result<Commands, String> {
    let command = bare_command(records, session, shell)?;
    let source = driga_agents::named(session.agent());
    let Some((source, reopening)) = source.and_then(|source| Some((source, source.reopening()?))) else {
        return Ok(Commands { guarded: command, options: String::new(), skipping: None, lost_rules: Vec::new() });
    };
    let transcript = session.surviving_transcript().filter(|_| !source.is_spooled());
    let given = records.terminals.runs.of(session.key).filter(|run| !run.is_inferred).map(|run| run.options.clone());
    let mut all = reopening.options(given, transcript.map(|it| it.path.as_path()));
    let is_elsewhere =
        transcript.is_some_and(|it| !records.roots_of(source.name()).any(|root| it.path.starts_with(root)));
    if let Some(option) = source.option_for_other_roots().filter(|_| is_elsewhere) {
        all.set(option, None);
    }
    let lost_rules = reopening.take_lost_rules(&mut all);
    let mut guarded = all.clone();
    let words = |options: &Options| words(options, if reopening.joins_values() { '=' } else { ' ' });
    let skipping = words(&reopening.take_skipping(&mut guarded))?;
    let with = |options| Ok::<_, String>(format!("{command} {}", words(options)?).trim_end().to_owned());
    let skipping = (!skipping.is_empty()).then_some((skipping, with(&all)?));
    Ok(Commands { guarded: with(&guarded)?, options: words(&guarded)?, skipping, lost_rules })
}

/// The `--name=value` form keeps a value from passing for another option, or for a prompt.
fn words(options: &Options, joint: char) -> Result<String, String> {
    let word = |(name, value): (&str, Option<&str>)| {
        value.map_or(Ok(name.into()), |it| Ok(format!("{name}{joint}{}", quote(it)?)))
    };
    Ok(options.iter().map(word).collect::<Result<Vec<String>, String>>()?.join(" "))
}

fn quote(text: &str) -> Result<String, String> {
    let quoted = shlex::try_quote(text).ok().filter(|it| !it.contains(driga_proto::text::is_unsafe));
    quoted.map(String::from).ok_or_else(|| "its directory, its id or an option contains control characters".into())
}
