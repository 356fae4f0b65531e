import type { Locator } from "@playwright/test";
import { button, expect, open, openDemo, test } from "./support";

const leftEdges = (all: Locator) =>
  all.evaluateAll((found) => found.map((it) => Math.round(it.getBoundingClientRect().left)));

test("the header keeps every count that needs a look, at any width", async ({ home, page }) => {
  // Machines has the longest label.
  await open(page, `${await openDemo(page, home)}/machines`);
  for (const width of [390, 560, 660, 780, 860, 1000, 1024, 1200, 1440]) {
    await page.setViewportSize({ width, height: 900 });
    for (const state of ["waiting", "failed", "stalled"]) {
      await expect(page.locator(`.count-${state}`), `at ${width} px`).toBeInViewport({ ratio: 0.99 });
    }
  }
});

test("Usage keeps its download beside the title, and warns of a quota as the header does", async ({ home, page }) => {
  await open(page, `${await openDemo(page, home)}/usage`);
  const warning = await page
    .locator(".at-risk b")
    .first()
    .evaluate((it) => getComputedStyle(it).color);
  const card = (name: string) => page.locator(".stat").filter({ hasText: name });
  await expect(card("claude 5h").locator("strong")).toHaveCSS("color", warning);
  await expect(card("claude 5h").locator(".meter span")).toHaveCSS("background-color", warning);
  await expect(card("claude 7d").locator("strong")).not.toHaveCSS("color", warning);

  for (const width of [390, 1024, 1440]) {
    await page.setViewportSize({ width, height: 900 });
    const title = await page.getByRole("heading", { name: "Usage" }).boundingBox();
    const download = await button(page, "Download CSV").boundingBox();
    expect(download?.y).toBeLessThan((title?.y ?? 0) + (title?.height ?? 0));
  }
});

test("History's projects, agents and ages are in columns", async ({ home, page }) => {
  await open(page, `${await openDemo(page, home)}/history`);
  await expect(page.locator(".result").nth(20)).toBeAttached();
  for (const fact of ["project", "agent", "age"]) {
    expect(new Set(await leftEdges(page.locator(`.result-${fact}`))).size).toBe(1);
  }
});
