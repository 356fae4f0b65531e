//! A client of `ChatService` that blocks.

use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;

use driga_proto::v1::chat_service_client::ChatServiceClient;
use driga_proto::v1::*;
use tokio::runtime::Runtime;
use tonic::transport::{Channel, Endpoint};
use tonic::{Status, Streaming};

use super::{Home, PATIENCE, Running};

/// A program that answers in Chat.
#[derive(Clone, Copy, PartialEq)]
pub enum Program {
    Claude,
    Codex,
}

/// Makes a test for each program out of each function that takes a [`Program`].
macro_rules! with_each_program {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use crate::support::chat::Program;

            #[test]
            #[ignore = "needs the real CLIs"]
            fn claude() {
                super::$name(Program::Claude);
            }

            #[test]
            #[ignore = "needs the real CLIs"]
            fn codex() {
                super::$name(Program::Codex);
            }
        }
    )+};
}
pub(crate) use with_each_program;

pub struct Client {
    runtime: Runtime,
    service: ChatServiceClient<Channel>,
}

macro_rules! call {
    ($client:expr, $method:ident, $request:expr) => {
        $client.runtime.block_on($client.service.clone().$method($request)).map(tonic::Response::into_inner)
    };
}

impl Client {
    pub fn of(home: &Home) -> Self {
        let runtime = Runtime::new().unwrap();
        Self { service: runtime.block_on(home.connect()).chat(), runtime }
    }

    /// With a private collector, which ends when the client is dropped.
    pub fn private(home: &Home) -> (Self, Running) {
        let (runtime, path) = (Runtime::new().unwrap(), home.join("pair.sock"));
        let listener = UnixListener::bind(&path).unwrap();
        let endpoint = Endpoint::from_shared(format!("unix://{}", path.display())).unwrap();
        let service = ChatServiceClient::new(runtime.block_on(endpoint.connect()).unwrap());
        let mut command = home.command(env!("CARGO_BIN_EXE_drigad"));
        command.arg("--private").stdin(OwnedFd::from(listener.accept().unwrap().0));
        (Self { runtime, service }, Running(command.spawn().unwrap()))
    }

    pub fn list(&self) -> Vec<Conversation> {
        call!(self, get_conversations, GetConversationsRequest::default()).unwrap().data.unwrap().conversations
    }

    pub fn watch_list(&self) -> impl FnMut() -> Vec<Conversation> {
        let mut stream = call!(self, watch_conversations, WatchConversationsRequest::default()).unwrap();
        move || self.next(&mut stream).unwrap().data.unwrap().conversations
    }

    pub fn try_start(&self, text: &str, title: &str, context: ChatContext) -> Result<Talk<'_>, Status> {
        let request = StartConversationRequest { text: text.into(), title: title.into(), context: Some(context) };
        Ok(self.talk(&call!(self, start_conversation, request)?.conversation.unwrap().id))
    }

    pub fn start(&self, text: &str) -> Talk<'_> {
        self.try_start(text, "", ChatContext::default()).unwrap()
    }

    pub fn start_in(&self, project: impl AsRef<std::path::Path>, text: &str) -> Talk<'_> {
        let project = Some(project.as_ref().display().to_string());
        self.try_start(text, "", ChatContext { project, ..ChatContext::default() }).unwrap()
    }

    pub fn talk(&self, id: &str) -> Talk<'_> {
        Talk { client: self, id: id.into() }
    }

    fn next<T>(&self, stream: &mut Streaming<T>) -> Option<T> {
        self.runtime.block_on(async { tokio::time::timeout(PATIENCE, stream.message()).await }).ok()?.unwrap()
    }
}

pub struct Talk<'a> {
    client: &'a Client,
    pub id: String,
}

/// A conversation as a client that follows it has it.
#[derive(Debug, Default)]
pub struct Seen {
    pub conversation: Conversation,
    pub entries: Vec<ChatEntry>,
    pub cursor: String,
}

