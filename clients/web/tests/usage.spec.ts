import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { Claude } from "./support/claude";
import { button, expect, logIn, open, test } from "./support/index";

test.use({ timezoneId: "Asia/Kolkata" });

test("a range of dates gives daily figures, a CSV file, and links to its sessions", async ({ home, page }) => {
  const { id, transcript } = new Claude(home, "Year end");
  for (const timestamp of ["2025-11-30T18:29:59Z", "2025-11-30T18:30:00Z", "2025-12-31T18:29:59Z"]) {
    const usage = { input_tokens: 0, output_tokens: 100_000 };
    const message = { id: timestamp, model: "claude-sonnet-4-5", content: [], usage };
    const row = { type: "assistant", sessionId: id, cwd: home.project, gitBranch: "=evil", timestamp, message };
    home.append(transcript, `${JSON.stringify(row)}\n`);
  }
  await home.collect();
  await open(page, `${await logIn(page, home)}/usage`);
  await expect(page.getByRole("main")).toContainText(/\(30 days\).*No model requests/);

  await page.getByLabel("First day").pressSequentially("12012025");
  await page.getByLabel("Last day").fill("2025-12-31");
  await expect(page.getByRole("main")).toContainText("2025-12-01 to 2025-12-31 (31 days)");
  await expect(page).toHaveURL(/from=2025-12-01&to=2025-12-31/);
  await expect(page.getByRole("region", { name: "By day", exact: true }).locator("tbody tr")).toHaveText([
    /Wed, Dec 31, 2025.*\$1\.50/,
    /Mon, Dec 1, 2025.*\$1\.50/,
  ]);

  await button(page, "Download CSV").click();
  await page.getByLabel("One row for each").selectOption("month");
  await page.getByLabel("split by").selectOption("branch");
  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  expect(download.suggestedFilename()).toBe("driga-usage-by-month-branch-2025-12-01-to-2025-12-31.csv");
  expect(readFileSync(await download.path(), "utf8")).toContain("\r\n2025-12,'=evil,2,0,200000,0,0,200000,3.000000,");

  await page.getByRole("link", { name: /Year end/ }).click();
  await expect(page.getByRole("region", { name: "Session detail" })).toContainText("Year end");
  await page.goBack();
  await button(page, "7 days").click();
  await expect(page.getByRole("main")).toContainText("(7 days)");
  await expect(page.getByLabel("First day")).not.toHaveValue("2025-12-01");
});

test("a phone tells projects and sessions apart, and is told how to price a model", async ({ home, page }) => {
  for (const [owner, model] of [
    ["acme", "claude-sonnet-4-5"],
    ["globex", "house-model"],
  ]) {
    const [sessionId, cwd] = [randomUUID(), `${home.path}/${owner}/api`];
    const message = { id: owner, model, content: [], usage: { input_tokens: 0, output_tokens: 100_000 } };
    const rows = [
      { type: "assistant", sessionId, cwd, timestamp: new Date(), message },
      { type: "ai-title", sessionId, aiTitle: `Move the billing of ${owner} to the new queue` },
    ];
    home.write(`.claude/projects/-${owner}/${sessionId}.jsonl`, rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
  }
  await home.collect();
  await page.setViewportSize({ width: 400, height: 800 });
  await open(page, `${await logIn(page, home)}/usage`);
  const region = (name: string) => page.getByRole("region", { name, exact: true });
  await expect(page.getByRole("img", { name: "Cost by day, at least $1.50 in all" })).toBeVisible();
  await expect(page.getByRole("main").getByText("at least $1.50").first()).toBeVisible();
  await expect(region("Left out")).toContainText('[prices."house-model"]');
  await expect(region("By project")).toContainText(/~\/acme\/api.*~\/globex\/api/);
  const link = region("By session").getByRole("link", { name: /acme to the new queue/ });
  expect(await link.evaluate((it) => it.scrollWidth <= it.clientWidth && it.clientWidth > 150)).toBe(true);
  expect((await page.locator(".top-bar").boundingBox())?.height).toBeLessThan(56);
});
