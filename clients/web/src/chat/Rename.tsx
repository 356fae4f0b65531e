import { useEffect, useRef, useState } from "preact/hooks";
import { client } from "../connection";
import { ChatService, type Conversation } from "../gen/driga/v1/chat_service_pb";
import { explain } from "../lib/act";
import { Button } from "../ui/controls";
import { closeDialog, Dialog } from "../ui/Dialog";
import { TitleBox } from "./TitleBox";

interface Props {
  conversation: Conversation;
  /** Set when the title will not outlast a restart. */
  note: string | undefined;
}

export function Rename({ conversation, note }: Props) {
  const box = useRef<HTMLInputElement>(null);
  const [title, setTitle] = useState(conversation.title ?? "");
  const [failure, setFailure] = useState<string>();
  useEffect(() => {
    box.current?.focus();
    box.current?.select();
  }, []);
  const save = () =>
    client(ChatService)
      .renameConversation({ id: conversation.id, title })
      .then(closeDialog, (error) => setFailure(explain(error)));
  const footer = (
    <>
      <Button label="Cancel" onPress={closeDialog} />
      <Button tone="primary" label="Rename" onPress={save} />
    </>
  );
  return (
    <Dialog title="Rename this conversation" footer={footer}>
      <TitleBox box={box} placeholder="Title" title={title} onChange={setTitle} onEnter={save} />
      {note && <p class="note">{note}</p>}
      {failure && (
        <p class="callout caution" role="alert">
          {failure}
        </p>
      )}
    </Dialog>
  );
}
