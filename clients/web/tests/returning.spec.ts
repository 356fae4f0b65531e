// What a page keeps when the user leaves it and comes back.
import type { Locator, Page } from "@playwright/test";
import { approve, button, detail, expect, loaded, logIn, open, openDemo, sessions, shelf, test } from "./support";
import { Claude, decisionOf } from "./support/claude";

const tab = (page: Page, name: string) => page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name });

async function scroll(scroller: Locator, top: number) {
  await expect.poll(() => scroller.evaluate((it) => it.scrollHeight - it.clientHeight)).toBeGreaterThan(top);
  await scroller.evaluate(
    (it, top) =>
      new Promise((done) => {
        it.addEventListener("scroll", done);
        it.scrollTo(0, top);
      }),
    top,
  );
}

/** Leaves a page in each way that there is, and checks it after each return. */
async function leaveAndReturn(page: Page, name: string, check: () => Promise<void>) {
  // History selects its first result when that takes the focus, which may happen before or after any of these steps.
  const address = () => (name === "History" ? page.url().replace(/\?session=\w+/, "") : page.url());
  const left = address();
  for (const comeBack of [
    () => page.goBack(),
    () => tab(page, name).click(),
    () => page.goBack().then(() => page.reload()),
  ]) {
    await tab(page, "Chat").click();
    await comeBack();
    await loaded(page);
    await expect.poll(address).toBe(left);
    await check();
  }
}

async function expectReloadAsks(page: Page) {
  const asked = page.waitForEvent("dialog");
  // The page begins to listen after the frame that shows the text.
  await page.evaluate(() => void requestAnimationFrame(() => setTimeout(() => setTimeout(() => location.reload()))));
  expect((await asked).type()).toBe("beforeunload");
  await (await asked).dismiss();
}

const isAt = (scroller: Locator, top: number) => () =>
  expect.poll(() => scroller.evaluate((it) => it.scrollTop)).toBe(top);

test("Back, a page's tab and a reload keep its view, filter and scroll position", async ({ home, page }) => {
  test.slow();
  await page.setViewportSize({ width: 1440, height: 500 });
  const origin = await openDemo(page, home);
  for (const [name, address, scroller] of [
    ["Flow", "/?view=timeline&find=a&range=15", ".views .scrolls"],
    ["Flow", "/?history=1", ".shelf .scrolls"],
    ["Projects", "/projects?find=api", ".project-detail"],
    ["Machines", "/machines", "main .scrolls"],
    ["Usage", "/usage?range=90", "main .scrolls"],
    ["History", "/history#agent=claude", "main .scrolls"],
  ] as const) {
    await open(page, origin + address);
    await loaded(page);
    await scroll(page.locator(scroller), 120);
    await leaveAndReturn(page, name, isAt(page.locator(scroller), 120));
  }

  await page.setViewportSize({ width: 390, height: 800 });
  await open(page, origin);
  await scroll(page.locator(".flow"), 1500);
  await leaveAndReturn(page, "Flow", isAt(page.locator(".flow"), 1500));
});

test("a diff keeps its scope and position, and closing it uncovers Flow as it was", async ({ home, page }) => {
  await page.setViewportSize({ width: 1440, height: 500 });
  await openDemo(page, home);
  await sessions(page)
    .getByRole("button", { name: /^Add rate limiting/ })
    .click();
  await button(detail(page), "Diff").waitFor();
  await scroll(page.locator(".views .scrolls"), 400);
  await button(detail(page), "Diff").click();
  await button(page, "Uncommitted").click();
  await expect(page.getByText("not yet committed")).toBeVisible();
  await scroll(page.locator(".diff-body"), 200);
  await expect(page).toHaveURL(/scope=uncommitted/);
  await page.reload();
  await expect(page.getByText("not yet committed")).toBeVisible();
  await isAt(page.locator(".diff-body"), 200)();
  await button(page, "Close the diff").click();
  await expect(button(detail(page), "Diff")).toBeVisible();
  await isAt(page.locator(".views .scrolls"), 400)();
});

test("a conversation reloads where it was being read, and opens afresh at its end", async ({ home, page }) => {
  await home.collect();
  const claude = new Claude(home, "Invoices");
  for (let number = 0; number < 80; number++) claude.finish(`Reply ${number}.`);
  await logIn(page, home);
  await sessions(page).locator("[data-row]").click();
  await button(detail(page), "Conversation").click();
  const reply = (number: number) => page.getByRole("region", { name: "Conversation" }).getByText(`Reply ${number}.`);
  await expect(reply(79)).toBeInViewport();
  await reply(30).evaluate((it) => it.scrollIntoView({ block: "center" }));
  await expect(page).toHaveURL(/[&?]at=/);
  await page.reload();
  await expect(reply(30)).toBeInViewport();
  await button(page, "Close the conversation").click();
  await button(detail(page), "Conversation").click();
  await expect(reply(79)).toBeInViewport();
});

test("a typed answer and reason outlast Open in full and other pages, in memory only", async ({ home, page }) => {
  await home.collect();
  const questions = [{ question: "Which colour?", options: [{ label: "Red" }, { label: "Blue" }] }];
  const asking = await new Claude(home, "Asking").ask("AskUserQuestion", { questions });
  const building = await new Claude(home, "Building").ask("Bash", { command: "make" });
  await logIn(page, home);
  const row = (text: string) => shelf(page).getByRole("article").filter({ hasText: text });
  await row("Asking").getByRole("textbox").fill("mauve");
  await button(row("Building"), "Give a reason").click();
  await page.keyboard.type("wrong target");
  for (const [name, typed] of [
    ["Asking", "mauve"],
    ["Building", "wrong target"],
  ] as const) {
    await button(row(name), "Open in full").click();
    await expect(page.getByRole("dialog").getByRole("textbox")).toHaveValue(typed);
    await page.getByRole("dialog").getByRole("textbox").fill(`${typed}!`);
    await button(page, "Close dialog").click();
  }
  await tab(page, "Usage").click();
  await page.goBack();

  await expect(row("Asking").getByRole("textbox")).toHaveValue("mauve!");
  await expectReloadAsks(page);
  const stored = await page.evaluate(() => {
    dispatchEvent(new Event("pagehide"));
    return JSON.stringify([{ ...sessionStorage }, { ...localStorage }, history.state, location.href]);
  });
  expect(stored).not.toMatch(/mauve|wrong/);

  await approve(button(row("Asking"), "Answer"));
  await approve(button(row("Building"), "Deny"));
  expect((await decisionOf(asking)).updatedInput.answers).toEqual({ "Which colour?": "mauve!" });
  expect((await decisionOf(building)).message).toContain("wrong target!");
});

test("a reload asks before it loses a message typed in Chat", async ({ home, page }) => {
  await home.collect();
  await logIn(page, home);
  await page.keyboard.press("c");
  const box = page.getByRole("textbox", { name: "Message" });
  await box.pressSequentially("Half a thought");
  await expectReloadAsks(page);
  await expect(box).toHaveValue("Half a thought");
});
