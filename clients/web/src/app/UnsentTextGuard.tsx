import { useEffect } from "preact/hooks";
import { hasText, promptDrafts } from "../approval/drafts";
import { drafts as chatDrafts } from "../chat/state";
import { useWatch } from "../connection";
import { InboxService } from "../gen/driga/v1/inbox_service_pb";
import { usePart } from "../lib/store";
import { replyDrafts } from "../reply/ReplyDialog";

const holdsText = (drafts: Record<string, string>) => Object.values(drafts).some((text) => text.trim());

/** Draws nothing. Drafts are never stored, so the browser asks before a reload or a closed tab loses one. */
export function UnsentTextGuard() {
  const hasTyped = usePart(promptDrafts, (all) => Object.values(all).some((draft) => hasText(draft)));
  const request = hasTyped ? { query: { withQuiet: true } } : null;
  const pending = useWatch(InboxService.method.watchInbox, request, { withoutGaps: true }).response?.data?.prompts;
  const hasAnswer = usePart(promptDrafts, (all) => !!pending?.some(({ id }) => hasText(all[id])));
  const hasReply = usePart(replyDrafts, holdsText);
  const hasMessage = usePart(chatDrafts, holdsText);
  const isUnsent = hasAnswer || hasReply || hasMessage;
  useEffect(() => {
    const listening = new AbortController();
    if (isUnsent) addEventListener("beforeunload", (event) => event.preventDefault(), listening);
    return () => listening.abort();
  }, [isUnsent]);
  return null;
}
