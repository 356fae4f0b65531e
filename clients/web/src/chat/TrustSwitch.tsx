import { useContext } from "preact/hooks";
import { GuardedAction } from "../approval/GuardedAction";
import { client } from "../connection";
import { ChatService, type Conversation, ConversationState, Trust } from "../gen/driga/v1/chat_service_pb";
import { act } from "../lib/act";
import { Button, Live, Switch } from "../ui/controls";
import { closeDialog, Dialog, dialog } from "../ui/Dialog";
import { visible } from "../ui/Visible";
import { Timer } from "./Timer";

const MODES = [
  [Trust.PROPOSE, "Propose", "Only reads, and describes any other action for you to take."],
  [Trust.CONFIRM, "Confirm", "Reads, and asks before anything else."],
  [Trust.AUTO, "Auto", "Also acknowledges, jumps, summarizes and edits in a Git project."],
  [Trust.FULL_AUTO, "Full auto", "Runs everything without asking."],
] as const;

interface Props {
  conversation: Conversation | undefined;
  /** How long Full auto lasts, in words. */
  limit: string | undefined;
}

export const trustName = (trust: Trust) => MODES.find(([mode]) => mode === trust)?.[1] ?? "its";

function ConfirmFullAuto({ conversation: { id, directory }, limit }: Props & { conversation: Conversation }) {
  const confirm = () =>
    act(() => client(ChatService).setTrust({ id, trust: Trust.FULL_AUTO, confirmed: true })).then(closeDialog);
  const footer = (
    <>
      <Button label="Cancel" keys="n" onPress={closeDialog} />
      <GuardedAction
        subject={id}
        does="turns on Full auto"
        tone="destroy"
        label="Turn on Full auto"
        keys="y"
        onPress={confirm}
      />
    </>
  );
  return (
    <Dialog title="Turn on Full auto?" footer={footer}>
      <p>
        Chat will run shell commands, edit files, answer your agents' prompts and kill processes <b>without asking</b>.
        It works in <code>{visible(directory)}</code>, and can reach whatever you can.
      </p>
      <p>
        Full auto ends after {limit ?? "a time limit"}, or sooner if you change the mode, stop Chat or close the
        conversation.
      </p>
    </Dialog>
  );
}

/** Every conversation starts in Confirm, so there is nothing to choose before it has started. */
export function TrustSwitch({ conversation, limit }: Props) {
  const live = useContext(Live);
  const trust = conversation?.trust ?? Trust.CONFIRM;
  const choose = (chosen: Trust) => {
    if (!conversation || chosen === trust) return;
    if (chosen === Trust.FULL_AUTO) dialog.set(<ConfirmFullAuto conversation={conversation} limit={limit} />);
    else act(() => client(ChatService).setTrust({ id: conversation.id, trust: chosen }));
  };
  const until = conversation?.fullAutoUntil;
  return (
    <div class={`trust ${trust === Trust.FULL_AUTO ? "full-auto" : ""}`}>
      <Switch
        label="Trust mode"
        keys="m"
        subject={`${conversation?.id} ${trust}`}
        does={(mode) => `switches Chat to ${mode}`}
        options={MODES.map(([mode, name]) => [mode as Trust, name] as const)}
        value={trust}
        onChange={choose}
        disabled={!live || !conversation || conversation.state === ConversationState.CLOSED}
      />
      <p class="note">
        {MODES.find(([mode]) => mode === trust)?.[2]}{" "}
        {until && (
          <b>
            <Timer until={until} /> left
          </b>
        )}
      </p>
    </div>
  );
}
