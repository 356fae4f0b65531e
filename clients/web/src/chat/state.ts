// What the dock remembers while it is hidden. None of it goes to browser storage.

import { type Conversation, ConversationState } from "../gen/driga/v1/chat_service_pb";
import { adjust, go, route } from "../lib/route";
import { Store } from "../lib/store";
import { leaveControl } from "../lib/typing";
import type { Place } from "./context";

/** Stands in the address for a conversation that has yet to start. */
export const NEW = "new";

export const drafts = new Store<Record<string, string>>({});
export const setDraft = (id: string, text: string) => drafts.set({ ...drafts.value, [id]: text });

/** Why each conversation's draft was not sent. */
export const failures = new Store<Record<string, string | undefined>>({});
export const setFailure = (id: string, why: string | undefined) => failures.set({ ...failures.value, [id]: why });

/** Set when the user opens the dock, and cleared by the text box as it takes the focus. */
export const wantsFocus = new Store<Box | undefined>(undefined);
export type Box = "message" | "title";

let lastShown = NEW;
let opener: Element | null = null;

export function openChat(id: string, box: Box = "message"): void {
  if (!document.activeElement?.closest(".dock")) opener = document.activeElement;
  if (id === NEW) setFailure(NEW, undefined);
  adjust({ chat: id });
  wantsFocus.set(box);
}

/** Opens a conversation that works in the selected checkout: the one last shown, the newest, or else a new one. */
export function openChatIn(place: Place | undefined, conversations: Conversation[]): void {
  const last = route.value.chat ?? lastShown;
  const there = conversations.filter(
    ({ state, project }) =>
      state !== ConversationState.CLOSED && project?.path === place?.path && project?.worktree === place?.worktree,
  );
  const hasUnsentStart = last === NEW && !!drafts.value[NEW];
  const stays = !place || hasUnsentStart || there.some(({ id }) => id === last);
  openChat(stays ? last : (there[0]?.id ?? NEW));
}

export function hideChat(): void {
  lastShown = route.value.chat ?? lastShown;
  if (route.value.page === "chat" && !route.value.chat) go({ page: "flow" });
  else adjust({ chat: undefined });
  if (opener instanceof HTMLElement) opener.focus();
  leaveControl();
}
