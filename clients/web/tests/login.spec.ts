import { once } from "node:events";
import { chmodSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import http from "node:http";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { Code, createClient } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";
import { InboxService } from "../src/gen/driga/v1/inbox_service_pb";
import { connection, expect, logIn, open, test } from "./support";
import { Claude } from "./support/claude";
import { DRIGA } from "./support/home";
import { call, credentials, devServer, forward, isListening } from "./support/wire";

const HOW_TO_LOG_IN = "driga web";

/** The addresses on which a process listens, as Linux writes them. */
function listening(pid: number | undefined): string[] {
  const sockets = readdirSync(`/proc/${pid}/fd`).map(
    (fd) => statSync(`/proc/${pid}/fd/${fd}`, { throwIfNoEntry: false })?.ino,
  );
  const lines = ["tcp", "tcp6"].flatMap((table) => readFileSync(`/proc/net/${table}`, "utf8").split("\n"));
  const rows = lines.map((line) => line.trim().split(/\s+/));
  return rows.filter((row) => row[3] === "0A" && sockets.includes(Number(row[9]))).map((row) => row[1] ?? "");
}

test("no port is open until a link is asked for, and then only on loopback", async ({ home }) => {
  test.skip(process.platform !== "linux", "it reads /proc");
  const collector = await home.collect();
  expect(listening(collector.child.pid)).toEqual([]);
  const { port } = await home.data("web");
  expect(listening(collector.child.pid)).toEqual([`0100007F:${port.toString(16).toUpperCase().padStart(4, "0")}`]);

  // A link that nobody used is no reason to listen again.
  await collector.stop();
  expect(listening((await home.collect()).child.pid)).toEqual([]);
});

test("a link logs in once, leaves the address bar, and new tabs share the login", async ({ home, page, browser }) => {
  new Claude(home, "A private matter");
  await home.collect();
  const link = await home.driga("web");
  const origin = await open(page, link);
  expect(page.url()).toBe(`${origin}/`);
  expect(await page.context().cookies()).toMatchObject([{ httpOnly: true, sameSite: "Strict" }]);

  const tab = await page.context().newPage();
  await open(tab, origin);
  await expect(tab.getByRole("main")).toContainText("A private matter");

  const { cookie, "driga-token": token } = await credentials(page);
  for (const secret of [link.split("=")[1], cookie.split("=")[1], token])
    expect(home.read("data")).not.toContain(secret);
  expect(statSync(join(home.path, "data/web.json")).mode & 0o777).toBe(0o600);

  for (const address of [link, origin]) {
    const stranger = await browser.newPage();
    await stranger.goto(address);
    await expect(stranger.getByRole("main")).toContainText(HOW_TO_LOG_IN);
    expect(await stranger.content()).not.toContain("A private matter");
    expect(await stranger.context().cookies()).toEqual([]);
    await stranger.close();
  }
});

test("a link that is too old is refused", async ({ home, page }) => {
  home.write(".config/driga/config.toml", '[web]\nlink_lasts = "1s"');
  await home.collect();
  const { url, expires_at } = await home.data("web");
  await expect.poll(Date.now).toBeGreaterThan(Date.parse(expires_at) + 1000);
  await page.goto(url);
  await expect(page.getByRole("main")).toContainText(/This link does not work.*driga web/s);
  expect(await page.context().cookies()).toEqual([]);
});

test("an expired login shows nothing but how to get another, which revives every tab", async ({ home, page }) => {
  new Claude(home, "A private matter");
  home.write(".config/driga/config.toml", '[web]\nlogin_lasts = "15s"');
  await home.collect();
  const origin = await logIn(page, home);
  home.write(".config/driga/config.toml", "");
  await expect(page.getByRole("main")).toContainText(/You are logged out.*driga web/s);
  expect(await page.content()).not.toContain("A private matter");

  const tab = await page.context().newPage();
  await tab.goto(origin);
  await expect(tab.getByRole("main")).toContainText(/You are logged out.*driga web/s);
  // Pasted over the same page, a link changes only the fragment.
  await logIn(tab, home);
  await expect(page.getByRole("main")).toContainText("A private matter");
});

test("--logout ends every login for good, and closes the port", async ({ home, page }) => {
  const collector = await home.collect();
  const origin = await logIn(page, home);
  expect(await home.driga("web --logout")).toContain("Ended 1 login.");
  await expect(page.getByRole("main")).toContainText(HOW_TO_LOG_IN);
  await expect(page.getByRole("main")).toContainText("You are logged out");
  expect(await isListening(origin)).toBe(false);

  await collector.stop();
  await home.collect();
  expect(await isListening(origin)).toBe(false);
  await home.driga(`web --port ${new URL(origin).port}`);
  await page.reload();
  await expect(page.getByRole("main")).toContainText(HOW_TO_LOG_IN);
});

test("a port that is taken is named, and a restart that finds it taken ends the logins", async ({ home, page }) => {
  const collector = await home.collect();
  const { port } = new URL(await logIn(page, home));
  const other = await home.run(DRIGA, ["web", "--port", "1024"]);
  expect(other).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringContaining(`already serves on port ${port}`),
  });

  await collector.stop();
  await devServer(home, Number(port));
  expect((await home.collect()).stderr).toContain("every browser that used it is logged out");
  expect(existsSync(join(home.path, "data/web.json"))).toBe(false);
  const taken = await home.run(DRIGA, ["web", "--port", port]);
  expect(taken).toMatchObject({ status: 1, stderr: expect.stringContaining(`cannot listen on 127.0.0.1:${port}`) });
});

