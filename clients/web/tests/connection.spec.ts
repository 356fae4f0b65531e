import { join } from "node:path";
import type { Page } from "@playwright/test";
import { approve, button, connection, expect, logIn, open, setHidden, shelf, test } from "./support";
import { Claude, decisionOf } from "./support/claude";
import { DRIGA, type Home, ROOT } from "./support/home";

/** How many watches make the collector sample faster. */
async function viewers(home: Home): Promise<number> {
  const socket = ["--protocol=grpc", "--http2-prior-knowledge", "--unix-socket", join(home.path, "data/driga.sock")];
  const words = ["curl", ...socket, "http://localhost/driga.v1.SetupService/GetCollector"];
  const { stdout } = await home.run(join(ROOT, "clients/web/node_modules/.bin/buf"), words);
  return JSON.parse(stdout).data.viewers ?? 0;
}

async function expectStale(page: Page) {
  await expect(connection(page)).toHaveText("disconnected · stale");
  await expect(page.getByRole("alert")).toContainText("What you see is stale");
  await expect(page).toHaveTitle("Disconnected · Driga");
  await expect(button(shelf(page), "Allow")).toBeDisabled();
  await expect(button(shelf(page), "Deny")).toBeDisabled();
}

for (const signal of ["SIGTERM", "SIGKILL"] as const) {
  test(`the login outlasts a restart after ${signal}, and stale data never passes for live`, async ({ home, page }) => {
    const collector = await home.collect();
    const claude = new Claude(home, "Before the restart");
    await claude.ask("Bash", { command: "make" });
    await logIn(page, home);
    await expect(button(shelf(page), "Allow")).toBeEnabled();

    await collector.stop(signal);
    await expectStale(page);
    claude.title("After the restart").finish("Done.");
    // Notes what the sessions read at the very moment that the page first calls itself live again.
    const onceLive = page.evaluate(
      () =>
        new Promise((resolve) => {
          const text = (selector: string) => document.querySelector(selector)?.textContent ?? "";
          const look = () =>
            text("footer [role=status]").includes("live") && resolve(text("[aria-label='Live sessions']"));
          new MutationObserver(look).observe(document, { subtree: true, childList: true, characterData: true });
        }),
    );
    await home.collect();
    expect(await onceLive).toContain("After the restart");
    await expect(page.getByRole("alert")).toHaveCount(0);
    await expect(button(shelf(page), "Allow")).toHaveCount(0);

    const hook = await new Claude(home, "Later").ask("Bash", { command: "make again" });
    await approve(button(shelf(page), "Allow"));
    expect(await decisionOf(hook)).toEqual({ behavior: "allow" });
  });
}

test("a collector that hangs is noticed, though it closes nothing", async ({ home, page }) => {
  const collector = await home.collect();
  await new Claude(home, "Asking").ask("Bash", { command: "make" });
  await logIn(page, home);
  await expect(button(shelf(page), "Allow")).toBeEnabled();
  collector.child.kill("SIGSTOP");
  await expectStale(page);
  collector.child.kill("SIGCONT");
  await expect(connection(page)).toHaveText(/live/);
});

test("Allow works with twelve visible tabs, and after the first has closed", async ({ home, page, context }) => {
  await home.collect();
  const origin = await logIn(page, home);
  const tabs = [page];
  for (const path of ["/projects", "/machines", "/usage", "/chat", ...Array(7).fill("/")]) {
    const tab = await context.newPage();
    await open(tab, origin + path);
    tabs.push(tab);
  }
  for (const title of ["First", "Second"]) {
    const hook = await new Claude(home, title).ask("Bash", { command: "make" });
    for (const tab of tabs) await expect(tab).toHaveTitle(/^\(\d\)/);
    const row = shelf(tabs.at(-1) ?? page).getByRole("article", { name: title });
    await approve(button(row, "Allow"));
    expect(await decisionOf(hook)).toEqual({ behavior: "allow" });
    await tabs.shift()?.close();
  }

  expect(await viewers(home)).toBeGreaterThan(0);
  await Promise.all(tabs.map((tab) => tab.close()));
  await expect.poll(() => viewers(home)).toBe(0);
});

test("a hidden tab keeps its badge, and is nobody looking", async ({ home, page }) => {
  await home.collect();
  await logIn(page, home);
  const icon = () => page.locator("link[rel=icon]").getAttribute("href");
  const calm = await icon();
  await setHidden(page, true);
  await expect.poll(() => viewers(home)).toBe(0);

  await new Claude(home, "Asking").ask("Bash", { command: "make" });
  await expect(page).toHaveTitle("(1) Flow · Driga");
  expect(await icon()).not.toBe(calm);
  await setHidden(page, false);
  await expect(button(shelf(page), "Allow")).toBeEnabled();
  expect(await viewers(home)).toBeGreaterThan(0);
});

for (const command of ["collect", "web", "demo --web"]) {
  test(`once \`driga ${command}\` has stopped, the banner's advice reconnects the tab`, async ({ home, page }) => {
    const isShared = command === "collect";
    const first = isShared ? await home.collect() : home.start(DRIGA, command.split(" "));
    await open(page, isShared ? await home.driga("web") : await first.firstLine());
    await first.stop("SIGINT");

    const advice = await page.getByRole("alert").locator("code").last().innerText();
    expect(advice).toContain(`driga ${command}`);
    const second = home.start(DRIGA, advice.split(" ").slice(1));
    if (!isShared) await open(await page.context().newPage(), await second.firstLine());
    await expect(connection(page)).toHaveText(/live|snapshot/);
    await expect(page.getByRole("alert")).toHaveCount(0);
  });
}

test("when the chosen machine is removed, the page shows all machines and says why", async ({ newHome, page }) => {
  const [desk, attic] = [newHome(), newHome()];
  new Claude(desk, "Work at the desk");
  new Claude(attic, "Work in the attic").status("waiting", "permission prompt");
  await Promise.all([desk.collect(), attic.collect()]);
  const invite = await attic.driga(`fleet enroll --listen 127.0.0.1:0`);
  await desk.driga(`fleet add ${invite} --name attic`);
  const origin = await logIn(page, desk);
  await expect(shelf(page)).toContainText("Work in the attic");
  await open(page, `${origin}/?item=${(await desk.data("inbox")).items[0].id}`);
  await expect(page.getByRole("region", { name: "Alert" })).toContainText(/Work in the attic.*Answer it on attic/s);
  await open(page, `${origin}/?machine=attic`);
  await expect(page.getByRole("main")).toContainText("Work in the attic");

  const expectAllMachines = async () => {
    await expect(page.getByText("No machine named attic is paired now")).toBeVisible();
    await expect(page.getByRole("main")).toContainText("Work at the desk");
    await expect(connection(page)).toHaveText(/live/);
    await expect(page).toHaveURL(`${origin}/`);
  };
  await desk.driga("fleet remove attic");
  await expectAllMachines();
  await page.goto(`${origin}/?machine=attic`);
  await expectAllMachines();
});

test("a browser with no shared workers connects too", async ({ home, page }) => {
  await page.addInitScript(() => Reflect.deleteProperty(window, "SharedWorker"));
  await home.collect();
  await logIn(page, home);
  const hook = await new Claude(home, "Asking").ask("Bash", { command: "make" });
  await approve(button(shelf(page), "Allow"));
  expect([await decisionOf(hook), page.workers().length]).toEqual([{ behavior: "allow" }, 1]);
});
