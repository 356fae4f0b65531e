import { existsSync } from "node:fs";
import type { Locator, Page } from "@playwright/test";
import { InboxService } from "../src/gen/driga/v1/inbox_service_pb";
import { button, connection, expect, open, setHidden, shelf } from "./support";
import { expectAccessible } from "./support/axe";
import { Claude, decisionOf, prepareRealClaude, startRealClaude } from "./support/claude";
import { DRIGA, type Home } from "./support/home";
import { PHONE, test } from "./support/phone";
import { call, credentials, devServer, type Headers, isListening, send } from "./support/wire";

test.use(PHONE);

const scan = async (page: Page, home: Home) => open(page, (await home.data("web --qr")).url);
const card = (page: Page) => page.getByRole("region", { name: "Alert" });
const main = (page: Page) => page.getByRole("main");

/** Taps a decision, again if it moved just before the tap. */
const tapDecision = (control: Locator) =>
  expect(async () => {
    if (await control.isVisible()) await control.tap({ timeout: 5000 });
    await expect(control).toBeHidden({ timeout: 5000 });
  }).toPass({ timeout: 40_000 });

test("a phone follows an alert's link, allows the real Claude, reads its diff and replies", async ({
  home,
  page,
  caddy,
}) => {
  await prepareRealClaude(home);
  await home.driga("hooks install claude --yes");
  for (const words of ["init -q -b main", "commit -q --allow-empty -m Start"]) await home.git(words);
  await home.collect();
  await scan(page, home);
  expect(await page.context().cookies()).toMatchObject([{ secure: true, httpOnly: true, sameSite: "Strict" }]);
  await page.goto((await devServer(home)).origin);

  await startRealClaude(
    home,
    "%bash(echo 'ALTER TABLE invoices ADD cents bigint;' >invoices.sql) %say(Shall I go on?)",
  );
  const { id, url } = await caddy.alert("permission");
  expect(url).toBe(`${caddy.origin}/?item=${id}`);
  // From another site, as from another app, the link's own request has no strict cookie.
  await page.setContent(`<a href="${url}">claude needs permission</a>`);
  await page.getByRole("link").tap();
  await expect(card(page)).toContainText("ADD cents bigint");
  await expect(button(card(page), "Allow")).toBeInViewport({ ratio: 1 });
  await expectAccessible(page);
  expect(existsSync(`${home.project}/invoices.sql`)).toBe(false);
  await tapDecision(button(card(page), "Allow"));
  await expect(card(page)).toContainText(/no longer needs you.*allowed in the browser/s);

  await button(card(page), "Diff").tap();
  await expect(page.getByRole("region", { name: "invoices.sql" }).locator("ins")).toContainText("ADD cents bigint");
  await button(page, "Close the diff").tap();
  await expect(card(page)).toBeVisible();

  await open(page, (await caddy.alert("finished")).url);
  await expect(card(page)).toContainText("Shall I go on?");
  await button(card(page), "Reply").tap();
  const dialog = page.getByRole("dialog");
  await dialog.getByRole("textbox", { name: "Your message" }).fill("Yes please %say(Migrated them all)");
  await button(dialog, "Send").tap();
  await expect(page.getByText(/^Delivered to/)).toBeVisible();
  await button(card(page), "Conversation").tap();
  await expect(page.locator(".log-reply").last()).toContainText("Migrated them all");
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(PHONE.viewport.width);
});

