import { button, detail, expect, logIn, open, openDemo, sessions, test } from "./support";
import { Claude } from "./support/claude";

test("rows far from the window are drawn briefly, and in full once the keyboard or a scroll reaches them", async ({
  home,
  page,
}) => {
  const origin = await openDemo(page, home, "--sessions", "100");
  const rows = page.getByRole("region", { name: "Live sessions" }).locator("[data-row]");
  const icon = (row: typeof rows) => row.locator(".icon");
  for (const [width, view] of [
    [1440, "map"],
    [1440, "timeline"],
    [1440, "sessions"],
    [400, "map"],
  ] as const) {
    await page.setViewportSize({ width, height: 900 });
    await open(page, `${origin}/?view=${view}`);
    await expect.poll(() => rows.count()).toBeGreaterThanOrEqual(100);
    await expect(icon(rows.last())).toHaveCount(0);
    await expect(rows.last()).toHaveText(/\w/);

    await rows.nth(60).evaluate((row) => row.scrollIntoView({ block: "center" }));
    for (const index of [55, 60, 65]) await expect(icon(rows.nth(index))).toHaveCount(1);
    await expect(icon(rows.first())).toHaveCount(0);
    if (width === 400) continue;
    await page.keyboard.press("Shift+G");
    await expect(icon(rows.last())).toBeInViewport();
    await expect(rows.last()).toBeFocused();
  }
});

test("the table sorts by the collector's urgency, and what is unknown is last either way round", async ({
  home,
  page,
}) => {
  await home.collect();
  new Claude(home, "Resting").finish("Done.");
  new Claude(home, "Busy");
  await new Claude(home, "Asking").ask("Bash", { command: "make" });
  const origin = await logIn(page, home);
  const rows = page.getByRole("table", { name: "Sessions" }).locator("[data-row]");
  await open(page, `${origin}/?view=sessions&sort=state`);
  await expect(rows).toHaveText(["Asking", "Busy", "Resting"]);
  await page.keyboard.press("Shift+S");
  await expect(rows).toHaveText(["Resting", "Busy", "Asking"]);
  // The busy one has made no request yet.
  for (const sort of ["context", "-context"]) {
    await open(page, `${origin}/?view=sessions&sort=${sort}`);
    await expect(rows.last()).toHaveText("Busy");
  }
});

test("a fold says when it hides a worker that needs a look", async ({ home, page }) => {
  await home.collect();
  const lead = new Claude(home, "Lead");
  for (const number of [1, 2, 3, 4, 5, 6]) lead.delegate(`a${number}`);
  await logIn(page, home);
  await expect(button(page, "Show 2 more workers")).toBeVisible();
  lead.delegate("a7", true);
  await button(page, "Show 3 more workers · 1 needs a look").click();
  await expect(page.getByRole("button", { name: /^a7.*failed/ })).toBeVisible();
});

test("the table keeps room for names at any width", async ({ home, page }) => {
  await home.collect();
  new Claude(home, "Named");
  await open(page, `${await logIn(page, home)}/?view=sessions`);
  for (let width = 400; width <= 1440; width += 20) {
    await page.setViewportSize({ width, height: 900 });
    expect((await button(page, "Named").boundingBox())?.width, `${width} px`).toBeGreaterThan(120);
  }
});

test("the detail covers neither the timeline nor the filter", async ({ home, page }) => {
  await home.collect();
  new Claude(home, "Named");
  await open(page, `${await logIn(page, home)}/?view=timeline`);
  await sessions(page).getByText("Named").click();
  await expect(detail(page)).toBeVisible();
  for (let width = 720; width <= 1200; width += 20) {
    await page.setViewportSize({ width, height: 768 });
    for (const part of [page.getByRole("searchbox"), page.locator(".track")]) {
      const showsItsEnd = await part.evaluate((it) => {
        const { right, top, height, width } = it.getBoundingClientRect();
        return width > 90 && it.contains(document.elementFromPoint(right - 1, top + height / 2));
      });
      expect(showsItsEnd, `${width} px`).toBe(true);
    }
    await expect(detail(page)).toBeInViewport({ ratio: 1 });
  }
});

test("the keyboard reads a timeline's times", async ({ home, page }) => {
  await open(page, `${await openDemo(page, home)}/?view=timeline&find=flaky`);
  await expect(sessions(page).locator("[data-row]")).toHaveText([/waiting/]);
  await page.keyboard.type("j[");
  await expect(page.locator(".tooltip")).toHaveText(/^waiting for .* to now$/);
  await page.keyboard.type("[");
  await expect(page.locator(".tooltip")).toHaveText(/^working for .* to \d\d:\d\d:\d\d$/);
  await page.keyboard.type("]");
  await expect(page.locator(".tooltip")).toHaveText(/^waiting/);
});

test("a filtered map shows an overlap only with a session that it is about", async ({ home, page }) => {
  await openDemo(page, home);
  const note = sessions(page).locator(".overlap-note", { hasText: "src/auth.rs" });
  await expect(note).toHaveText("both changed src/auth.rs");
  await page.getByRole("searchbox").fill("flaky");
  await expect(note).toHaveText("Add rate limiting also changed src/auth.rs");
  await page.getByRole("searchbox").fill("postgres");
  await expect(sessions(page).getByText("Move orders to Postgres")).toBeVisible();
  await expect(note).toHaveCount(0);
});

test("a plan that waits in its terminal is headed by its title", async ({ home, page }) => {
  await home.collect();
  const claude = new Claude(home, "Planning");
  claude.call("ExitPlanMode", { plan: "# Split the state\n\nFirst this.\nThen that." });
  claude.status("waiting", "permission prompt");
  await logIn(page, home);
  await sessions(page).locator("[data-row]").click();
  await expect(detail(page).locator(".call summary")).toHaveText("ExitPlanMode Split the state");
});
