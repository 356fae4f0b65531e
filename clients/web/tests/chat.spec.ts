import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { approve, button, connection, dock, expect, logIn, say, shelf, test } from "./support";
import { expectAccessible } from "./support/axe";
import { Claude, prepareRealClaude } from "./support/claude";
import { prepareRealCodex } from "./support/codex";

const card = (page: Page, about: string) => dock(page).getByRole("article").filter({ hasText: about });

/** Everything that the browser keeps for the page. */
async function stored(page: Page): Promise<string> {
  const rest = await page.evaluate(async () => [
    { ...sessionStorage },
    await caches.keys(),
    history.state,
    location.href,
  ]);
  return JSON.stringify([await page.context().storageState({ indexedDB: true }), rest]);
}

test.beforeEach(({ home }) => prepareRealClaude(home));

test("a conversation streams, asks with cards, and leaves no text in the browser", async ({ home, page }) => {
  await home.git("init -q -b main");
  await home.collect();
  new Claude(home, "Tidy the parser");
  await logIn(page, home);
  await page.getByRole("button", { name: "Tidy the parser" }).click();
  await page.keyboard.press("c");
  await expect(dock(page).getByRole("list", { name: "Context" })).toContainText(/Flow.*Tidy the parser.*project/);
  await dock(page).getByRole("textbox", { name: "Title" }).fill("Marmalade title");
  await say(page, "%tool(mcp__driga__agents {}) %bash(touch allowed) %bash(touch denied) %say(**Marmalade** reply)");

  await expect(card(page, "touch allowed")).toContainText("action waiting");
  await expect(page).toHaveTitle(/^\(1\)/);
  await expectAccessible(page);
  expect(existsSync(join(home.project, "allowed"))).toBe(false);
  await approve(button(card(page, "touch allowed"), "Allow"));
  await approve(button(card(page, "touch denied"), "Deny"));
  await expect(dock(page).getByRole("strong").filter({ hasText: "Marmalade" })).toBeVisible();
  await expect(dock(page).getByText("answered by Claude Code")).toBeVisible();
  expect(["allowed", "denied"].map((name) => existsSync(join(home.project, name)))).toEqual([true, false]);

  const tool = dock(page).getByRole("article", { name: /^Action: .*agents/ });
  await expect(tool).toBeHidden();
  await dock(page).getByText("Tools used").click();
  await expect(tool).toContainText("Tidy the parser");

  await dock(page).getByRole("textbox", { name: "Message" }).fill("Marmalade draft");
  expect(await stored(page)).toContain("driga.login");
  expect(await stored(page)).not.toMatch(/marmalade|touch/i);
  await page.reload();
  await expect(dock(page).getByRole("heading")).toHaveText("Marmalade title");
  await expect(dock(page).getByText("answered by Claude Code")).toHaveCount(1);
});

test("each reply names the program that wrote it", async ({ home, page }) => {
  await prepareRealCodex(home);
  await home.collect();
  await logIn(page, home);
  await page.keyboard.press("c");
  await say(page, "%say(First.)");
  await expect(dock(page).getByText("First.", { exact: true })).toBeVisible();
  home.write(".config/driga/config.toml", "chat.backend = 'codex'");
  await expect.poll(() => home.driga("config show")).toContain('backend = "codex"');
  await say(page, '[[call: driga.Write {"file_path": "notes.md", "content": "Hello"}]]');
  await approve(button(card(page, "notes.md"), "Allow"));
  await expect(dock(page).getByText(/^answered by/)).toHaveText(["answered by Claude Code", "answered by Codex"]);
});

test("a removed chip is left out, and a reference selects its session", async ({ home, page }) => {
  await home.collect();
  new Claude(home, "Tidy the parser");
  await logIn(page, home);
  const { id } = (await home.data("agents")).sessions[0];
  await page.getByRole("button", { name: "Tidy the parser" }).click();
  await page.keyboard.press("c");
  await button(dock(page), "Remove the session from the context").click();
  await say(page, "%say(Noted.)");
  await expect(dock(page).getByText("Noted.", { exact: true })).toBeVisible();
  expect(home.read("model")).not.toContain(id);
  await button(dock(page), "New").click();
  await page.reload();
  await expect(dock(page).getByRole("list", { name: "Context" })).toContainText("Tidy the parser");
  await say(page, "%say(Noted.)");
  await expect.poll(() => home.read("model")).toContain(id);

  await button(page, "Close the detail").click();
  await say(page, `%tool(mcp__driga__agents {}) %say(Look at ${id}.)`);
  await dock(page).getByRole("link", { name: "Tidy the parser" }).click();
  await expect(page.getByRole("region", { name: "Session detail" })).toContainText(id);
});