test("other origins, plain HTTP and a revoked login are refused", async ({ home, page, caddy }) => {
  new Claude(home, "A private matter");
  await home.collect();
  const local = new URL(await home.driga("web"));
  await scan(page, home);
  const right = { ...(await credentials(page)), host: new URL(caddy.origin).host, "x-forwarded-proto": "https" };
  const status = async (port: number | string, changes: Headers) =>
    (await call(`http://127.0.0.1:${port}`, InboxService.method.getInbox, { ...right, ...changes })).status;
  expect(await status(caddy.port, {})).toBe(200);

  const tab = await page.context().newPage();
  expect((await tab.goto(caddy.otherOrigin))?.status()).toBe(403);
  await expect(tab.locator("body")).toContainText("not in `web.origins`");
  expect((await tab.goto(`http://driga.test:${caddy.plainPort}`))?.status()).toBe(403);
  // Caddy itself reports how the request came, whatever the client claims.
  const plain = await send(`http://127.0.0.1:${caddy.plainPort}`, right);
  expect(plain).toMatchObject({ status: 403, body: expect.stringContaining("only over HTTPS") });

  const loopback = { host: local.host, origin: local.origin };
  for (const origin of [undefined, "null", caddy.otherOrigin, caddy.origin.replace("https", "http"), local.origin]) {
    expect(await status(caddy.port, { origin }), origin).toBe(403);
  }
  for (const changes of [{ "x-forwarded-proto": undefined }, loopback]) {
    expect(await status(caddy.port, changes)).toBe(403);
  }
  for (const changes of [{ cookie: undefined }, { "driga-token": undefined }]) {
    expect(await status(caddy.port, changes)).toBe(401);
  }
  for (const changes of [{}, loopback]) expect(await status(local.port, changes)).toBe(403);

  const [login] = (await home.data("web logins")).logins;
  expect(login).toMatchObject({ origin: caddy.origin, device: "Chrome on Android", connected: true });
  await expect(main(page)).toContainText("A private matter");
  await home.driga(`web revoke ${login.id}`);
  await expect(main(page)).toContainText(/You are logged out.*driga web --qr/s);
  expect(await page.content()).not.toContain("A private matter");
  expect(await status(caddy.port, {})).toBe(401);

  // Nor does a link for this machine's browser log a phone in.
  await tab.goto(`${caddy.origin}/${local.hash}`);
  await expect(main(tab)).toContainText("You are logged out");
  expect((await home.data("web logins")).logins).toEqual([]);
});

test("the proxy's port outlasts a restart, and removing an origin ends its logins for good", async ({
  home,
  page,
  caddy,
}) => {
  caddy.allow(caddy.origin, caddy.otherOrigin);
  const [first, port] = [await home.collect(), `http://127.0.0.1:${caddy.port}`];
  await expect.poll(() => isListening(port)).toBe(true);
  await scan(page, home);
  const other = await page.context().newPage();
  expect(await open(other, await home.driga(`web --origin ${caddy.otherOrigin}/`))).toBe(caddy.otherOrigin);
  await first.stop("SIGKILL");
  await expect(page.getByRole("alert")).toContainText("Check that your computer is awake");
  const second = await home.collect();
  for (const tab of [page, other]) await expect(connection(tab)).toHaveText(/live/);

  caddy.allow(caddy.origin);
  await expect(main(other)).toContainText("You are logged out");
  await expect(connection(page)).toHaveText(/live/);
  await second.stop();
  caddy.allow(caddy.otherOrigin);
  await home.collect();
  await expect(main(page)).toContainText("You are logged out");
  expect((await home.data("web logins")).logins).toEqual([]);

  expect(await home.driga("web --logout")).toContain(`port, ${caddy.port}, stays open`);
  caddy.allow();
  await expect.poll(() => isListening(port)).toBe(false);
});

test("a proxy's port that is taken is reported, ends its logins, and opens once it is free", async ({
  home,
  page,
  caddy,
}) => {
  const collector = await home.collect();
  await scan(page, home);
  await collector.stop();
  const { server } = await devServer(home, caddy.port);
  await home.collect();
  const cause = `cannot listen on 127.0.0.1:${caddy.port}`;
  for (const words of [["web", "--qr"], ["agents"]]) expect((await home.run(DRIGA, words)).stderr).toContain(cause);

  server.close().closeAllConnections();
  await expect(main(page)).toContainText("You are logged out");
  expect((await home.run(DRIGA, ["agents"])).stderr).not.toContain(cause);
});

