// Makes the README's picture of the browser client, from `driga demo`. From the repository's root:
//
//   cargo build && tests/lab/isolate node clients/web/picture.mjs [DRIGA]
import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { chromium } from "@playwright/test";

const inRepository = (path) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
const driga = process.argv[2] ?? inRepository("target/debug/driga");
const executablePath = execSync("command -v chromium || command -v chromium-browser || command -v google-chrome");

const browser = await chromium.launch({
  executablePath: executablePath.toString().trim(),
  args: ["--font-render-hinting=none"],
});
const demo = spawn(driga, ["demo", "--web", "--no-open"], { stdio: ["ignore", "pipe", "inherit"], detached: true });
try {
  const ended = once(demo, "exit").then(() => []);
  const [link] = await Promise.race([once(createInterface(demo.stdout), "line"), ended]);
  if (!link) throw new Error("The demo did not start.");

  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.goto(link);
  await page.getByText("both changed").waitFor();
  await page.getByRole("button", { name: /^Fix flaky auth test.*waiting/ }).click();
  await page.getByRole("list", { name: "Evidence" }).waitFor();
  // Allow is faint while it ignores presses.
  await page.waitForFunction(() => !document.querySelector(".guarded :enabled[aria-disabled]"));
  await page.screenshot({ path: inRepository("docs/web.png"), animations: "disabled" });
} finally {
  demo.kill();
  await browser.close();
}
