import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { defineConfig } from "@playwright/test";

// The headless shell comes first: it is the same engine, without a browser window to draw.
const directories = (process.env.PATH ?? "").split(delimiter);
const onPath = ["chromium-headless-shell", "chromium"]
  .flatMap((program) => directories.map((directory) => join(directory, program)))
  .find(existsSync);

/** These never call the shared demo. They run when it has been stopped. */
const OWN_SERVER = [
  "capacity",
  "clusters",
  "invoice",
  "journeys/engineer",
  "journeys/finance",
  "journeys/new-operator",
  "journeys/on-call",
  "journeys/researcher",
  "spending",
  "terminal",
].map((name) => `**/tests/${name}.spec.ts`);

/** It keeps both cores busy by itself, so it comes after all others. */
const WALK = "**/tests/all-routes.spec.ts";

export default defineConfig({
  projects: [
    { name: "demo", testDir: "tests", testIgnore: [...OWN_SERVER, WALK] },
    { name: "own-server", testDir: "tests", testMatch: OWN_SERVER },
    { name: "walk", testDir: "tests", testMatch: WALK },
    { name: "tour", testDir: "tour" },
    { name: "bench", testDir: "bench" },
  ],
  globalSetup: "./support/server.ts",
  forbidOnly: Boolean(process.env.CI),
  fullyParallel: true,
  workers: 2,
  // One that passes only the second time is listed as flaky.
  retries: process.env.CI ? 1 : 0,
  timeout: 120_000,
  expect: { timeout: 30_000 },
  reporter: [["list"], ["./support/stop-demo.ts"]],
  use: {
    // Without either, Playwright uses its own download.
    launchOptions: { executablePath: process.env.BERTH_CHROMIUM ?? onPath },
    viewport: { width: 1440, height: 900 },
    contextOptions: { reducedMotion: "reduce" },
    actionTimeout: 30_000,
    screenshot: "only-on-failure",
  },
});
