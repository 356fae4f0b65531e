import { useContext, useLayoutEffect, useState } from "preact/hooks";
import { client, follow, useConnection, type Watched } from "../connection";
import {
  type ChatBackend,
  type ChatEntry,
  ChatService,
  type Conversation,
  ConversationState,
  Trust,
  type WatchConversationsResponse,
} from "../gen/driga/v1/chat_service_pb";
import { Mode } from "../gen/driga/v1/envelope_pb";
import { act, explain } from "../lib/act";
import { Action, Button, Live, Shortcut } from "../ui/controls";
import { dialog } from "../ui/Dialog";
import { Icon } from "../ui/Icon";
import { Command, Empty, Loaded, Loading, Tag } from "../ui/parts";
import { visible } from "../ui/Visible";
import { Composer } from "./Composer";
import { ConfirmClose } from "./ConfirmClose";
import { ConversationList, titleOf } from "./ConversationList";
import type { Chip } from "./context";
import { Rename } from "./Rename";
import { type Box, hideChat, NEW, openChat, setDraft, wantsFocus } from "./state";
import { Transcript } from "./Transcript";
import { TrustSwitch, trustName } from "./TrustSwitch";

const SUGGESTIONS = [
  "Which agents are waiting on me?",
  "Is anything stuck, and why?",
  "What has today cost, by project?",
];

interface Followed {
  id: string;
  conversation?: Conversation | undefined;
  entries: ChatEntry[];
  live: boolean;
  error?: unknown;
}

function useConversation(id: string): Followed {
  const [followed, set] = useState<Followed>();
  useLayoutEffect(() => {
    if (id === NEW) return undefined;
    let [cursor, known]: [string, Followed] = ["", { id, entries: [], live: false }];
    const byIndex = new Map<number, ChatEntry>();
    const update = (change: Partial<Followed>) => {
      known = { ...known, ...change };
      set(known);
    };
    return follow(
      ChatService.method.watchConversation,
      () => ({ id, cursor }),
      (response) => {
        cursor = response.cursor;
        for (const entry of response.entries) byIndex.set(entry.index, entry);
        const entries = [...byIndex.values()].sort((a, b) => a.index - b.index);
        update({ conversation: response.conversation, entries, live: true, error: undefined });
      },
      { onLost: (error) => update({ live: false, error }) },
    );
  }, [id]);
  return followed?.id === id ? followed : { id, entries: [], live: false };
}

function Welcome({ backends, directory }: { backends: ChatBackend[]; directory: boolean }) {
  if (useConnection().demo) {
    return (
      <div class="scrolls welcome">
        <Empty icon="chat" title="Chat is off in the demo">
          It would use your own agent's login. To ask about your real sessions, run:
          <Command text="driga web" />
        </Empty>
      </div>
    );
  }
  const suggest = (text: string) => {
    setDraft(NEW, text);
    wantsFocus.set("message");
  };
  return (
    <div class="scrolls welcome">
      <Empty icon="chat" title="Ask about your agents">
        Chat asks before it changes anything.{" "}
        {directory
          ? "It works in the project named below."
          : "No project is selected, so it works in an empty directory."}
      </Empty>
      <div class="stack">
        {SUGGESTIONS.map((text) => (
          <Button key={text} label={text} onPress={() => suggest(text)} />
        ))}
      </div>
      <div class="chips">
        {backends.map(({ name }) => (
          <Tag key={name} tone="good">
            Uses {name}
          </Tag>
        ))}
      </div>
    </div>
  );
}

export interface DockProps {
  id: string;
  chats: Watched<WatchConversationsResponse>;
  chips: Chip[];
  /** The Chat page lists the conversations itself. */
  hasList: boolean;
}

