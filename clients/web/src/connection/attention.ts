// Tells the collector that the user is here, so that it may hold a prompt whose dialog Claude then hides.
import { PromptService } from "../gen/driga/v1/prompt_service_pb";
import { client } from "./calls";
import { follow } from "./watches";

const REPORT_EVERY_MS = 2000;

export function reportAttention() {
  let viewerId = "";
  let isOpen = false;
  let reportedAt: number | undefined;
  // One after another, so that a blur is never overtaken by the input before it.
  let reports: Promise<unknown> = Promise.resolve();

  const report = (attending: boolean) => {
    reportedAt = attending ? performance.now() : undefined;
    const request = { viewerId, attending };
    // A failure means that the watch has closed, which ends the attention too.
    reports = reports.then(() => client(PromptService).reportAttention(request)).catch(() => {});
  };
  const newViewer = () => {
    [viewerId, isOpen, reportedAt] = [crypto.randomUUID(), false, undefined];
    return { viewerId };
  };
  const setOpen = (open: boolean) => () => {
    isOpen = open;
  };
  follow(PromptService.method.watchPrompts, newViewer, setOpen(true), { onLost: setOpen(false) });

  const onInput = () => {
    const isDue = reportedAt === undefined || performance.now() - reportedAt > REPORT_EVERY_MS;
    if (isOpen && isDue && document.hasFocus()) report(true);
  };
  for (const input of ["keydown", "pointerdown", "wheel"]) {
    addEventListener(input, onInput, { capture: true, passive: true });
  }
  addEventListener("blur", () => isOpen && reportedAt !== undefined && report(false));
}
