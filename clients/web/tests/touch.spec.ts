import type { Page } from "@playwright/test";
import { button, detail, expect, loaded, open, openDemo, sessions, shelf, test } from "./support";

test.use({ viewport: { width: 390, height: 844 }, hasTouch: true, isMobile: true });

async function expectFitsFingers(page: Page) {
  await loaded(page);
  const faults = await page.evaluate(() => {
    const controls = document.querySelectorAll("button, a, input, select, summary, textarea");
    // A link within a sentence cannot grow. A label or a table's row takes the touch for what it holds.
    const shown = [...controls].filter((it) => it.checkVisibility() && !it.closest(".markdown"));
    const small = shown.filter((it) => {
      const { width, height } = (it.closest("label, .sessions tbody tr") ?? it).getBoundingClientRect();
      return Math.min(width, height) < 43.5;
    });
    const wide = [...document.querySelectorAll("#app, .scrolls, .flow, .dialog-body")].filter(
      (it) => it.scrollWidth > it.clientWidth + 1,
    );
    return [...small, ...wide].map((it) => it.outerHTML.slice(0, 150));
  });
  expect.soft(faults, page.url()).toEqual([]);
}

test("on a phone every control fits a finger, and no page is wider than the screen", async ({ home, page }) => {
  test.slow();
  const origin = await openDemo(page, home);
  const pages = [
    "/?history=1",
    "/?view=timeline",
    "/?view=sessions&sort=cost",
    "/machines",
    "/usage",
    "/history#q=the",
  ];
  for (const address of [...pages, "/projects"]) {
    await open(page, origin + address);
    await expectFitsFingers(page);
  }
  await page.getByRole("button", { name: /^api/ }).tap();
  await expectFitsFingers(page);

  await open(page, origin);
  await shelf(page).getByRole("link", { name: "Fix flaky auth test", exact: true }).tap();
  await expect(button(detail(page), "Allow")).toBeVisible();
  await expect(button(page, "Jump")).toHaveCount(0);
  await expectFitsFingers(page);
  for (const name of ["Stop", "Reply", "Diff", "Conversation"]) {
    await button(detail(page), name).tap();
    const close = page.getByRole("button", { name: /^Close (dialog|the diff|the conversation)/ });
    await expect(close).toBeVisible();
    await expectFitsFingers(page);
    await close.tap();
  }
  await page.getByRole("link", { name: "Flow" }).tap();
  await expect(button(shelf(page), "Acknowledge").first()).toBeVisible();
  await expect(button(page, "Jump")).toHaveCount(0);
});

test("on a phone the table shows costs, and a menu sorts it", async ({ home, page }) => {
  await open(page, `${await openDemo(page, home)}/?view=sessions`);
  const cells = sessions(page).getByRole("cell", { name: /^\$/ });
  const isSorted = async (direction: number) => {
    const costs = (await cells.allTextContents()).map((text) => direction * Number(text.slice(1)));
    return costs.length > 5 && costs.every((cost, index) => cost >= (costs[index - 1] ?? cost));
  };
  await button(page, "To sessions").tap();
  await page.getByRole("combobox", { name: "Sort by" }).selectOption("Cost");
  await expect(cells.first()).toBeInViewport();
  await expect.poll(() => isSorted(-1)).toBe(true);
  await button(page, "Reverse").tap();
  await expect.poll(() => isSorted(1)).toBe(true);
});

test("a finger reads a timeline's times and a chart's values", async ({ home, page }) => {
  const origin = await openDemo(page, home);
  await open(page, `${origin}/?view=timeline`);
  const lane = sessions(page).getByRole("button", { name: /^Fix flaky auth test/ });
  await lane.locator(".track").tap();
  await expect(page.locator(".tooltip")).toHaveText(/^(working|idle) for \d+.\d\d:\d\d:\d\d to \d\d:/);
  await expect(page.locator(".tooltip")).toBeInViewport({ ratio: 1 });
  await lane.getByText("Fix flaky auth test").tap();
  await expect(detail(page)).toBeVisible();

  await open(page, `${origin}/usage`);
  await page
    .getByRole("img", { name: /^Tokens by day/ })
    .locator(".u-over")
    .tap();
  await expect(page.locator(".tooltip")).toContainText("Cache read");
  await expect(page.locator(".tooltip")).toBeInViewport({ ratio: 1 });
});

test("a finger reads the times of a lane that the browser has not drawn yet", async ({ home, page }) => {
  await open(page, `${await openDemo(page, home)}/?view=timeline`);
  const lane = page.locator(".lane", { hasText: "Fix flaky auth test" });
  // A lane that scrolls into view is in this state until the next frame.
  await lane.evaluate((it) => it.style.setProperty("content-visibility", "hidden"));
  await lane.tap({ position: { x: 280, y: 15 } });
  await expect(page.locator(".tooltip")).toHaveText(/^(working|idle) for /);
  await expect(detail(page)).toBeHidden();
});

test("a stylus reads a lane's times, and the keys go on along that lane", async ({ home, page }) => {
  await open(page, `${await openDemo(page, home)}/?view=timeline`);
  const lane = page.locator(".lane").nth(3);
  await lane.click({ trial: true });
  const { y = 0 } = (await lane.boundingBox()) ?? {};
  const browser = await page.context().newCDPSession(page);
  for (const type of ["mousePressed", "mouseReleased"] as const) {
    const press = { x: 280, y: y + 15, button: "left", clickCount: 1, pointerType: "pen" } as const;
    await browser.send("Input.dispatchMouseEvent", { type, ...press });
  }
  const reading = page.locator(".reading");
  const top = `${await lane.evaluate((it: HTMLElement) => it.offsetTop)}px`;
  await expect(reading).toHaveCSS("top", top);
  await expect(detail(page)).toBeHidden();

  const before = (await reading.getAttribute("style")) ?? "";
  await page.keyboard.press("]");
  await expect(reading).not.toHaveAttribute("style", before);
  await expect(reading).toHaveCSS("top", top);
});

test("a drag from a lane's margin reads its times", async ({ home, page }) => {
  await open(page, `${await openDemo(page, home)}/?view=timeline`);
  const lane = page.locator(".lane").nth(3);
  await lane.click({ trial: true });
  const { x = 0, y = 0, width = 0 } = (await lane.boundingBox()) ?? {};
  const browser = await page.context().newCDPSession(page);
  for (const moved of [0, 30, 60, 90]) {
    const touchPoints = [{ x: x + width - 4 - moved, y: y + 15 }];
    await browser.send("Input.dispatchTouchEvent", { type: moved ? "touchMove" : "touchStart", touchPoints });
  }
  await expect.poll(async () => (await page.locator(".reading").boundingBox())?.x).toBeCloseTo(x + width - 94, -1);
});
