//! Reads the configuration, opens the store, and puts the two threads together.

use std::sync::Arc;

use anyhow::Result;
use driga_host::Waker;
use driga_model::inbox::Inbox;
use driga_proto::paths::Paths;
use driga_proto::time;
use driga_proto::v1::Mode;
use driga_store::Store;

use crate::command::{Command, Event};
use crate::config_file::{ConfigFile, OnMistake};
use crate::deaths::Deaths;
use crate::engine::Engine;
use crate::handle::Handle;
use crate::history::{History, News, Writer};
use crate::live::Live;
use crate::live_files::LiveFiles;
use crate::mailbox::Mailbox;
use crate::snapshot::Installation;
use crate::state::State;
use crate::terminals::TerminalRecord;

/// The engine and the writer each need a thread to run on.
pub struct Started {
    pub installation: Arc<Installation>,
    pub engine: Engine,
    pub handle: Handle,
    pub writer: Writer,
    pub history: History,
}

/// The store is opened only once the configuration is known to be valid.
pub fn start(
    paths: Paths,
    mode: Mode,
    on_mistake: OnMistake,
    open_store: impl FnOnce() -> Result<Box<dyn Store>>,
) -> Result<Started> {
    let (mut config_file, mut config) = ConfigFile::open(&paths, mode, on_mistake)?;
    let mut store = open_store()?;
    let stored_policy = store.database().map(|database| database.policy()).transpose()?.flatten();
    config_file.fall_back_on(stored_policy, &mut config)?;
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    let installation = Arc::new(Installation { paths, mode, machine });

    let mailbox = Mailbox::default();
    let tell = || {
        let mailbox = mailbox.clone();
        move |event| mailbox.send(Command::Observe(event))
    };
    let (from_writer, from_reader, from_monitor) = (tell(), tell(), tell());
    let report = move |news| {
        from_writer(match news {
            News::Imported(transcripts) => Event::Imported(transcripts),
            News::FiguresSaved => Event::FiguresSaved,
            News::Reopened(contents) => Event::StoreReopened(contents),
            News::StatusChanged => Event::Changed,
        })
    };
    let (writer, history, contents) = Writer::open(store, installation.clone(), &config, report)?;
    let waker: Waker = Arc::new(move || from_monitor(Event::MonitorWoke));
    let finished = move |read| from_reader(Event::BackgroundRead(Box::new(read)));
    let files = LiveFiles::new(history.clone(), config.capture_text, finished);

    let now = time::now();
    let (mut inbox, mut deaths) = (Inbox::new(now), Deaths::new(&installation.paths));
    inbox.restore(contents.items, contents.began_at);
    if mode == Mode::Collector {
        deaths.begin_recording(now);
    }
    let state = State {
        live: Live::new(&installation.paths, &config, &waker, files),
        installation: installation.clone(),
        config: Arc::new(config),
        config_revision: 0,
        sessions: Arc::default(),
        inbox,
        prompts: driga_agents::offers::broker(),
        deaths,
        terminals: TerminalRecord::open(&installation.paths, mode),
        history: history.clone(),
        imported: contents.recent,
        due_at: None,
    };
    history.configure(&state.config, state.live.history_roots.clone());
    let (engine, handle) = Engine::new(state, config_file, waker, mailbox);
    Ok(Started { installation, engine, handle, writer, history })
}
