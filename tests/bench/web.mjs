// The half of web.py that drives Chromium. Reads what to measure from standard input, and prints the figures.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const { chromium } = createRequire(import.meta.url)("@playwright/test");
const { driga, chromium: executablePath, statuses } = JSON.parse(readFileSync(0, "utf8"));
const LOADS = 7;
const CHANGES = 40;

/** Runs in the page. `shown` gives the time at which the first frame with that many matches had been painted. */
function instrument(sessions) {
  window.shown = (selector, count) =>
    new Promise((resolve) => {
      const observer = new MutationObserver(() => {
        if (document.querySelectorAll(selector).length !== count) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => resolve({ since: performance.now(), at: Date.now() })));
      });
      observer.observe(document, { subtree: true, childList: true, attributes: true });
    });
  window.drawn = window.shown(".map .node", sessions);
}

async function load(context, url) {
  const page = await context.newPage();
  // A new tab is still starting its process.
  await sleep(500);
  await page.goto(url, { waitUntil: "commit" });
  return [page, (await page.evaluate(() => window.drawn)).since];
}

async function bundleBytes(page) {
  const addresses = await page.evaluate(() => [
    location.href,
    new URL(document.querySelector("meta[name=worker]").content, location).href,
    ...performance.getEntriesByType("resource").map(({ name }) => name),
  ]);
  let bytes = 0;
  for (const address of new Set(addresses.filter((it) => !it.includes("/rpc/")))) {
    bytes += Number((await fetch(address)).headers.get("content-length"));
  }
  return bytes;
}

async function change(page, path, status, waiting) {
  await page.evaluate((count) => void (window.changed = window.shown(".map .node.is-waiting", count)), waiting);
  // Each change is timed by itself.
  await sleep(250);
  const startedAt = Date.now();
  const state = { status, waitingFor: waiting ? "permission prompt" : null, statusUpdatedAt: startedAt };
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, "utf8")), ...state }));
  return (await page.evaluate(() => window.changed)).at - startedAt;
}

const browser = await chromium.launch({ executablePath });
const figures = { bytes: 0, first: [], again: [], changes: [] };
for (let round = 1; round <= LOADS; round++) {
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 } });
  await context.addInitScript(instrument, statuses.length);
  const link = execFileSync(driga, ["web", "--no-open"], { encoding: "utf8", stdio: "pipe" }).trim();
  const [first, firstTime] = await load(context, link);
  figures.bytes = await bundleBytes(first);
  await first.close();
  const [page, time] = await load(context, new URL(link).origin);
  figures.first.push(firstTime);
  figures.again.push(time);
  for (const path of round === LOADS ? statuses.slice(0, CHANGES / 2) : []) {
    figures.changes.push(await change(page, path, "waiting", 1), await change(page, path, "idle", 0));
  }
  await context.close();
}
await browser.close();
console.log(JSON.stringify(figures));