test("an alert's link asks for a login first, and then opens its own card and no other", async ({
  home,
  page,
  caddy,
  browser,
}) => {
  await home.collect();
  const [first, second] = [new Claude(home, "Fix the tests"), new Claude(home, "Ship it")];
  const hook = await first.ask("Bash", { command: "make test" });
  const { url } = await caddy.alert("permission");
  await second.ask("Bash", { command: "make deploy" });

  // The camera opens the QR code in a new tab.
  await page.goto(url);
  await expect(main(page)).toContainText("Log in to Driga");
  await expectAccessible(page);
  const scanned = await page.context().newPage();
  await scan(scanned, home);
  for (const tab of [page, scanned]) await expect(card(tab)).toContainText("make test");
  await expect(card(page)).not.toContainText("make deploy");

  // A page on an iPhone's home screen has storage of its own.
  const installed = await browser.newPage(PHONE);
  home.atEnd(() => installed.close());
  await installed.goto(url);
  const type = async (code: string) => {
    await installed.getByRole("textbox", { name: "Code or link" }).fill(code);
    await button(installed, "Log in").tap();
  };
  await type("aaaa-bbbb-cccc-dddd");
  await expect(installed.getByRole("alert")).toContainText("has expired");
  await type((await home.data("web --qr")).code.toUpperCase().replaceAll("-", " "));
  await expect(card(installed)).toContainText("make test");

  await home.driga(`prompts deny ${(await home.data("prompts")).prompts[0].id}`);
  expect((await decisionOf(hook)).behavior).toBe("deny");
  first.status("busy");
  await open(page, url);
  await expect(card(page)).toContainText(/no longer needs you.*denied/s);
  await expect(button(card(page), "Allow")).toHaveCount(0);
  await open(page, `${caddy.origin}/?item=00000000`);
  await expect(card(page)).toContainText("This item is gone");
  await button(card(page), "1 more needs you").tap();
  await expect(shelf(page)).toContainText("make deploy");
});

test("a phone that wakes reconnects, though its stream died in silence", async ({ home, page, caddy }) => {
  await home.collect();
  await scan(page, home);
  await expect.poll(() => page.workers().length).toBe(1);
  const [worker] = page.workers();
  new Claude(home, "Done").finish("Shall I?");
  await button(shelf(page), "Reply").tap();
  const draft = page.getByRole("textbox", { name: "Your message" });
  await draft.fill("Half a thought");

  // Asleep, a phone runs no timers, and only its wall clock goes on.
  await setHidden(page, true);
  caddy.loseConnections();
  const hook = await new Claude(home, "Asked meanwhile").ask("Bash", { command: "make" });
  await worker?.evaluate(() => {
    for (let timer = Number(setTimeout(() => {})); timer > 0; timer--) clearTimeout(timer);
    const { now } = Date;
    Date.now = () => now() + 3_600_000;
  });
  await setHidden(page, false);
  await expect(page.locator(".shelf")).toContainText("Asked meanwhile");
  await expect(draft).toHaveValue("Half a thought");
  await button(page, "Close dialog").tap();
  await tapDecision(button(shelf(page), "Allow"));
  expect(await decisionOf(hook)).toEqual({ behavior: "allow" });
});

test("the page can be installed, and stores its login but no data", async ({
  home,
  caddy,
  playwright,
  launchOptions,
}) => {
  await home.collect();
  await new Claude(home, "A private matter").ask("Bash", { command: "a private command" });
  // Chromium installs nothing from the private windows that tests otherwise use.
  const context = await playwright.chromium.launchPersistentContext(`${home.path}/profile`, launchOptions);
  home.atEnd(() => context.close());
  const page = await context.newPage();
  const caching = new Set<string | undefined>();
  page.on("response", (it) => it.url().includes("/assets/") || caching.add(it.headers()["cache-control"]));
  expect(await scan(page, home)).toBe(caddy.origin);
  await expect(main(page)).toContainText("a private command");

  const devtools = await context.newCDPSession(page);
  expect(await devtools.send("Page.getInstallabilityErrors")).toEqual({ installabilityErrors: [] });
  const { errors, data } = await devtools.send("Page.getAppManifest");
  expect([errors, JSON.parse(data ?? "")]).toMatchObject([[], { name: "Driga", display: "standalone" }]);
  const found = await page.evaluate(async () => {
    const icon = new Image();
    icon.src = document.querySelector<HTMLLinkElement>("[rel=apple-touch-icon]")?.href ?? "";
    await icon.decode();
    const stores = [caches.keys(), indexedDB.databases(), navigator.serviceWorker.getRegistrations()];
    return [icon.width, (await Promise.all(stores)).flat()];
  });
  expect([...found, [...caching]]).toEqual([192, [], ["no-store"]]);

  const { "driga-token": token } = await credentials(page);
  await context.close();
  const stored = home.read("profile");
  expect([token, "A private matter", "a private command"].filter((text) => stored.includes(text))).toEqual([token]);
});
