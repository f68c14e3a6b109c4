// Follows the consoles' own links, so a new page is checked as soon as something leads to it.

import { check } from "../support/check";
import { expect, test } from "../support/fixtures";
import { OPERATOR, OWNER, signIn } from "../support/steps";

const LISTS =
  /\/(docs|advisories|findings|orgs|projects|instances|orders|members|service-accounts|keys|ssh-keys|tokens|groups|roles|trusts|domains|users|quota-requests|nodes|pools|regions|images|offerings|sites|fabrics|tickets|incidents|rollouts|patch-windows|volumes|snapshots|secrets|templates|ports|clusters|storage-classes|invoices|lines|payments|budgets|webhooks|deliveries|reservations|quotes|power-caps|racks)\/[^/]+/g;

/** Downloads, and what other tests make and delete meanwhile, with a random ending on its name. */
const SKIPPED = /\/(pdf|csv|focus|journal)\b|-[0-9a-f]{8}\b/;

/** The same for all pages that differ only in what they are about. Of the query, only a tab counts. */
function kindOf(link: string) {
  const { pathname, searchParams } = new URL(link, "http://berth");
  return [pathname.replace(LISTS, "/$1/one"), ...searchParams.getAll("tab")].join("/");
}

const areas = [
  { name: "public", user: undefined, start: "/sign-in", within: /^\/(sign-|pricing|status|v1)/, atLeast: 6 },
  {
    name: "tenant",
    user: OWNER,
    start: "/orgs/demo-research",
    within: /^\/(orgs|new-|tokens|ssh-keys)/,
    atLeast: 70,
  },
  { name: "operator", user: OPERATOR, start: "/admin", within: /^\/admin/, atLeast: 65 },
];

for (const { name, user, start, within, atLeast } of areas) {
  test(`every ${name} page is accessible in light and dark, and fits 390 pixels`, async ({ page }) => {
    test.setTimeout(900_000);
    if (user) await signIn(page, user);
    const found = new Map([[kindOf(start), start]]);
    for (const [kind, address] of found) {
      expect((await page.goto(address))?.status(), address).toBe(200);
      await check(page, kind);
      const links = await page
        .locator("a[href^='/']:not([download])")
        .evaluateAll((all) => all.map((a) => a.getAttribute("href") ?? ""));
      for (const link of links.filter((link) => within.test(link) && !SKIPPED.test(link))) {
        const kind = kindOf(link);
        if (!found.has(kind)) found.set(kind, link);
      }
    }
    expect(found.size).toBeGreaterThanOrEqual(atLeast);
  });
}

test("so are the pages that no link leads to", async ({ page }) => {
  await signIn(page, OWNER);
  for (const path of ["/setup", "/invitation", "/nowhere"]) {
    await page.goto(`${path}?token=none`);
    await check(page, path);
  }
  await page.goto("/orgs/demo-research/projects/default/new-instance");
  await page.getByRole("button", { name: "Place order" }).click();
  await expect(page.getByRole("alert")).toBeVisible();
  await check(page, "/refused-form");
});

test.describe("on a phone without JavaScript", () => {
  test.use({ viewport: { width: 390, height: 800 }, javaScriptEnabled: false });

  test("the menu opens by keyboard and leads to another project", async ({ page }) => {
    await signIn(page, OWNER);
    await expect(page.getByRole("complementary")).toBeHidden();
    await page.getByRole("button", { name: "Menu" }).press("Enter");
    await page.getByRole("button", { name: /^Project/ }).press("Enter");
    await page.getByRole("complementary").getByRole("link", { name: "vision" }).press("Enter");
    await expect(page).toHaveURL(/projects\/vision\/instances$/);
  });
});