export function Dock({ id, chats, chips, hasList }: DockProps) {
  const { conversation, entries, live: isFollowed, error } = useConversation(id);
  const live = useContext(Live) && (id === NEW || isFollowed);
  const [wantsList, setWantsList] = useState(false);
  const [showsOptions, setShowsOptions] = useState(false);
  const showsList = hasList && wantsList;
  const choose = (chosen: string, box?: Box) => {
    setWantsList(false);
    openChat(chosen, box);
  };
  const state = conversation?.state;
  const isBusy = state === ConversationState.REPLYING || state === ConversationState.WAITING;
  const isClosed = state === ConversationState.CLOSED;
  const view = chats.response?.data;
  const trust = (conversation ?? view?.conversations.find((it) => it.id === id))?.trust;
  const chat = client(ChatService);

  const stop = (keys?: string) =>
    isBusy && (
      <Action
        subject={id}
        does="stops Chat's reply"
        tone="danger"
        label="Stop"
        keys={keys}
        onPress={() => act(() => chat.stopConversation({ id }))}
      />
    );
  const body = () => {
    if (id === NEW)
      return <Welcome backends={view?.backends ?? []} directory={chips.some(({ field }) => field === "project")} />;
    if (conversation)
      return <Transcript key={id} conversation={conversation} entries={entries} retention={view?.messageRetention} />;
    return (
      <div class="scrolls">
        {error ? (
          <Empty icon="warning" title="Could not read the conversation">
            {explain(error)}
          </Empty>
        ) : (
          <Loading what="the conversation" />
        )}
      </div>
    );
  };
  return (
    <Live.Provider value={live}>
      <aside
        class={`dock ${conversation && !live ? "stale" : ""} ${showsOptions ? "" : "folded"}`}
        aria-label="Chat"
        data-chat
        tabIndex={-1}
      >
        <header class="toolbar">
          <h2 class="clip">{showsList ? "Conversations" : id === NEW ? "New conversation" : titleOf(conversation)}</h2>
          {conversation && !showsList && (
            <button
              type="button"
              class={`button when-cramped ${trust === Trust.FULL_AUTO ? "danger" : "quiet"}`}
              aria-expanded={showsOptions}
              onClick={() => setShowsOptions(!showsOptions)}
            >
              {trustName(conversation.trust)} mode
              <Icon name="unfold" />
            </button>
          )}
          {conversation && !showsList && (
            <Button
              bare
              icon="rename"
              label="Rename"
              keys="F2"
              disabled={!live}
              onPress={() => dialog.set(<Rename conversation={conversation} note={view?.titleRetention} />)}
            />
          )}
          <Button bare icon="plus" label="New" keys="Shift+N" onPress={() => choose(NEW)} />
          {hasList && (
            <Button
              bare
              icon="history"
              label="Conversations"
              keys="h"
              pressed={showsList}
              onPress={() => setWantsList(!wantsList)}
            />
          )}
          <Button bare icon="close" label="Hide Chat" keys="Escape" onPress={hideChat} />
        </header>
        <Shortcut keys="Shift+T" onPress={() => choose(NEW, "title")} />
        {showsList ? (
          <div class="scrolls" data-pane="conversations">
            <Loaded watch={chats} what="conversations">
              {(listed) => <ConversationList view={listed} current={id} onChoose={choose} />}
            </Loaded>
          </div>
        ) : (
          <>
            <div class="dock-controls">
              <TrustSwitch conversation={conversation} limit={view?.fullAutoLimit} />
              {conversation && (
                <div class="meta">
                  <span class="path clip" title={conversation.directory}>
                    Works in {visible(conversation.directory)}
                  </span>
                  <span class="end actions">
                    {stop("s Alt+s")}
                    {!isClosed && (
                      <Action
                        subject={id}
                        does="asks whether to close this conversation"
                        tone="quiet"
                        label="Close for good"
                        keys="Shift+X"
                        onPress={() => dialog.set(<ConfirmClose conversation={conversation} />)}
                      />
                    )}
                  </span>
                </div>
              )}
              {chats.response?.envelope?.mode === Mode.SNAPSHOT && (
                <p class="note">
                  No collector is running in the background, so conversations end when <code>driga web</code> does.
                </p>
              )}
            </div>
            {body()}
            <Composer
              id={id}
              chips={chips}
              isReplying={isBusy}
              isClosed={isClosed}
              mayActUnasked={id !== NEW && trust !== Trust.PROPOSE && trust !== Trust.CONFIRM}
              entries={entries}
              stop={!showsOptions && stop()}
            />
          </>
        )}
      </aside>
    </Live.Provider>
  );
}
