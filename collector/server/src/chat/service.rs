//! `ChatService`.

use std::sync::Arc;
use std::time::Duration;

use driga_chat::{Chat, Conversation, Host, LONGEST_MESSAGE, Message, backends, make_room};
use driga_proto::text::bytes;
use driga_proto::time::now;
use driga_proto::v1::chat_service_server::ChatService;
use driga_proto::v1::*;
use driga_words::AddWords;
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep, timeout_at};
use tonic::{Request, Response, Status};

use super::host::ChatHost;
use super::selection;
use crate::caller::Caller;
use crate::context::Context;
use crate::errors::stopping;
use crate::records::Need;
use crate::services::{Answer, HEARTBEAT, Services, Snapshots, caller};
use crate::tools::Tools;
use crate::views::conversations;

/// Each answer holds the whole of a streaming reply, so they come no faster than a screen can show them.
const STREAMING_PACE: Duration = Duration::from_millis(25);

pub struct ChatServer {
    services: Services,
    host: Arc<dyn Host>,
}

#[tonic::async_trait]
impl ChatService for ChatServer {
    type WatchConversationsStream = Snapshots<WatchConversationsResponse>;
    type WatchConversationStream = Snapshots<WatchConversationResponse>;

    async fn get_conversations(&self, request: Request<GetConversationsRequest>) -> Answer<GetConversationsResponse> {
        let (envelope, data) = self.services.get(ConversationsQuery {}, caller(&request)).await?;
        Ok(Response::new(GetConversationsResponse { envelope: Some(envelope), data: Some(data) }))
    }

    async fn watch_conversations(
        &self,
        request: Request<WatchConversationsRequest>,
    ) -> Answer<Self::WatchConversationsStream> {
        let answer = |(envelope, data)| WatchConversationsResponse { envelope: Some(envelope), data: Some(data) };
        Ok(Response::new(self.services.watch(ConversationsQuery {}, caller(&request)).map_ok(answer).boxed()))
    }

    async fn watch_conversation(
        &self,
        request: Request<WatchConversationRequest>,
    ) -> Answer<Self::WatchConversationStream> {
        let chat = self.conversation(caller(&request), &request.get_ref().id).await?;
        let last = WatchConversationResponse { cursor: request.into_inner().cursor, ..Default::default() };
        let start = (chat.follow(), last, self.services.stopping.clone());
        let answers = stream::try_unfold(start, |(mut changes, last, ending)| async move {
            let heartbeat_at = Instant::now() + HEARTBEAT;
            if last.entries.iter().any(|it| it.kind() == EntryKind::Reply && it.state() == EntryState::Streaming) {
                sleep(STREAMING_PACE).await;
            }
            loop {
                let answer = {
                    let conversation = changes.borrow_and_update();
                    let (mut entries, cursor) = conversation.since(&last.cursor);
                    entries.add_words();
                    WatchConversationResponse { conversation: Some(conversation.summary(now())), entries, cursor }
                };
                if !answer.entries.is_empty()
                    || answer.conversation != last.conversation
                    || Instant::now() >= heartbeat_at
                {
                    return Ok(Some((answer.clone(), (changes, answer, ending))));
                }
                let woken = ending.run_until_cancelled(timeout_at(heartbeat_at, changes.changed())).await;
                if let Ok(Err(_)) = woken.ok_or_else(stopping)? {
                    return Err(Status::not_found("this conversation is too old to be kept"));
                }
            }
        });
        Ok(Response::new(answers.boxed()))
    }

    async fn start_conversation(
        &self,
        request: Request<StartConversationRequest>,
    ) -> Answer<StartConversationResponse> {
        let (caller, StartConversationRequest { text, title, context }) = (caller(&request), request.into_inner());
        let selection = context.unwrap_or_default();
        let (_, message) = self.admit(caller, None, text, selection.clone()).await?;
        let begin = move |context: &Context| {
            let directory = selection::working_directory(context, &selection)?;
            Ok(Chat::new(Conversation::begin(&title, directory, |path| context.project_of(path), now())))
        };
        let chat = self.deliver(caller, message, begin).await?;
        Ok(Response::new(StartConversationResponse { conversation: Some(chat.summary()) }))
    }

    async fn send_message(&self, request: Request<SendMessageRequest>) -> Answer<SendMessageResponse> {
        let (caller, SendMessageRequest { id, text, context }) = (caller(&request), request.into_inner());
        let (chat, message) = self.admit(caller, Some(id), text, context.unwrap_or_default()).await?;
        let chat = chat.expect("an id was given");
        let chat = self.deliver(caller, message, |_| Ok(chat)).await?;
        Ok(Response::new(SendMessageResponse { conversation: Some(chat.summary()) }))
    }

