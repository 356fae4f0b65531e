import { button, expect, logIn, open, test } from "./support";
import { Claude } from "./support/claude";
import { DRIGA } from "./support/home";

test("rows far from the window are drawn briefly, and in full once the keyboard or a scroll reaches them", async ({
  home,
  page,
}) => {
  const origin = await open(page, await home.start(DRIGA, ["demo", "--web", "--sessions", "100"]).firstLine());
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
