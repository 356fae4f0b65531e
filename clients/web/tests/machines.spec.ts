import { join } from "node:path";
import { expect, logIn, open, openDemo, test } from "./support";

/** Stores a sample for every ten minutes of the last day. */
const ADD_SAMPLES = `
import sqlite3, sys, time
with sqlite3.connect(sys.argv[1]) as database:
    for ago in range(10, 1440, 10):
        database.execute("REPLACE INTO health VALUES (?, 30, 60, 12, 1.5, 45)", [int(time.time() / 60) - ago])
`;

test("the history charts name swap and read out its share", async ({ home, page }) => {
  await (await home.collect()).stop();
  const added = await home.run("python3", ["-c", ADD_SAMPLES, join(home.path, "data/driga.db")]);
  expect(added.status, added.stderr).toBe(0);
  await home.collect();
  await open(page, `${await logIn(page, home)}/machines`);
  const panel = page.getByRole("region", { name: "Memory, disk and swap" });
  await expect(panel.locator(".legend span")).toHaveText(["Memory", "Disk", "Swap"]);
  await panel.getByRole("img").hover();
  await expect(panel.locator(".tooltip div")).toHaveText(["Memory60%", "Disk45%", "Swap12%"]);
});

test("Cleanup names a worktree by its directory, shortens its path and lists each reason", async ({ home, page }) => {
  await open(page, `${await openDemo(page, home)}/machines`);
  const row = page.getByRole("region", { name: "Cleanup" }).locator("[data-row]").filter({ hasText: "not ready" });
  await expect(row.locator("b")).toHaveText("web-checkout");
  await expect(row.locator(".path")).toHaveText("~/code/web-checkout · on checkout");
  await expect(row.getByRole("listitem").filter({ hasText: "uncommitted" })).toHaveText("2 uncommitted changes");
  await expect(page.getByRole("region", { name: "Orphans" }).locator(".path")).toHaveText("~/code/web");
});
