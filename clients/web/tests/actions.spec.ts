import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Page } from "@playwright/test";
import { approve, button, expect, logIn, open, shelf, test } from "./support";
import { Claude } from "./support/claude";
import type { Home } from "./support/home";

test("Stop ends a session only once it is confirmed", async ({ home, page }) => {
  await home.collect();
  const { process: agent } = new Claude(home, "Resting").finish("Done.");
  await logIn(page, home);
  await page.getByRole("button", { name: "Resting" }).click();
  const dialog = page.getByRole("dialog", { name: "Stop Resting?" });
  await button(page, "Stop").click();
  await expect(dialog).toContainText(`${agent.child.pid}`);
  await expect(dialog).toContainText("This process is asked to exit");
  await expect(dialog.getByRole("checkbox", { name: /^Force/ })).not.toBeChecked();
  await button(dialog, "Cancel").click();
  expect((await home.data("agents")).sessions).toMatchObject([{ state: "idle" }]);

  await button(page, "Stop").click();
  await approve(button(dialog, "Stop"));
  await agent.status;
  expect(agent.child.signalCode).toBe("SIGTERM");
});

test("Stop warns of a turn that it would cut short, and needs no flag", async ({ home, page }) => {
  await home.collect();
  const { process: agent } = new Claude(home, "Busy");
  await logIn(page, home);
  await page.getByRole("button", { name: /^Busy/ }).click();
  await button(page, "Stop").click();
  const dialog = page.getByRole("dialog", { name: "Stop Busy?" });
  await expect(dialog).toContainText("This session is in the middle of a turn, which will be cut short.");
  await expect(dialog).not.toContainText("--");
  await approve(button(dialog, "Stop anyway"));
  await agent.status;
  await expect(page.getByRole("region", { name: "Session detail" })).toContainText("Why it is dead");
});

test("a forced Stop asks again if a turn began after its plan was shown", async ({ home, page }) => {
  await home.collect();
  const claude = new Claude(home, "Resting").finish("Done.");
  await logIn(page, home);
  await page.getByRole("button", { name: "Resting" }).click();
  await button(page, "Stop").click();
  const dialog = page.getByRole("dialog", { name: "Stop Resting?" });
  await dialog.getByRole("checkbox", { name: /^Force/ }).check();
  await expect(dialog).toContainText("SIGKILL");
  claude.status("busy").call("Bash", { command: "make" });
  await expect.poll(async () => (await home.data("agents")).sessions).toMatchObject([{ state: "working" }]);
  await approve(button(dialog, "Stop"));
  await expect(dialog.getByRole("alert")).toHaveText(
    "The session is now in the middle of a turn, so nothing was stopped.",
  );
  await expect(dialog).toContainText("which will be cut short");
  expect((await home.data("agents")).sessions).toMatchObject([{ state: "working" }]);
  await approve(button(dialog, "Stop anyway"));
  await claude.process.status;
});

test("Jump says why it cannot, and otherwise goes to the row's own session", async ({ home, page }) => {
  const [first, second] = [
    new Claude(home, "First", home.project, true),
    new Claude(home, "Second", home.project, true),
  ];
  for (const { process } of [first, second]) {
    process.child.stdin.write("echo ready\n");
    await process.firstLine();
  }
  await home.collect();
  await second.ask("Bash", { command: "make" });
  await logIn(page, home);
  await button(shelf(page), "Jump").click();
  await expect(page.getByRole("alert")).toContainText(`--resume ${second.id}`);

  home.write("jumps/log", "");
  home.write(".config/driga/config.toml", `jump_command = 'echo $DRIGA_PID >>${home.path}/jumps/log'`);
  await expect.poll(() => home.driga("config --json")).toContain("DRIGA_PID");
  await page.getByRole("button", { name: /^First/ }).click();
  await expect(button(page, "Jump to terminal")).toBeEnabled();
  await shelf(page).getByRole("article").pressSequentially("J\n");
  await expect.poll(() => home.read("jumps")).toBe(`${second.process.child.pid}\n`);
  await button(page, "Jump to terminal").click();
  await expect.poll(() => home.read("jumps")).toBe(`${second.process.child.pid}\n${first.process.child.pid}\n`);
});

/** Opens Machines once the two worktrees that a test has made are ready to be removed. */
async function openCleanup(home: Home, page: Page) {
  home.write(".config/driga/config.toml", "project_roots = ['~']\ncleanup.worktree_idle = '1s'");
  await expect
    .poll(async () => (await home.data("cleanup")).candidates)
    .toMatchObject([{ ready: true }, { ready: true }]);
  await home.collect();
  await open(page, `${await logIn(page, home)}/machines`);
  const dialog = page.getByRole("dialog", { name: "Remove this worktree?" });
  const ask = (name: string) => button(page.getByRole("listitem").filter({ hasText: `/${name}` }), "Remove").click();
  return { dialog, ask };
}

test("a worktree is removed once that is confirmed, and kept if it has gained work", async ({ home, page }) => {
  await home.git("init -q -b main");
  await home.git("commit -q --allow-empty -m Start");
  for (const name of ["spare", "resumed"]) await home.git(`worktree add -q ../${name}`);
  const { dialog, ask } = await openCleanup(home, page);

  await ask("spare");
  await button(dialog, "Cancel").click();
  await ask("resumed");
  await expect(button(dialog, "Remove")).toBeEnabled();
  const work = home.write("resumed/notes", "unsaved");
  await approve(button(dialog, "Remove"));
  await expect(page.getByRole("alert")).toContainText(/Kept .*resumed/);
  expect([work, join(home.path, "spare")].map(existsSync)).toEqual([true, true]);

  await ask("spare");
  await approve(button(dialog, "Remove"));
  await expect(page.locator(".toast")).toContainText(/Removed .*spare/);
  expect(existsSync(join(home.path, "spare"))).toBe(false);
});

test("removing a worktree lists its ignored files, which go to the trash unless asked", async ({ home, page }) => {
  await home.git("init -q -b main");
  await home.git("commit -q --allow-empty -m Start");
  home.append("project/.git/info/exclude", "node_modules\n");
  for (const name of ["trashed", "deleted"]) {
    await home.git(`worktree add -q ../${name}`);
    home.write(`${name}/node_modules/patched.js`, `built in ${name}`);
  }
  const { dialog, ask } = await openCleanup(home, page);

  await ask("trashed");
  await expect(dialog).toContainText(/They go to the trash.*node_modules\//);
  await approve(button(dialog, "Remove"));
  await expect(page.locator(".toast")).toContainText("Its files are in the trash");
  await ask("deleted");
  await dialog.getByRole("checkbox", { name: "Delete them for good" }).check();
  await approve(button(dialog, "Remove and delete"));
  await expect(page.locator(".toast")).toContainText(/Removed .*deleted$/);
  expect(home.read(".local/share/Trash").match(/built in \w+/g)).toEqual(["built in trashed"]);
});

test("Clear all acknowledges what is unread, and leaves a prompt", async ({ home, page }) => {
  await home.collect();
  const finishing = [new Claude(home, "First"), new Claude(home, "Second")];
  await new Claude(home, "Asking").ask("Bash", { command: "make" });
  await logIn(page, home);
  await expect(page.getByRole("button", { name: /^(First|Second).*working/ })).toHaveCount(2);
  for (const claude of finishing) claude.finish("Done.");
  await expect(shelf(page).getByRole("article")).toHaveCount(3);
  await button(shelf(page), "Clear all").click();
  await expect(shelf(page).getByRole("article")).toHaveText([/Asking/]);
});
