// What the dock remembers while it is hidden. None of it goes to browser storage.

import { adjust, go, route } from "../lib/route";
import { Store } from "../lib/store";

/** Stands in the address for a conversation that has yet to start. */
export const NEW = "new";

export const drafts = new Store<Record<string, string>>({});
export const setDraft = (id: string, text: string) => drafts.set({ ...drafts.value, [id]: text });

/** Set when the user opens the dock, and cleared by the text box as it takes the focus. */
export const wantsFocus = new Store<Box | undefined>(undefined);
export type Box = "message" | "title";

let lastShown = NEW;
let opener: Element | null = null;

export function openChat(id = route.value.chat ?? lastShown, box: Box = "message"): void {
  if (!document.activeElement?.closest(".dock")) opener = document.activeElement;
  adjust({ chat: id });
  wantsFocus.set(box);
}

export function hideChat(): void {
  lastShown = route.value.chat ?? lastShown;
  if (route.value.page === "chat" && !route.value.chat) go({ page: "flow" });
  else adjust({ chat: undefined });
  if (opener instanceof HTMLElement) opener.focus();
}