    async fn rename_conversation(
        &self,
        request: Request<RenameConversationRequest>,
    ) -> Answer<RenameConversationResponse> {
        let chat = self.conversation(caller(&request), &request.get_ref().id).await?;
        chat.rename(&*self.host, &request.get_ref().title)?;
        Ok(Response::new(RenameConversationResponse { conversation: Some(chat.summary()) }))
    }

    async fn set_trust(&self, request: Request<SetTrustRequest>) -> Answer<SetTrustResponse> {
        let (caller, request) = (caller(&request), request.into_inner());
        let (trust, SetTrustRequest { id, confirmed, .. }) = (request.trust(), request);
        let find = move |it: &Context| Ok((conversations::find(it, caller, &id)?, it.config.chat.full_auto.millis()));
        let (_, (chat, full_auto_for)) = self.services.act(None, find).await?;
        match trust {
            Trust::Unspecified => return Err(Status::invalid_argument("no trust mode was given")),
            Trust::FullAuto if !confirmed => {
                return Err(Status::failed_precondition(
                    "Full auto runs every call without asking, so it must be confirmed",
                ));
            }
            _ => chat.set_trust(&self.host, trust, full_auto_for)?,
        }
        Ok(Response::new(SetTrustResponse { conversation: Some(chat.summary()) }))
    }

    async fn decide_card(&self, request: Request<DecideCardRequest>) -> Answer<DecideCardResponse> {
        let chat = self.conversation(caller(&request), &request.get_ref().id).await?;
        chat.decide(&*self.host, &request.get_ref().card_id, request.get_ref().allow).await?;
        Ok(Response::new(DecideCardResponse { conversation: Some(chat.summary()) }))
    }

    async fn stop_conversation(&self, request: Request<StopConversationRequest>) -> Answer<StopConversationResponse> {
        let chat = self.conversation(caller(&request), &request.get_ref().id).await?;
        chat.stop(&*self.host, false).await;
        Ok(Response::new(StopConversationResponse { conversation: Some(chat.summary()) }))
    }

    async fn close_conversation(
        &self,
        request: Request<CloseConversationRequest>,
    ) -> Answer<CloseConversationResponse> {
        let chat = self.conversation(caller(&request), &request.get_ref().id).await?;
        chat.stop(&*self.host, true).await;
        Ok(Response::new(CloseConversationResponse { conversation: Some(chat.summary()) }))
    }
}

impl ChatServer {
    pub fn new(tools: &Tools) -> Self {
        Self { services: tools.services.clone(), host: Arc::new(ChatHost(tools.clone())) }
    }

    async fn conversation(&self, caller: Caller, id: &str) -> Result<Chat, Status> {
        let id = id.to_owned();
        Ok(self.services.act(None, move |context| conversations::find(context, caller, &id)).await?.1)
    }

    /// Refuses a message that could not be answered, while the client still has it as its draft.
    async fn admit(
        &self,
        caller: Caller,
        id: Option<String>,
        text: String,
        selection: ChatContext,
    ) -> Result<(Option<Chat>, Message), Status> {
        if text.trim().is_empty() {
            return Err(Status::invalid_argument("the message is empty"));
        }
        if text.len() > LONGEST_MESSAGE {
            return Err(Status::invalid_argument(format!(
                "a message may hold at most {}",
                bytes(LONGEST_MESSAGE as u64)
            )));
        }
        let gather = move |context: &Context| {
            let chat = id.map(|id| conversations::find(context, caller, &id)).transpose()?;
            if chat.is_none() {
                caller.require_user(context, "use Chat")?;
            }
            chat.iter().try_for_each(|chat| chat.read(Conversation::require_open))?;
            let is_cold = !chat.as_ref().is_some_and(|chat| chat.read(Conversation::has_process));
            let (note, settings) = (selection::describe(context, &selection)?, context.config.chat.clone());
            // Even with a running process, since Chat may have been turned off meanwhile.
            let backend = backends::find(&context.paths().home, &settings).map_err(Status::from)?;
            let bounds = selection::bounds(context);
            Ok((chat, Message { text, context: note, settings, bounds, backend, is_checked: is_cold }))
        };
        let (_, (chat, message)) = self.services.act(None, gather).await?;
        if message.is_checked {
            message.backend.check().await?;
        }
        Ok((chat, message))
    }

    /// Finds room and takes it under one lock, so that messages sent at once cannot count on the same room.
    async fn deliver(
        &self,
        caller: Caller,
        message: Message,
        to: impl FnOnce(&Context) -> anyhow::Result<Chat> + Send + 'static,
    ) -> Result<Chat, Status> {
        let host = self.host.clone();
        let send = move |context: &Context| {
            let (chat, mut chats) = (to(context)?, conversations::all(context, caller)?);
            if !chat.read(Conversation::holds_slot) {
                make_room(&chats)?;
            }
            chats.insert(chat.read(|it| it.header.id.clone()), chat.clone());
            chat.send(&host, message)?;
            Ok(chat)
        };
        self.services.run(Need::default(), send).await
    }
}
