import { existsSync } from "node:fs";
import { defineConfig } from "@playwright/test";

const directories = (process.env.PATH ?? "").split(":");
const names = ["chromium", "chromium-browser", "google-chrome"];
const executablePath = names.flatMap((name) => directories.map((it) => `${it}/${name}`)).find(existsSync);
if (!executablePath) throw new Error("The browser tests need Chromium on the PATH.");

export default defineConfig({
  testDir: "tests",
  workers: 1,
  forbidOnly: true,
  reporter: "list",
  // Generous, because they only matter when a test is failing.
  timeout: 240_000,
  expect: { timeout: 40_000 },
  use: { launchOptions: { executablePath }, viewport: { width: 1440, height: 900 }, actionTimeout: 40_000 },
});
