import { test as base, expect, type Locator, type Page } from "@playwright/test";
import { DRIGA, Home } from "./home";

export { expect };

interface Fixtures {
  home: Home;
  /** Makes further homes, for further collectors. */
  newHome: () => Home;
  /** Script errors, breaches of the content security policy, and requests to another origin. Any fails the test. */
  faults: string[];
}

export const test = base.extend<Fixtures>({
  // biome-ignore lint/correctness/noEmptyPattern: Playwright reads a fixture's needs from this pattern
  newHome: async ({}, use) => {
    const homes: Home[] = [];
    await use(() => homes[homes.push(new Home()) - 1] as Home);
    for (const home of homes) await home.end();
  },
  home: ({ newHome }, use) => use(newHome()),
  faults: [
    async ({ context }, use) => {
      const faults: string[] = [];
      context.on("weberror", (error) => faults.push(String(error.error().stack)));
      context.on("console", (line) => /Content.Security.Policy/i.test(line.text()) && faults.push(line.text()));
      context.on("request", (request) => {
        if (request.isNavigationRequest()) return;
        const [to, from] = [request.url(), request.frame().url()].map((url) => new URL(url).origin);
        if (to !== from) faults.push(`${from} asked for ${request.url()}`);
      });
      await use(faults);
      expect(faults).toEqual([]);
    },
    { auto: true },
  ],
});

export const connection = (page: Page) => page.getByRole("contentinfo").getByRole("status");
export const shelf = (page: Page) => page.getByRole("region", { name: "Needs you" });
export const sessions = (page: Page) => page.getByRole("region", { name: "Live sessions" });
export const detail = (page: Page) => page.getByRole("region", { name: "Session detail" });
export const dock = (page: Page) => page.getByRole("complementary", { name: "Chat" });
export const button = (within: Pick<Page, "getByRole">, name: string) =>
  within.getByRole("button", { name, exact: true });

export async function open(page: Page, url: string): Promise<string> {
  await page.goto(url);
  await expect(connection(page)).toHaveText(/live|snapshot/);
  return new URL(url).origin;
}

/** Logs in to the shared collector, and returns the page's origin. */
export const logIn = async (page: Page, home: Home) => open(page, await home.driga("web"));

/** Opens the demo, and returns the page's origin. */
export const openDemo = async (page: Page, home: Home, ...options: string[]) =>
  open(page, await home.start(DRIGA, ["demo", "--web", ...options]).firstLine());

export const loaded = (page: Page) => expect(page.locator(".loading")).toHaveCount(0);

/** Clicks a decision, again if its guard took the click for one meant for something else. */
export async function approve(control: Locator) {
  await expect(control).toBeEnabled();
  await expect(async () => {
    if (await control.isVisible()) await control.click({ timeout: 2000 });
    await expect(control).toBeHidden({ timeout: 2000 });
  }).toPass({ timeout: 40_000 });
}

export async function say(page: Page, text: string) {
  const box = dock(page).getByRole("textbox", { name: "Message" });
  await box.fill(text);
  await button(dock(page), "Send").click();
  await expect(box).toHaveValue("");
}

/** Under automation every tab is visible, so the page is told otherwise. */
export const setHidden = (page: Page, value: boolean) =>
  page.evaluate((value) => {
    Object.defineProperty(document, "hidden", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, value);
