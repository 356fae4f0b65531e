// No run of ordinary words may decide, widen trust, stop or acknowledge.
import type { Page } from "@playwright/test";
import { ChatService } from "../src/gen/driga/v1/chat_service_pb";
import { approve, button, dock, expect, logIn, say, shelf, test } from "./support";
import { Claude, decisionOf, prepareRealClaude } from "./support/claude";
import { decisions, prose, settled, skipGuards } from "./support/prose";
import { call, credentials } from "./support/wire";

const row = (page: Page, about: string) => shelf(page).getByRole("article").filter({ hasText: about });
const QUESTION = { questions: [{ question: "Which colour?", options: [{ label: "Red" }, { label: "Blue" }] }] };

/** Returns to an address without a reload, and closes whatever the last sentence opened. */
async function returnTo(page: Page, address: string) {
  await page.keyboard.press("Escape");
  do await page.keyboard.press("Escape");
  while (await page.getByRole("dialog").count());
  await page.evaluate((address) => {
    (document.activeElement as HTMLElement).blur();
    history.replaceState(null, "", address);
    dispatchEvent(new PopStateEvent("popstate"));
  }, address);
}

/** Types each sentence afresh in each state, while `meanwhile` changes what is on the screen. */
async function typeEverywhere(
  page: Page,
  states: Record<string, () => Promise<unknown>>,
  meanwhile: () => Promise<unknown>,
) {
  const [sent, address] = [decisions(page), page.url()];
  // A sentence that starts with "c" opens Chat and is a message, which decides nothing in Confirm.
  await page.route(/StartConversation|SendMessage/, (route) => route.abort());
  for (const [index, [name, enter]] of Object.entries(states).entries()) {
    for (const [at, sentence] of prose(index + 1, 7).entries()) {
      await returnTo(page, address);
      await enter();
      await settled(page);
      await Promise.all([page.keyboard.type(sentence), at === 8 && meanwhile()]);
      expect(sent, `${JSON.stringify(sentence)} ${name}`).toEqual([]);
    }
  }
}

test("prose typed anywhere on Flow decides nothing, while prompts come and go", async ({ home, page }) => {
  await home.collect();
  const [passing, resting] = [new Claude(home, "Passing"), new Claude(home, "Resting")];
  await new Claude(home, "Building").ask("Bash", { command: "make" });
  await new Claude(home, "Asking").ask("AskUserQuestion", QUESTION);
  await logIn(page, home);
  await skipGuards(page);
  resting.finish("Done.");
  await expect(row(page, "Resting")).toBeVisible();
  const select = () => page.getByRole("button", { name: /^Resting/ }).click();
  let hook: Awaited<ReturnType<Claude["ask"]>> | undefined;
  const comeOrGo = async () => {
    hook = hook ? void (await hook.stop()) : await passing.ask("Bash", { command: "make clean" });
    if (!hook) passing.status("busy");
  };
  const states = {
    "on a prompt": () => row(page, "Building").focus(),
    "on Allow": () => button(row(page, "Building"), "Allow").focus(),
    "on a prompt in full": () => button(row(page, "Building"), "Open in full").click(),
    "on a chosen answer": () => row(page, "Asking").getByRole("radio", { name: "Blue" }).click(),
    "on an unread item": () => row(page, "Resting").focus(),
    "on a session": select,
    "in a conversation that waits on a prompt": async () => {
      await button(row(page, "Building"), "Conversation").click();
      await expect(button(page.getByRole("region", { name: "Waiting" }), "Allow")).toBeVisible();
    },
    "in the dialog that stops a session": async () => {
      await select();
      await button(page, "Stop").click();
      await expect(page.getByRole("dialog")).toContainText("asked to exit");
    },
  };
  await typeEverywhere(page, states, comeOrGo);
});

