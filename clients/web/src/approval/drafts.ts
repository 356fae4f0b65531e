// What the user has chosen or typed in each prompt. Every place that shows a prompt shares it. It is live text, so
// it stays in memory.

import { Store, usePart } from "../lib/store";
import type { Answer } from "./Asked";

export interface Draft {
  /** By the question's place. */
  answers: Record<number, Answer>;
  /** Set while the box for a reason is open. */
  reason?: string | undefined;
}

const BLANK: Draft = { answers: {} };

/** By prompt. */
export const promptDrafts = new Store<Record<string, Draft>>({});

export const hasText = ({ answers, reason }: Draft = BLANK) =>
  !!reason?.trim() || Object.values(answers).some(({ own }) => own.trim());

export function useDraft(id: string): [Draft, (change: Partial<Draft>) => void] {
  const change = (change: Partial<Draft>) =>
    promptDrafts.set({ ...promptDrafts.value, [id]: { ...BLANK, ...promptDrafts.value[id], ...change } });
  return [usePart(promptDrafts, (all) => all[id] ?? BLANK), change];
}