test("Full auto is confirmed, Stop ends it, and a conversation outlasts a restart", async ({ home, page }) => {
  const collector = await home.collect();
  await logIn(page, home);
  await page.getByRole("link", { name: "Chat" }).click();
  await say(page, "%say(Ready.)");
  await button(dock(page), "Full auto").click();
  await expect(button(dock(page), "Confirm")).toHaveAttribute("aria-pressed", "true");
  await approve(button(page.getByRole("dialog"), "Turn on Full auto"));
  await expect(dock(page)).toContainText(/\d+.* left/);
  await expectAccessible(page);

  await say(page, `%bash(touch ${home.project}/unasked) %hang(Half a thought)`);
  await expect(dock(page).getByText("Half a thought", { exact: true })).toBeVisible();
  expect(existsSync(join(home.project, "unasked"))).toBe(true);
  await button(dock(page), "Stop").click();
  await expect(button(dock(page), "Confirm")).toHaveAttribute("aria-pressed", "true");

  await collector.stop();
  await expect(button(dock(page), "Close for good")).toBeDisabled();
  await home.collect();
  await expect(connection(page)).toHaveText(/live/);
  await say(page, "%say(Still here.)");
  await expect(dock(page).getByText("Still here.", { exact: true })).toHaveCount(1);
  const asking = page.getByRole("dialog", { name: "Close this conversation?" });
  await button(dock(page), "Close for good").click();
  await expectAccessible(page);
  await button(asking, "Cancel").click();
  await say(page, "%say(Not closed.)");
  await expect(dock(page).getByText("Not closed.", { exact: true })).toBeVisible();
  await button(dock(page), "Close for good").click();
  await approve(button(asking, "Close conversation"));
  await expect(page.getByRole("list", { name: "Conversations" })).toContainText("closed");
});

test("a card for one of Driga's own actions shows its target, and acts only when allowed", async ({ home, page }) => {
  await home.collect();
  const { process: agent } = new Claude(home, "Resting").finish("Done.");
  await logIn(page, home);
  await expect(page.getByRole("button", { name: /^Resting.*idle/ })).toBeVisible();
  const { id } = (await home.data("agents")).sessions[0];
  await page.keyboard.press("c");
  await say(page, `%tool(mcp__driga__kill_agent {"session_id": "${id}"}) %say(Over.)`);
  await expect(card(page, "action waiting")).toContainText(new RegExp(`Resting.*SIGTERM.*${agent.child.pid}`));
  await expectAccessible(page);
  expect(agent.child.signalCode).toBeNull();
  await approve(button(card(page, "Resting"), "Allow"));
  await agent.status;
  expect(agent.child.signalCode).toBe("SIGTERM");
  await expect(card(page, "Resting")).toContainText(/succeeded.*decided by you/);
  await expect(card(page, "Resting").getByText(/^Ended /)).toBeVisible();
  await expect(card(page, "Resting").getByText('"schema"')).toBeHidden();
});

test("a waiting card needs you, unless a peer is chosen", async ({ home, newHome, page }) => {
  const peer = newHome();
  await Promise.all([home.collect(), peer.collect()]);
  await home.driga(`fleet add ${await peer.driga("fleet enroll --listen 127.0.0.1:0")} --name attic`);
  await new Claude(peer, "Far away").ask("Bash", { command: "make" });
  await logIn(page, home);
  await page.keyboard.press("c");
  await say(page, "%bash(touch asked) %say(Over.)");
  for (const [machine, count] of Object.entries({ attic: 1, local: 1, "": 2 })) {
    await page.getByRole("combobox", { name: "Machine" }).selectOption(machine);
    await expect(page.getByRole("contentinfo")).toContainText("action waiting");
    await expect(page.getByRole("main").getByText("Far away").first()).toBeVisible({ visible: machine !== "local" });
    await expect(shelf(page).getByRole("article")).toHaveCount(count);
    await expect(page).toHaveTitle(`(${count}) Flow · Driga`);
  }
});

