import { ConnectError } from "@connectrpc/connect";
import { Store } from "./store";
import { capital } from "./words";

/** What came of something the user did. */
export interface Notice {
  text: string;
  failed?: boolean;
  /** A shell command to offer for copying. */
  command?: string | undefined;
}

export const notice = new Store<Notice | undefined>(undefined);

export const explain = (error: unknown) => capital(ConnectError.from(error).rawMessage);

/** Runs an action, and tells the user what it returns or why it failed. True if it succeeded. */
export async function act(action: () => Promise<unknown>): Promise<boolean> {
  try {
    const outcome = await action();
    if (typeof outcome === "string") notice.set({ text: outcome });
    return true;
  } catch (error) {
    notice.set({ text: explain(error), failed: true });
    return false;
  }
}

export function copy(text: string, what: string): Promise<boolean> {
  return act(() => navigator.clipboard.writeText(text).then(() => `Copied ${what}.`));
}
