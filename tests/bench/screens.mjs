// The half of screens.py that drives Chromium. Prints how long each run took, from the map of sessions to a screen.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const { chromium } = createRequire(import.meta.url)("@playwright/test");
const { driga, chromium: executablePath, address, selector, runs } = JSON.parse(readFileSync(0, "utf8"));

/** Runs in the page, and ends when the first frame with a match has been painted. */
function open({ address, selector }) {
  const began = performance.now();
  return new Promise((resolve) => {
    const observer = new MutationObserver(() => {
      if (!document.querySelector(selector)) return;
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - began)));
    });
    observer.observe(document, { subtree: true, childList: true });
    history.pushState(null, "", address);
    dispatchEvent(new PopStateEvent("popstate"));
  });
}

const browser = await chromium.launch({ executablePath });
const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
const link = execFileSync(driga, ["web", "--no-open"], { encoding: "utf8", stdio: "pipe" }).trim();
const times = [];
for (let run = 0; run < runs; run++) {
  await page.goto(run === 0 ? link : new URL(link).origin);
  await page.waitForSelector(".map .node");
  times.push(await page.evaluate(open, { address, selector }));
}
await browser.close();
console.log(JSON.stringify(times));
