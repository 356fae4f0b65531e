import { approve, button, expect, logIn, shelf, test } from "./support";
import { Claude, decisionOf } from "./support/claude";

test("a snoozed prompt leaves the shelf, the title and its group, and can still be answered", async ({
  home,
  page,
}) => {
  await home.collect();
  const first = new Claude(home, "First");
  const hook = await first.ask("Bash", { command: "make" });
  await new Claude(home, "Second").ask("Bash", { command: "make" });
  await logIn(page, home);
  const rows = shelf(page).getByRole("article");
  await expect(page).toHaveTitle(/^\(2\)/);

  await rows.first().focus();
  await page.keyboard.type("zoom\nmm\nquiz\n");
  await page.keyboard.press("Escape");
  expect((await home.data("inbox")).quiet).toEqual({ snoozed_items: 0, muted_items: 0, mutes: 0 });

  await rows.first().focus();
  await page.keyboard.type("z\n");
  await expect(rows).toHaveText([/Second/]);
  await expect(page).toHaveTitle(/^\(1\)/);
  await expect(page.getByRole("banner")).toContainText("1 snoozed");
  await expect(shelf(page)).not.toContainText("identical");
  await page.keyboard.press("u");
  await expect(rows).toHaveCount(2);

  await button(rows.first(), "Snooze for an hour").click();
  await button(shelf(page), "1 snoozed").click();
  await expect(rows).toHaveText([/Second/, /First.*snoozed until/]);
  await approve(button(rows.last(), "Allow"));
  expect(await decisionOf(hook)).toEqual({ behavior: "allow" });
  first.status("busy");
  await expect(page.getByRole("banner")).not.toContainText("snoozed");
});

test("a session is muted from its row, a project from its page, and both are listed", async ({ home, page }) => {
  await home.git("init -q -b main");
  await home.collect();
  await new Claude(home, "Noisy").ask("Bash", { command: "make" });
  await logIn(page, home);
  const rows = shelf(page).getByRole("article");
  await rows.first().focus();
  await page.keyboard.type("m\n");
  await expect(shelf(page)).toContainText("Nobody needs you");
  await expect(page).toHaveTitle("Flow · Driga");
  await button(shelf(page), "1 muted (1 item)").click();
  await button(rows.filter({ hasText: "with its workers" }), "Unmute").click();
  await expect(page).toHaveTitle(/^\(1\)/);

  await page.keyboard.press("1");
  await button(page, "Mute").click();
  await expect(button(page, "Unmute")).toBeVisible();
  await expect(page).toHaveTitle("Projects · Driga");
  await page.keyboard.press("0");
  // Flow is as it was left, with what is muted unfolded.
  await button(rows.filter({ hasText: "with its worktrees" }), "Unmute").click();
  await expect(page).toHaveTitle(/^\(1\)/);
});

test("each page shows its own gaps", async ({ home, page }) => {
  const usage = { input_tokens: 10, output_tokens: 10 };
  const message = { id: "msg_1", model: "unheard-of", content: [], stop_reason: "end_turn", usage };
  const timestamp = new Date(Date.now() - 3 * 24 * 3600_000).toISOString();
  const row = { type: "assistant", sessionId: "past", cwd: home.project, timestamp, message };
  home.write(".claude/projects/-any-name/past.jsonl", `${JSON.stringify(row)}\nnot json\n`);
  await home.collect();
  await logIn(page, home);
  const gaps = page.getByRole("contentinfo").getByRole("button", { name: /\d gap/ });
  await expect(page.getByText("No agents are running")).toBeVisible();
  await expect(gaps).toHaveCount(0);
  await page.keyboard.press("3");
  await gaps.click();
  await expect(page.getByRole("dialog")).toContainText("unheard-of");
  await expect(page.getByRole("dialog")).not.toContainText("torn");
  await page.keyboard.press("Escape");
  await page.keyboard.press("0");
  await expect(gaps).toHaveCount(0);
});
