// What every page must pass. With BERTH_SCREENSHOTS set to a directory, it also saves its pictures there.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { expect, type Page } from "@playwright/test";
import type * as Axe from "axe-core";

declare const axe: typeof Axe;
declare const loadAxe: (() => void) | undefined;

const AXE = readFileSync(createRequire(import.meta.url).resolve("axe-core/axe.min.js"), "utf8");

/**
 * For a test that checks page after page. The browser is sent an init script once, and can keep its compiled code,
 * while what is evaluated is sent and compiled anew for each page.
 */
export async function keepAxe(page: Page) {
  await page.addInitScript(`window.loadAxe = () => {\n${AXE}\n};`);
}

/** Waits for the islands, which change the markup, and gives the page axe. */
async function prepare(page: Page) {
  const awake = () =>
    !document.querySelector("script[src$='/boot.js']") || !!customElements.get("leptos-island");
  await expect.poll(() => page.evaluate(awake), { message: "the islands wake", intervals: [25] }).toBe(true);
  // Compiling axe is slow, so it is done once for each page. Evaluating it, unlike
  // a script tag, leaves the page's CSP in force.
  const hasAxe = await page.evaluate(() => {
    if (!("axe" in window) && typeof loadAxe === "function") loadAxe();
    return "axe" in window;
  });
  if (!hasAxe) await page.evaluate(`${AXE};undefined`);
}

/** The results are summed up in the page, because they are large and slow to send. */
function violations(page: Page, withSidebar: boolean, options: Axe.RunOptions = {}) {
  return page.evaluate(
    async ([withSidebar, options]) => {
      const context = withSidebar ? document : { exclude: ["#sidebar"] };
      const found = await axe.run(context, { ...options, resultTypes: ["violations"] });
      return found.violations.map(({ id, nodes }) => `${id}: ${nodes[0]?.html}`);
    },
    [withSidebar, options] as const,
  );
}

export async function picture(page: Page, name: string) {
  const directory = process.env.BERTH_SCREENSHOTS;
  const path = `${directory}/${name.replace(/^\W+/, "").replace(/[^\w.-]+/g, "_")}.png`;
  if (directory) await page.screenshot({ path, fullPage: true });
}

/** At the window's own width, and at 390 pixels. `narrow` looks at the page meanwhile. */
async function fits(page: Page, kind: string, narrow: () => Promise<void>) {
  const width = () => page.evaluate(() => document.documentElement.scrollWidth);
  const wide = page.viewportSize() ?? { width: 1440, height: 900 };
  expect.soft(await width(), `${kind} at ${wide.width} px`).toBe(wide.width);
  await page.setViewportSize({ width: 390, height: 800 });
  expect.soft(await width(), `${kind} at 390 px`).toBe(390);
  await narrow();
  await page.setViewportSize(wide);
}

/** The sidebar is half of axe's work, so a walk of many pages looks at it only once for each console. */
export async function check(page: Page, kind: string, withSidebar = true) {
  await prepare(page);
  // The one rule that WCAG 2.2 adds to axe is off unless asked for.
  const rules = { "target-size": { enabled: true } };
  expect.soft(await violations(page, withSidebar, { rules }), `${kind} in light`).toEqual([]);
  await picture(page, `${kind}.light`);

  // Only colours differ in the dark, and only sizes and scrolling on a phone.
  await page.emulateMedia({ colorScheme: "dark" });
  const colours = { runOnly: ["color-contrast", "link-in-text-block"] };
  expect.soft(await violations(page, withSidebar, colours), `${kind} in dark`).toEqual([]);
  await picture(page, `${kind}.dark`);
  await page.emulateMedia({ colorScheme: "light" });

  await fits(page, kind, async () => {
    const sizes = { runOnly: ["target-size", "scrollable-region-focusable"] };
    expect.soft(await violations(page, false, sizes), `${kind} on a phone`).toEqual([]);
    await picture(page, `${kind}.narrow`);
  });
}
