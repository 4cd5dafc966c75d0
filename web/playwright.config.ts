import { defineConfig } from "@playwright/test";
import { execFileSync } from "node:child_process";

const chromium = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();

export default defineConfig({
  testDir: "e2e",
  workers: 1,
  reporter: "list",
  forbidOnly: true,
  // These only bound a failure, and so allow for a busy machine.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  use: {
    viewport: { width: 1360, height: 860 },
    timezoneId: "Asia/Kolkata",
    actionTimeout: 30_000,
    screenshot: "only-on-failure",
    launchOptions: {
      executablePath: chromium,
      // Playwright turns off most of Chromium's own traffic. The rest finds no host.
      args: [
        "--disable-gpu",
        "--disable-quic",
        "--no-proxy-server",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
      ],
    },
  },
  projects: [
    { name: "pages", testMatch: "*.spec.ts" },
    { name: "bench", testMatch: "*.bench.ts" },
  ],
});
