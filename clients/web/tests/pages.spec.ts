import type { Page } from "@playwright/test";
import { button, expect, logIn, open, openDemo, shelf, test } from "./support";
import { expectAccessible } from "./support/axe";
import { Claude, prepareRealClaude } from "./support/claude";

const ADDRESSES = [
  "/",
  "/?view=timeline",
  "/?view=sessions&history=1",
  "/projects",
  "/machines",
  "/usage",
  "/chat",
  "/history",
  "/history#q=the",
  "/?chat=new",
];

async function check(page: Page) {
  await expect(page.getByRole("status").filter({ hasText: /^Reading/ })).toHaveCount(0);
  await expectAccessible(page);
}

for (const width of [1440, 400]) {
  test(`every page of the demo is accessible at ${width} px`, async ({ home, page }) => {
    test.slow();
    await page.setViewportSize({ width, height: 900 });
    const origin = await openDemo(page, home);
    for (const address of ADDRESSES) {
      await open(page, origin + address);
      await check(page);
    }
    await open(page, origin);
    await button(shelf(page), "Open in full").first().click();
    await check(page);
    await page.keyboard.press("Escape");
    await shelf(page).getByRole("link").first().click();
    await expect(page.getByRole("list", { name: "Evidence" })).toBeVisible();
    await check(page);
    await page.keyboard.press("?");
    await expect(page.getByRole("dialog", { name: "Keys" })).toBeVisible();
    await check(page);
  });
}

test("the empty, stale and logged-out pages are accessible", async ({ home, page }) => {
  const collector = await home.collect();
  const origin = await logIn(page, home);
  for (const address of ["/projects", "/usage", "/"]) {
    await open(page, origin + address);
    await check(page);
  }
  await new Claude(home, "Asking").ask("Bash", { command: "make" });
  await expect(button(shelf(page), "Allow")).toBeEnabled();
  await collector.stop();
  await expect(page.getByRole("alert")).toBeVisible();
  await check(page);

  await home.collect();
  await page.context().clearCookies();
  await page.reload();
  await expect(page.getByRole("main")).toContainText("driga web");
  await check(page);
});

test("each page has its own address, by key or by link, and Back returns", async ({ home, page }) => {
  await home.collect();
  const origin = await logIn(page, home);
  const isAt = async (name: string, path: string) => {
    await expect(page).toHaveURL(origin + path);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(name);
  };
  await page.keyboard.press("1");
  await isAt("Projects", "/projects");
  await page.getByRole("link", { name: "Usage" }).click();
  await page.reload();
  await isAt("Usage", "/usage");
  await page.goBack();
  await isAt("Projects", "/projects");
  await page.goBack();
  await isAt("Flow", "/");
});

test("a project is summarized on request, once summaries are enabled", async ({ home, page }) => {
  await prepareRealClaude(home);
  await home.git("init -q -b main");
  await home.git("commit -q --allow-empty -m Start");
  await home.collect();
  new Claude(home, "Working").edit("notes");
  await open(page, `${await logIn(page, home)}/projects`);
  await button(page, "Summarize").click();
  await expect(page.getByRole("alert")).toContainText("enabled");
  expect(home.read("model")).toBe("");

  home.write(".config/driga/config.toml", "[summaries]\nenabled = true");
  await expect.poll(() => home.driga("config --json")).toMatch(/enabled\W+true/);
  await button(page, "Summarize").click();
  await expect(page.getByRole("main")).toContainText(/written by a model.*Done\./);
  await page.getByRole("link", { name: "Flow" }).click();
  await expect(page.getByRole("heading", { name: /^project/ })).toContainText(/Summary, \d+. ago: Done\./);
  await page.getByRole("button", { name: "Working" }).click();
  await expect(page.getByRole("region", { name: "Session detail" })).toContainText(/Summary, \d+. ago: Done\./);
  await page.getByRole("button", { name: "Sessions", exact: true }).click();
  await expect(page.getByRole("list", { name: "Project summaries" })).toHaveText(/^project Summary, \d+. ago: Done\./);
  await check(page);
  await page.getByRole("link", { name: "Usage" }).click();
  await expect(page.getByRole("region", { name: "By project" })).toContainText(/Summary, \d+. ago: Done\./);
  await check(page);
});

test("the filter of projects takes words in any order, and branches", async ({ home, page }) => {
  await home.git("init -q -b trunk");
  await home.collect();
  new Claude(home, "Working");
  await open(page, `${await logIn(page, home)}/projects`);
  await page.getByRole("searchbox").fill("TRUNK other");
  await expect(page.getByText("No project matches")).toBeVisible();
  await page.getByRole("searchbox").fill("TRUNK proj");
  await expect(page.locator("[data-row]")).toHaveText([/^project/]);
});

test("the cost axis has distinct ticks at a tiny total", async ({ home, page }) => {
  const { id, transcript } = new Claude(home, "Thrifty");
  const message = {
    id: "cheap",
    model: "claude-sonnet-4-5",
    content: [],
    usage: { input_tokens: 0, output_tokens: 1400 },
  };
  const row = { type: "assistant", sessionId: id, cwd: home.project, timestamp: new Date().toISOString(), message };
  home.append(transcript, `${JSON.stringify(row)}\n`);
  await home.collect();
  // The labels are drawn on a canvas, so each canvas notes those of its last drawing.
  await page.addInitScript(() => {
    const drawing = CanvasRenderingContext2D.prototype;
    const { clearRect, fillText } = drawing;
    drawing.clearRect = function (...area) {
      this.canvas.dataset.prices = "";
      clearRect.apply(this, area);
    };
    drawing.fillText = function (text, ...place) {
      if (String(text).includes("$")) this.canvas.dataset.prices += `${text} `;
      fillText.call(this, text, ...place);
    };
  });
  await open(page, `${await logIn(page, home)}/usage`);
  const chart = page.getByRole("img", { name: "Cost by day, $0.02 in all" });
  await expect(chart.locator("canvas")).toHaveAttribute("data-prices", "$0 $0.01 $0.02 ");
});

test("working is green, as in the terminal", async ({ home, page }) => {
  await openDemo(page, home);
  const icon = page.locator(".count-working .icon-working");
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    const colour = await icon.evaluate((it) => getComputedStyle(it).color);
    const [red = 0, green = 0, blue = 0] = colour.match(/\d+/g)?.map(Number) ?? [];
    expect(green).toBeGreaterThan(Math.max(red, blue));
  }
});

test("a project counts all of its changed files, beyond those that it lists", async ({ home, page }) => {
  await home.git("init -q -b main");
  await home.git("commit -q --allow-empty -m Start");
  for (let number = 0; number < 2500; number++) home.append(`project/${number}`, "");
  await home.collect();
  new Claude(home, "Working");
  await open(page, `${await logIn(page, home)}/projects`);
  await expect(page.getByText("2,500 changed files")).toBeVisible();
});

test("the arrow keys read a chart's values", async ({ home, page }) => {
  await open(page, `${await openDemo(page, home)}/usage`);
  const day = (ago: number) =>
    new Date(Date.now() - ago * 86_400_000).toLocaleDateString("en-US", { month: "short", day: "numeric" });
  const chart = page.getByRole("img", { name: /^Cost by day/ });
  for (const ago of [0, 1]) {
    await chart.press("ArrowLeft");
    await expect(page.locator(".tooltip strong")).toHaveText(day(ago));
  }
  await expect(chart).not.toHaveAttribute("aria-label", (await chart.getAttribute("aria-label")) ?? "");
  await expect(page.locator(".tooltip strong")).toHaveText(day(1));
});
