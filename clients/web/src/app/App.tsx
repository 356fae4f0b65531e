import { isValidElement } from "preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { ChatPage } from "../chat/ChatPage";
import { contextChips, selectionOf } from "../chat/context";
import { Dock } from "../chat/Dock";
import { NEW, openChatIn } from "../chat/state";
import { type Connection, useConnection, useWatch } from "../connection";
import { FlowPage, rowOf } from "../flow/FlowPage";
import { ChatService } from "../gen/driga/v1/chat_service_pb";
import { FlowService, type MachineBrief } from "../gen/driga/v1/flow_service_pb";
import { InboxService } from "../gen/driga/v1/inbox_service_pb";
import { ItemPage } from "../item/ItemPage";
import { timeZone } from "../lib/clock";
import { memo } from "../lib/memo";
import { useRoute } from "../lib/route";
import { useStore } from "../lib/store";
import { QuotaBar } from "../quota/QuotaBar";
import { ReplyDialog } from "../reply/ReplyDialog";
import { Live } from "../ui/controls";
import { closeDialog, dialog } from "../ui/Dialog";
import { useBadge } from "./badge";
import { useMachineDroppedIfGone } from "./chosenMachine";
import { Disconnected } from "./Disconnected";
import { Gate } from "./Gate";
import { later } from "./later";
import { SetupHint } from "./SetupHint";
import { StatusBar } from "./StatusBar";
import { Toast } from "./Toast";
import { TopBar } from "./TopBar";
import { UnsentTextGuard } from "./UnsentTextGuard";

// These follow their own data, so a new snapshot of Flow does not draw them again.
const OWN_DATA = {
  projects: memo(later("projects", (it) => it.ProjectsPage)),
  machines: memo(later("machines", (it) => it.MachinesPage)),
  usage: memo(later("usage", (it) => it.UsagePage)),
};
const DiffPage = memo(later("the diff", (it) => it.DiffPage));
const LogPage = memo(later("the conversation", (it) => it.LogPage));
const HistoryPage = memo(later("the history", (it) => it.HistoryPage));
const StillDock = memo(Dock);

function Viewer({ connection }: { connection: Connection }) {
  const route = useRoute();
  const { page, machine } = route;
  const live = connection.state === "live";
  const flow = useWatch(
    FlowService.method.watchFlow,
    { query: { machine, timeZone }, paceMs: 50 },
    { inFirstFrame: true, withoutGaps: page !== "flow" || !!route.diff || !!route.log },
  );
  const status = useWatch(
    InboxService.method.watchStatus,
    { query: { machine } },
    { whileHidden: true, withoutGaps: true },
  );
  const chats = useWatch(ChatService.method.watchConversations, {}, { whileHidden: true });

  // The switch must outlast a choice that the collector refuses.
  const machines = useRef<MachineBrief[]>([]);
  machines.current = flow.response?.data?.machines ?? machines.current;
  useMachineDroppedIfGone(machine, flow.error);
  const counts = status.response?.data?.counts;
  const conversations = chats.response?.data?.conversations ?? [];
  const isLost = connection.state === "reconnecting";
  const needsYou = status.response?.data?.needsYou ?? 0;
  // The connection is back a moment before its watches have answered.
  useBadge(page, needsYou, isLost || (counts && !status.live) ? "Disconnected" : undefined);
  // What a dialog asks to confirm may no longer hold once the collector is back. A reply confirms nothing, and a
  // phone reconnects whenever its user has looked something up in another app.
  const closeUnlessReplying = () =>
    (isValidElement(dialog.value) && dialog.value.type === ReplyDialog) || closeDialog();
  useEffect(() => closeUnlessReplying, [live]);

  const docked = route.chat ?? (page === "chat" ? NEW : undefined);
  const selection = selectionOf(route, rowOf(flow.response?.data, route.session)?.session, machines.current);
  const found = docked
    ? contextChips(
        route,
        selection,
        conversations.find(({ id }) => id === docked),
      )
    : [];
  const chips = useMemo(() => found, [JSON.stringify(found)]);
  const content = () => {
    if (route.diff) return <DiffPage key={route.diff} id={route.diff} scope={route.scope} />;
    if (route.log) return <LogPage id={route.log} entry={route.entry} />;
    if (route.item) return <ItemPage key={route.item} id={route.item} needsYou={needsYou} />;
    if (page === "flow") return <FlowPage route={route} flow={flow} />;
    if (page === "chat") return <ChatPage route={route} chats={chats} />;
    if (page === "history") {
      const sessions = flow.response?.data?.groups.flatMap(({ rows }) => rows.map((row) => row.session)) ?? [];
      const liveIds = sessions.flatMap((it) => (it?.live && !it.parentId ? [it.id] : [])).sort();
      return <HistoryPage route={route} liveIds={liveIds.join()} hasPeers={machines.current.length > 1} />;
    }
    const Page = OWN_DATA[page];
    return <Page route={route} />;
  };
  return (
    <Live.Provider value={live}>
      <TopBar
        route={route}
        counts={status.response?.data?.displayCounts ?? []}
        today={flow.response?.data?.today}
        missing={flow.response?.data?.displayMissing}
        machines={machines.current}
        live={status.live}
        onAsk={() => openChatIn(selection.project, conversations)}
      />
      <QuotaBar quotas={flow.response?.data?.quotas ?? []} live={flow.live} />
      {isLost && <Disconnected restartCommand={connection.restartCommand} />}
      <SetupHint hint={flow.response?.data?.displaySetupHint ?? ""} />
      <div class={`workspace on-${page} ${route.chat ? "with-chat" : ""}`}>
        <main>
          <h1 class="unseen when-covered">Chat</h1>
          {content()}
        </main>
        {docked && <StillDock id={docked} chats={chats} chips={chips} hasList={page !== "chat"} />}
      </div>
      <StatusBar
        connection={connection}
        envelope={flow.live ? flow.response?.envelope : undefined}
        isRefused={flow.error !== undefined}
        conversations={conversations}
        waiting={conversations.find(({ pendingCards }) => pendingCards > 0)}
      />
      <Toast />
      <UnsentTextGuard />
      {useStore(dialog)}
    </Live.Provider>
  );
}

export function App() {
  const connection = useConnection();
  const { state } = connection;
  if (state === "loggedOut" || state === "expired" || state === "linkRefused") return <Gate state={state} />;
  return <Viewer connection={connection} />;
}