test("Chat works in the selected session's own checkout, and keeps each draft", async ({ home, page }) => {
  await home.git("init -q -b main");
  await home.git("commit -q --allow-empty -m Start");
  await home.git("worktree add -q ../fix");
  await home.git("init -q ../other");
  await home.collect();
  for (const name of ["project", "fix", "other"]) new Claude(home, `In ${name}`, join(home.path, name));
  await logIn(page, home);
  const select = (name: string) => page.getByRole("button", { name: new RegExp(`^In ${name}`) }).click();
  const chip = dock(page)
    .getByRole("listitem")
    .filter({ hasText: /^project/ });
  const box = dock(page).getByRole("textbox", { name: "Message" });

  await select("fix");
  await page.keyboard.press("c");
  await say(page, "%say(Ready.)");
  await expect(dock(page)).toContainText(`Works in ${home.path}/fix`);
  await box.fill("half a thought");
  await select("other");
  await expect(chip).toContainText("project (fix)");
  for (const name of ["other", "project"]) {
    await select(name);
    await page.keyboard.press("c");
    await expect(dock(page).getByRole("heading")).toHaveText("New conversation");
    await expect(chip).toHaveText(`project${name}`);
    await say(page, "%say(Ready.)");
    await expect(dock(page)).toContainText(`Works in ${home.path}/${name}`);
  }
  await select("fix");
  await page.keyboard.press("c");
  await expect(dock(page)).toContainText(`Works in ${home.path}/fix`);
  await expect(box).toHaveValue("half a thought");
});

test("Chat's keys need Enter, and a switch to Propose leaves no card to allow", async ({ home, page }) => {
  await home.collect();
  await logIn(page, home);
  await page.keyboard.press("c");
  await say(page, "%bash(touch allowed) %bash(touch proposed) %say(Over.)");
  await expect(button(card(page, "touch allowed"), "Allow")).toBeEnabled();
  await dock(page).getByRole("textbox", { name: "Message" }).press("Alt+y");
  await expect(page.getByText("Enter allows Bash for Chat")).toBeVisible();
  await page.keyboard.press("Enter");
  await expect(card(page, "touch proposed")).toContainText("action waiting");
  await button(dock(page), "Propose").click();
  await expect(card(page, "touch proposed")).toContainText("denied");
  await expect(button(dock(page), "Allow")).toHaveCount(0);
});

test("a queued message waits below the reply, and each message keeps its own tools", async ({ home, page }) => {
  await home.collect();
  await logIn(page, home);
  await page.keyboard.press("c");
  await say(page, "First %bash(true) %tool(mcp__driga__agents {}) %say(One.)");
  await expect(card(page, "action waiting")).toBeVisible();
  await say(page, "Second %say(Two.)");
  await expect(dock(page).getByRole("log")).toHaveText(/action waiting.*Second.*queued$/s);
  await approve(button(card(page, "true"), "Allow"));
  const turns = dock(page).locator(".turn");
  await expect(turns).toHaveText([/^First.*Tools used.*One\.$/s, /^Second %say\(Two\.\)answered by Claude CodeTwo\.$/]);
});

