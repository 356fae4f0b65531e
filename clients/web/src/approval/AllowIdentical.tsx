import { client } from "../connection";
import { Client, Decision, type Prompt, PromptService } from "../gen/driga/v1/prompt_service_pb";
import { act, notice } from "../lib/act";
import { Button } from "../ui/controls";
import { closeDialog, Dialog, dialog } from "../ui/Dialog";
import { visible } from "../ui/Visible";
import { GuardedAction } from "./GuardedAction";
import { ToolInput, Warnings } from "./ToolInput";

/** `all` is fixed when the dialog opens, so that a prompt which comes later is not allowed unseen. */
function IdenticalDialog({ prompt, all }: { prompt: Prompt; all: Prompt[] }) {
  const decisions = all.map(({ id, preview }) => ({
    id,
    decision: Decision.ALLOW,
    fileVersion: preview?.fileVersion,
    client: Client.WEB,
  }));
  const allow = () =>
    act(async () => {
      const { data } = await client(PromptService).decideSeveral({ decisions });
      if (data) notice.set({ text: visible(data.displaySentence), failed: data.refusals.length > 0 });
    }).then(closeDialog);
  const footer = (
    <>
      <Button label="Cancel" keys="n" onPress={closeDialog} />
      <GuardedAction
        subject={all.map(({ id }) => id).join()}
        does={visible(`allows ${prompt.displayObject} for all ${all.length}`)}
        tone="attention"
        label="Allow them all"
        keys="y"
        onPress={allow}
      />
    </>
  );
  return (
    <Dialog title={visible(`Allow ${all.length} identical ${prompt.displayTopic} prompts?`)} footer={footer}>
      <Warnings preview={prompt.preview} />
      <ToolInput fields={prompt.fields} diff={prompt.preview?.diff} />
      <div class="part">
        <h3>Allowed once for each of</h3>
        <ul class="evidence">
          {all.map(({ id, displayAsker, cwd }) => (
            <li key={id}>
              {visible(displayAsker)}
              <span class="note">{visible(cwd ?? "")}</span>
            </li>
          ))}
        </ul>
      </div>
    </Dialog>
  );
}

/** Shows nothing unless another pending prompt asks for the same call. */
export function AllowIdentical({ prompt, pending }: { prompt: Prompt; pending: Prompt[] }) {
  const all = pending.filter(({ identicalGroup }) => identicalGroup && identicalGroup === prompt.identicalGroup);
  if (all.length < 2) return null;
  const open = () => dialog.set(<IdenticalDialog prompt={prompt} all={all} />);
  return <Button label={`All ${all.length} identical…`} keys="Shift+A" onPress={open} />;
}