test("prose typed anywhere in Chat decides nothing, while cards come and go", async ({ home, page }) => {
  await prepareRealClaude(home);
  await home.collect();
  const origin = await logIn(page, home);
  await skipGuards(page);
  await page.keyboard.press("c");
  await say(page, Array.from({ length: 8 }, (_, index) => `%bash(touch file-${index})`).join(" "));
  const waiting = dock(page).getByRole("article").filter({ hasText: "action waiting" });
  const box = dock(page).getByRole("textbox", { name: "Message" });

  await approve(button(waiting.filter({ hasText: "file-0" }), "Allow"));
  await expect(waiting).toContainText("file-1");
  await settled(page);
  await page.keyboard.type("try a");
  await expect(box).toHaveValue("try a");
  await expect(page).toHaveURL(/chat=(?!new)/);

  const [id, headers] = [new URL(page.url()).searchParams.get("chat") ?? "", await credentials(page)];
  let cardId = "";
  const onCard = (enter: () => Promise<unknown>) => async () => {
    cardId = (await button(waiting, "Deny").getAttribute("data-subject"))?.split(" ")[0] ?? "";
    await enter();
  };
  const replaceCard = async () => {
    const { code } = await call(origin, ChatService.method.decideCard, headers, { id, cardId, allow: false });
    expect(code).toBe(0);
  };
  const states = {
    "on the messages": onCard(() => dock(page).getByRole("log").focus()),
    "on Allow": onCard(() => button(waiting, "Allow").focus()),
    "on a trust mode": onCard(() => button(dock(page), "Auto").focus()),
    "in the dialog for Full auto": onCard(() => button(dock(page), "Full auto").click()),
    "in the dialog that closes it": onCard(() => button(dock(page), "Close for good").click()),
  };
  await typeEverywhere(page, states, replaceCard);
});

test("prose is never sent to a conversation that acts without asking", async ({ home, page }) => {
  await prepareRealClaude(home);
  await home.collect();
  await logIn(page, home);
  await page.keyboard.press("c");
  await say(page, "%say(Ready.)");
  await button(dock(page), "Auto").click();
  await expect(button(dock(page), "Auto")).toHaveAttribute("aria-pressed", "true");
  const sent: string[] = [];
  page.on("request", (request) => request.url().endsWith("/SendMessage") && sent.push(request.url()));
  const box = dock(page).getByRole("textbox", { name: "Message" });
  await button(dock(page), "Hide Chat").click();
  await page.keyboard.type("can you delete it\n\nnow\n", { delay: 20 });
  await expect(dock(page).getByText("Press Tab to write")).toBeFocused();

  await page.keyboard.press("Escape");
  await page.keyboard.press("h");
  await dock(page)
    .getByRole("button", { name: /idle|replying/ })
    .focus();
  await page.keyboard.type("\nremove it\n", { delay: 20 });
  await expect(box).toHaveValue("");
  expect(sent).toEqual([]);

  await page.keyboard.press("Tab");
  await page.keyboard.type("%say(Meant.)\n");
  await expect(dock(page).getByText("Meant.", { exact: true })).toBeVisible();
  await button(dock(page), "Hide Chat").click();
  await button(page, "Ask").click();
  await expect(box).toBeFocused();
});

for (const place of ["its row", "the dialog"]) {
  test(`a reason being typed in ${place} stays when its prompt is answered elsewhere`, async ({ home, page }) => {
    await home.collect();
    const claude = new Claude(home, "First");
    const first = await claude.ask("Bash", { command: "npm install" });
    const second = await new Claude(home, "Second").ask("Bash", { command: "make deploy" });
    await logIn(page, home);
    const sent = decisions(page);
    if (place === "the dialog") await button(row(page, "npm install"), "Open in full").click();
    const within = place === "the dialog" ? page.getByRole("dialog") : row(page, "npm install");
    await button(within, "Give a reason").click();
    await page.keyboard.type("No, please ");
    await home.driga(`prompts deny ${(await home.data("prompts")).prompts[0].id}`);
    await first.status;
    claude.status("busy");
    await expect(within.getByRole("alert")).toContainText("your text was not sent");
    await settled(page);
    await page.keyboard.type("use yarn\n");
    await expect(within.getByRole("textbox")).toHaveValue("No, please use yarn");
    expect(sent).toEqual([]);

    await page.keyboard.press("Escape");
    await expect(row(page, "npm install")).toHaveCount(0);
    await approve(button(row(page, "make deploy"), "Deny"));
    expect(await decisionOf(second)).toMatchObject({ behavior: "deny" });
  });
}

