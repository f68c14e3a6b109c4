// The states that a page can be in, besides its usual one.

import { check } from "../support/check";
import { expect, test } from "../support/fixtures";
import { awake, OWNER, PASSWORD, signIn, signUp, submit, VIEWER } from "../support/steps";

test("a missing page, a forbidden one and an ended sign-in each say what to do", async ({
  page,
  browser,
  baseURL,
}) => {
  const email = await signUp(page);
  const other = await (await browser.newContext({ baseURL })).newPage();
  await signIn(other, email);
  await other.goto("/security");
  await submit(other, "Sign out all others");
  await other.context().close();
  await page.goto("/tokens");
  await expect(page.getByRole("alert")).toContainText("Your sign-in has ended");
  await check(page, "/expired");
  await submit(page, "Sign in", { "E-mail address": email, Password: PASSWORD });
  await expect(page).toHaveURL("/tokens");

  await signIn(page, VIEWER);
  for (const [path, words] of [
    ["/nowhere", "Not found"],
    ["/orgs/demo-research/audit", "Ask an owner or admin"],
  ] as const) {
    await page.goto(path);
    await expect(page.getByRole("main")).toContainText(words);
    await check(page, `/refused ${words}`);
  }
});

test("a form shows that it has been sent, and then why it was refused", async ({ page }) => {
  await signIn(page, OWNER);
  await page.goto("/orgs/demo-research/projects/default/new-instance");
  await awake(page);
  const busy = await page.getByRole("button", { name: "Place order" }).evaluate((button: HTMLElement) => {
    button.click();
    return button.ariaBusy;
  });
  expect(busy).toBe("true");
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
