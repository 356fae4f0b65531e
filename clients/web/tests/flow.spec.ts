import { expect, open, test } from "./support";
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