test("an agent gets no link, and can neither list nor end logins, with or without a collector", async ({ home }) => {
  home.write(".config/driga/config.toml", "web.origins = ['https://driga.test']");
  const { process: agent } = new Claude(home, "Curious");
  const commands = ["web", "web --qr", "web logins", "web revoke a", "web --logout"];
  const refusals = () => agent.stdout.match(/only the user may .* web login.*\nexit 1/g)?.length;
  const tryAll = () => agent.child.stdin.write(commands.map((it) => `'${DRIGA}' ${it} 2>&1; echo exit $?\n`).join(""));
  tryAll();
  await expect.poll(refusals).toBe(commands.length);
  await home.collect();
  tryAll();
  await expect.poll(refusals).toBe(2 * commands.length);
  expect(agent.stdout).not.toContain("http");
});

test("one login is revoked, with every stream that it has, and the others stay", async ({ home, page, browser }) => {
  new Claude(home, "A private matter");
  const collector = await home.collect();
  const origin = await logIn(page, home);
  const other = await browser.newPage();
  home.atEnd(() => other.close());
  await logIn(other, home);
  const [kept, revoked] = (await home.data("web logins")).logins;
  expect(revoked).toMatchObject({ origin, connected: true, device: expect.stringContaining("Chrome on") });
  expect(await home.driga("web logins")).toMatch(new RegExp(`${kept.id} +Chrome on \\w+ +${origin} +connected`));
  for (const [id, cause] of Object.entries({ zz: 'no login has an id that starts with "zz"', "": "the id is empty" })) {
    expect((await home.run(DRIGA, ["web", "revoke", id])).stderr).toContain(cause);
  }

  // A watch need not go through a channel.
  const headers = await credentials(page);
  const inbox = createClient(InboxService, createGrpcWebTransport({ baseUrl: `${origin}/rpc` }));
  const watch = inbox.watchInbox({}, { headers })[Symbol.asyncIterator]();
  await watch.next();
  expect(await home.driga(`web revoke ${revoked.id.slice(0, 7)}`)).toContain(`Logged out ${revoked.id}`);
  await expect(watch.next()).rejects.toMatchObject({ code: Code.Unauthenticated });
  await expect(page.getByRole("main")).toContainText("You are logged out");
  expect(await page.content()).not.toContain("A private matter");

  await collector.stop("SIGKILL");
  expect((await home.run(DRIGA, ["web", "logins"])).stderr).toContain("no collector is running");
  await home.collect();
  expect((await call(origin, InboxService.method.getInbox, headers)).status).toBe(401);
  expect((await home.data("web logins")).logins).toMatchObject([{ id: kept.id }]);
  await open(other, origin);
});

test("a call that began before its login was revoked cannot be finished afterwards", async ({ home, page }) => {
  await home.collect();
  const origin = await logIn(page, home);
  const headers = { ...(await credentials(page)), "content-type": "application/grpc-web+proto" };
  const url = `${origin}/rpc/${InboxService.typeName}/GetInbox`;
  const held = http.request(url, { method: "POST", headers: { ...headers, expect: "100-continue" }, agent: false });
  const answered = once(held, "response");
  // The collector asks for the body once it has admitted the call.
  await once(held, "continue");
  await home.driga(`web revoke ${(await home.data("web logins")).logins[0].id}`);
  held.on("error", () => {}).end(Buffer.alloc(5));
  expect((await answered)[0].statusCode).toBe(401);
});