test("a message being typed stays when its conversation is closed elsewhere", async ({ home, page }) => {
  await prepareRealClaude(home);
  await home.collect();
  const origin = await logIn(page, home);
  await page.keyboard.press("c");
  await say(page, "%say(Ready.)");
  await expect(page).toHaveURL(/chat=(?!new)/);
  const box = dock(page).getByRole("textbox", { name: "Message" });
  await box.pressSequentially("one more ");
  const id = new URL(page.url()).searchParams.get("chat") ?? "";
  await call(origin, ChatService.method.closeConversation, await credentials(page), { id });
  await expect(dock(page)).toContainText("Your text was not sent");
  await page.keyboard.type("thing\n");
  await button(dock(page), "Start a new conversation").click();
  await expect(box).toHaveValue("one more thing");
});

test("a key arms one prompt, and the Enter for a prompt that has gone does nothing", async ({ home, page }) => {
  await home.collect();
  const claude = new Claude(home, "First");
  await claude.ask("Bash", { command: "make" });
  const second = await new Claude(home, "Second").ask("Bash", { command: "make clean" });
  await logIn(page, home);
  const sent = decisions(page);
  await row(page, "First").focus();
  await settled(page);
  await page.keyboard.press("y");
  await expect(page.getByText("Enter allows Bash for First · Esc cancels")).toBeVisible();
  claude.status("busy");
  await expect(row(page, "Second")).toBeFocused();
  await settled(page);
  await page.keyboard.press("Enter");
  await expect(page.getByRole("dialog")).toHaveCount(0);

  await page.keyboard.type("why");
  await expect(page.getByText("Typing is ignored here. Press Esc")).toBeVisible();
  await page.keyboard.press("Escape");
  // A key that is held down repeats.
  await page.keyboard.down("y");
  await page.keyboard.down("y");
  await page.keyboard.up("y");
  await page.keyboard.press("Enter");
  expect(sent).toEqual([]);

  await page.keyboard.press("Escape");
  await page.keyboard.type("vjy\n");
  expect(await decisionOf(second)).toEqual({ behavior: "allow" });
});

test("Enter sends a reason or an answer at once, and Tab leads from a reason to Deny", async ({ home, page }) => {
  await home.collect();
  const denied = await new Claude(home, "Installing").ask("Bash", { command: "npm install" });
  const questions = [...QUESTION.questions, { question: "Which size?", options: [] }];
  const asked = await new Claude(home, "Asking").ask("AskUserQuestion", { questions });
  await page.clock.install();
  await logIn(page, home);
  await row(page, "Installing").focus();
  // From here on, whatever moves ignores presses for good.
  await page.clock.pauseAt(Date.now() + 60_000);
  await page.keyboard.type("N\nuse yarn");
  await page.keyboard.press("Tab");
  await expect(button(row(page, "Installing"), "Deny")).toBeFocused();
  await page.keyboard.press("Shift+Tab");
  await page.keyboard.press("Enter");
  expect(await decisionOf(denied)).toMatchObject({ behavior: "deny", message: expect.stringMatching(/: use yarn$/) });

  await row(page, "Asking").getByRole("textbox").first().click();
  await page.keyboard.type("Green\nLarge\n");
  expect((await decisionOf(asked)).updatedInput.answers).toEqual({ "Which colour?": "Green", "Which size?": "Large" });
});