test.describe("on a phone", () => {
  test.use({ viewport: { width: 390, height: 664 }, hasTouch: true, isMobile: true });

  test("the conversation has most of the screen, and a command shows with its Allow", async ({
    home,
    newHome,
    page,
  }) => {
    const peer = newHome();
    await Promise.all([home.collect(), peer.collect()]);
    await home.driga(`fleet add ${await peer.driga("fleet enroll --listen 127.0.0.1:0")} --name attic`);
    await logIn(page, home);
    await button(page, "Ask").tap();
    await expect(dock(page).getByText("Enter sends")).toBeHidden();
    await say(page, "%bash(touch asked) %say(Over.)");
    const asked = card(page, "touch asked");
    await expect(asked).toContainText("action waiting");
    for (const text of ["One", "Two", "Three"]) await say(page, `%say(${text}.)`);
    for (const [width, height] of [
      [390, 664],
      [390, 400],
      [844, 390],
      [390, 760],
    ] as const) {
      await page.setViewportSize({ width, height });
      const wanted = [
        asked.getByText("touch asked"),
        button(asked, "Allow"),
        button(dock(page), "Send"),
        button(dock(page), "Stop"),
      ];
      for (const it of wanted) await expect(it).toBeInViewport({ ratio: 1 });
      expect((await dock(page).getByRole("log").boundingBox())?.height).toBeGreaterThan(height / 2);
    }
    await expectAccessible(page);
    await button(dock(page), "Confirm mode").tap();
    await expect(button(dock(page), "Close for good")).toBeVisible();
    await expect(dock(page).getByRole("list", { name: "Context" })).toContainText("All machines");
    await approve(button(asked, "Allow"));
    await expect(dock(page).getByText("Three.", { exact: true })).toBeInViewport();
  });
});

test("a table breaks no number, however narrow the window", async ({ home, page }) => {
  await home.collect();
  await page.setViewportSize({ width: 390, height: 800 });
  await logIn(page, home);
  await page.keyboard.press("c");
  const figures = ["2027-01-04", "1,234,567", "22,333,444", "5,472,099,085", "1.2 GiB", "$1,127.33"];
  await say(page, `%say(|Day|In|Out|Cached|Memory|Cost|\n|-|-|-|-|-|-|\n|${figures.join("|")}|)`);
  const cells = dock(page).getByRole("cell");
  await expect(cells).toHaveText(figures);
  const lines = await cells.evaluateAll((all) =>
    all.map((cell) => {
      const range = document.createRange();
      range.selectNodeContents(cell);
      return new Set([...range.getClientRects()].map(({ top }) => top)).size;
    }),
  );
  expect(lines).toEqual(figures.map(() => 1));
  expect(
    await dock(page)
      .getByRole("log")
      .evaluate((log) => log.scrollWidth - log.clientWidth),
  ).toBe(0);
  await expectAccessible(page);
});

test("an error stays with its conversation, and a cleared draft stays cleared", async ({ home, page }) => {
  await home.collect();
  await logIn(page, home);
  await page.keyboard.press("c");
  const box = dock(page).getByRole("textbox", { name: "Message" });
  await box.fill("%error(400)");
  await box.press("Enter");
  await expect(dock(page).getByText("not answered")).toBeVisible();
  await expect(box).toHaveValue("%error(400)");
  await box.fill("");
  await page.reload();
  await expect(dock(page).getByText("not answered")).toBeVisible();
  await expect(box).toHaveValue("");

  await box.fill("x".repeat(101 << 10));
  await box.press("Enter");
  await expect(dock(page).getByText("A message may hold at most")).toBeVisible();
  await button(dock(page), "New").click();
  await expect(box).toHaveValue("");
  await expect(dock(page).getByRole("alert")).toHaveCount(0);
});

test("a new title outlasts a restart, and Chat quotes the settings in force", async ({ home, page }) => {
  home.write(".config/driga/config.toml", "chat.full_auto = '5m'\nchat.card_expiry = '1s'");
  const collector = await home.collect();
  await logIn(page, home);
  await page.keyboard.press("c");
  await say(page, "%bash(true) %say(Over.)");
  await expect(card(page, "expired")).toContainText("denied because you did not answer in time");
  await expect(dock(page).getByText("Over.", { exact: true })).toBeVisible();
  await button(dock(page), "Full auto").click();
  await expect(page.getByRole("dialog")).toContainText("Full auto ends after 5 minutes");
  await button(page.getByRole("dialog"), "Cancel").click();

  await button(dock(page), "Rename").click();
  await expect(page.getByRole("dialog").getByRole("textbox")).toBeFocused();
  await expectAccessible(page);
  await page.keyboard.type("Why <b>not</b>\n");
  await expect(dock(page).getByRole("heading")).toHaveText("Why <b>not</b>");
  await expect(page.getByRole("dialog")).toHaveCount(0);
  await collector.stop();
  await home.collect();
  await expect(dock(page).getByText('capture_text = "snippets"')).toHaveCount(1);
  await expect(dock(page).getByRole("heading")).toHaveText("Why <b>not</b>");
});