test("a login that release 0.2.0 stored still works, and can be listed and revoked", async ({ home, page }) => {
  const collector = await home.collect();
  const origin = await logIn(page, home);
  await collector.stop();
  const file = join(home.path, "data/web.json");
  const fieldsOfTheRelease = ["port", "logins", "host", "cookie_hash", "token_hash", "expires_at"];
  writeFileSync(file, JSON.stringify(JSON.parse(readFileSync(file, "utf8")), fieldsOfTheRelease));
  await home.collect();
  await open(page, origin);
  const [login] = (await home.data("web logins")).logins;
  expect(await home.driga(`web revoke ${login.id}`)).toContain(`unknown browser at ${origin}`);
  await expect(page.getByRole("main")).toContainText("You are logged out");
});

test("the browser gets the link in a private file, never in its arguments", async ({ home, page }) => {
  await home.collect();
  const opener = home.write("opener", '#!/bin/sh\nprintf %s "$*" >>"$HOME/opened/arguments"\n');
  chmodSync(opener, 0o755);
  home.write("opened/arguments", "");
  const command = home.start(DRIGA, ["web"], { BROWSER: opener });
  await expect.poll(() => home.read("opened")).toMatch(/^\S+\.html$/);
  const file = home.read("opened");
  expect(statSync(file).mode & 0o777).toBe(0o600);

  await open(page, pathToFileURL(file).href);
  expect(await command.status).toBe(0);
  expect(command.stdout).toContain(page.url());
  expect(existsSync(file)).toBe(false);
});

test("with no service it is live, says so, stores nothing and ends with the command", async ({ home, page }) => {
  const command = home.start(DRIGA, ["web"]);
  const origin = await open(page, await command.firstLine());
  await expect(page.getByText("snapshot · no history").first()).toBeVisible();
  new Claude(home, "Started later");
  await expect(page.getByRole("main")).toContainText("Started later");

  expect(await command.stop("SIGINT")).toBe(0);
  await expect(connection(page)).toHaveText(/disconnected/);
  expect([await isListening(origin), existsSync(join(home.path, "data"))]).toEqual([false, false]);
});

test("in the foreground, Enter gives another link", async ({ home, page }) => {
  const tmux = (...words: string[]) => home.run("tmux", ["-S", join(home.path, "tmux"), "-f", "/dev/null", ...words]);
  const links = async () => (await tmux("capture-pane", "-pJ")).stdout.match(/http:\S+/g) ?? [];
  await tmux("new-session", "-d", DRIGA, "web");
  home.atEnd(() => tmux("kill-server"));
  await expect.poll(links).toHaveLength(1);
  await tmux("send-keys", "Enter");
  await expect.poll(links).toHaveLength(2);
  await open(page, (await links())[1] ?? "");
});

test("two collectors, and a forward to one of them, are logged in at once", async ({ newHome, context }) => {
  const [here, there] = [newHome(), newHome()];
  new Claude(here, "Work over here");
  new Claude(there, "Work over there");
  await Promise.all([here.collect(), there.collect()]);
  const visits = [
    { link: await here.driga("web"), shows: "Work over here" },
    { link: await there.driga("web"), shows: "Work over there" },
    {
      link: (await forward(there, await there.driga("web"))).replace("127.0.0.1", "localhost"),
      shows: "Work over there",
    },
    { link: await forward(there, await there.driga("web")), shows: "Work over there" },
  ];
  const page = await context.newPage();
  for (const { link } of visits) await open(page, link);
  for (const { link, shows } of visits) {
    await open(page, new URL(link).origin);
    await expect(page.getByRole("main")).toContainText(shows);
  }
});

test("the demo opens in the browser, and says that it is one", async ({ home, page }) => {
  const command = home.start(DRIGA, ["demo", "--web"]);
  await open(page, await command.firstLine());
  await expect(page.getByText(/^demo/i).first()).toBeVisible();
  await expect(page).toHaveTitle(/^\(\d+\)/);
  expect(await command.stop("SIGINT")).toBe(0);
});
