import type { Watched } from "../connection";
import type { WatchConversationsResponse } from "../gen/driga/v1/chat_service_pb";
import type { Route } from "../lib/route";
import { Button } from "../ui/controls";
import { Loaded } from "../ui/parts";
import { ConversationList } from "./ConversationList";
import { NEW, openChat } from "./state";

export function ChatPage({ route, chats }: { route: Route; chats: Watched<WatchConversationsResponse> }) {
  return (
    <div class="scrolls" data-pane="first">
      <div class="page narrow">
        <header class="page-heading">
          <h1>Chat</h1>
          <span class="without-dock">
            <Button icon="plus" label="Start a conversation" onPress={() => openChat(NEW)} />
          </span>
        </header>
        <div class="panel">
          <Loaded watch={chats} what="conversations">
            {(view) => <ConversationList view={view} current={route.chat} onChoose={openChat} />}
          </Loaded>
        </div>
      </div>
    </div>
  );
}