impl Seen {
    pub fn cards(&self) -> Vec<&Card> {
        self.entries.iter().filter_map(|entry| entry.card.as_ref()).collect()
    }

    pub fn texts(&self, kind: EntryKind) -> Vec<&str> {
        self.entries.iter().filter(|entry| entry.kind() == kind).map(ChatEntry::text).collect()
    }

    pub fn states(&self) -> Vec<(EntryKind, EntryState)> {
        self.entries.iter().map(|entry| (entry.kind(), entry.state())).collect()
    }
}

impl Talk<'_> {
    pub fn send(&self, text: &str) -> Result<Conversation, Status> {
        let request = SendMessageRequest { id: self.id.clone(), text: text.into(), context: None };
        Ok(call!(self.client, send_message, request)?.conversation.unwrap())
    }

    pub fn rename(&self, title: &str) -> Result<Conversation, Status> {
        let request = RenameConversationRequest { id: self.id.clone(), title: title.into() };
        Ok(call!(self.client, rename_conversation, request)?.conversation.unwrap())
    }

    pub fn set_trust(&self, trust: Trust, confirmed: bool) -> Result<Conversation, Status> {
        let request = SetTrustRequest { id: self.id.clone(), trust: trust.into(), confirmed };
        Ok(call!(self.client, set_trust, request)?.conversation.unwrap())
    }

    pub fn decide(&self, card: &Card, allow: bool) -> Result<Conversation, Status> {
        let request = DecideCardRequest { id: self.id.clone(), card_id: card.id.clone(), allow };
        Ok(call!(self.client, decide_card, request)?.conversation.unwrap())
    }

    pub fn stop(&self) -> Conversation {
        call!(self.client, stop_conversation, StopConversationRequest { id: self.id.clone() })
            .unwrap()
            .conversation
            .unwrap()
    }

    pub fn close(&self) -> Conversation {
        call!(self.client, close_conversation, CloseConversationRequest { id: self.id.clone() })
            .unwrap()
            .conversation
            .unwrap()
    }

    fn watch(&self, cursor: &str) -> Streaming<WatchConversationResponse> {
        call!(self.client, watch_conversation, WatchConversationRequest { id: self.id.clone(), cursor: cursor.into() })
            .unwrap()
    }

    pub fn since(&self, cursor: &str) -> Vec<ChatEntry> {
        self.client.next(&mut self.watch(cursor)).unwrap().entries
    }

    #[track_caller]
    pub fn until(&self, is_wanted: impl Fn(&Seen) -> bool) -> Seen {
        let (mut stream, mut seen) = (self.watch(""), Seen::default());
        let deadline = std::time::Instant::now() + 2 * PATIENCE;
        while let Some(answer) = self.client.next(&mut stream).filter(|_| std::time::Instant::now() < deadline) {
            (seen.conversation, seen.cursor) = (answer.conversation.unwrap(), answer.cursor);
            for entry in answer.entries {
                match seen.entries.get_mut(entry.index as usize) {
                    Some(known) => *known = entry,
                    None => seen.entries.push(entry),
                }
            }
            if is_wanted(&seen) {
                return seen;
            }
        }
        panic!("the conversation never showed what was wanted; it last showed {seen:#?}");
    }

    pub fn now(&self) -> Seen {
        self.until(|_| true)
    }

    /// Waits until it is idle or has a card pending.
    #[track_caller]
    pub fn settled(&self) -> Seen {
        self.until(|seen| seen.conversation.state() != ConversationState::Replying)
    }

    #[track_caller]
    pub fn idle(&self) -> Seen {
        self.until(|seen| seen.conversation.state() == ConversationState::Idle)
    }

    #[track_caller]
    pub fn pending(&self) -> Card {
        let seen = self.settled();
        let card = seen.cards().into_iter().find(|card| card.status() == CardStatus::Pending).cloned();
        card.unwrap_or_else(|| panic!("no card is pending in {seen:#?}"))
    }

    #[track_caller]
    pub fn ask(&self, text: &str) -> Seen {
        self.send(text).unwrap();
        self.idle()
    }
}
