// What people do in the console, for tests to be written in.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { expect, type Page, test } from "@playwright/test";
import { picture } from "./check";
import { type Ready, ready } from "./server";

export const PASSWORD = "demo-password";
export const OWNER = "research@demo.example";
export const VIEWER = "viewer@demo.example";
export const OPERATOR = "operator@demo.example";

export const unique = (prefix: string) => `${prefix}-${randomUUID().slice(0, 8)}`;

/** A button, or a link that looks like one, outside the sidebar. */
export function control(page: Page, name: string) {
  const [main, exact] = [page.getByRole("main"), { name, exact: true }];
  return main.getByRole("button", exact).or(main.getByRole("link", exact));
}

/** Fills in fields by their labels, presses a button, and waits for the page that answers. */
export async function submit(page: Page, button: string, fields: Record<string, string> = {}) {
  await control(page, button).waitFor();
  await page.waitForLoadState();
  for (const [label, value] of Object.entries(fields)) {
    await page.getByRole("main").getByLabel(label, { exact: true }).fill(value);
  }
  await Promise.all([page.waitForEvent("load"), control(page, button).click()]);
}

/** Follows the sidebar, and first unfolds the link's group if need be. */
export async function follow(page: Page, name: string) {
  const link = page.getByRole("link", { name, exact: true, includeHidden: true });
  const sidebar = page.getByRole("complementary").locator("nav");
  await sidebar.locator(link).waitFor({ state: "attached" });
  const folded = sidebar.locator("details:not([open])", { has: link }).locator("summary");
  if (await folded.count()) await folded.click();
  await sidebar.locator(link).click();
}

export async function goTo(page: Page, name: string) {
  await page.waitForLoadState();
  await follow(page, name);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(name);
}

export async function signOut(page: Page) {
  await page.getByRole("complementary").getByRole("button", { name: "Sign out" }).click();
  await expect(page).toHaveURL("/sign-in");
}

export async function signIn(page: Page, email: string) {
  await page.goto("/sign-in");
  await submit(page, "Sign in", { "E-mail address": email, Password: PASSWORD });
  await expect(page).not.toHaveURL(/sign-in/);
}

/** Opens the link in the newest mail to `email` that has this in its subject, once it has come. */
export async function openMail(page: Page, email: string, subject: string) {
  const mail = page.locator(".card", { has: page.getByRole("heading", { name: subject }) }).first();
  await expect(async () => {
    await page.goto(`/mailbox?search=${encodeURIComponent(email)}`);
    expect(await mail.count()).toBe(1);
  }).toPass({ timeout: 30_000 });
  await Promise.all([page.waitForEvent("load"), mail.getByRole("link").click()]);
}

/** Creates an account through its mail, and ends signed in. */
export async function signUp(page: Page, email = `${unique("user")}@example.com`, name = "Test user") {
  await page.goto("/sign-up");
  await submit(page, "Send link", { "E-mail address": email });
  await openMail(page, email, "Finish creating your account");
  await submit(page, "Create account", { "Your name": name, Password: PASSWORD });
  await expect(page).toHaveURL(/\/new-org/);
  return email;
}

/** Signs up and founds an org. Answers the org's name, which is also in the user's address. */
export async function foundOrg(page: Page, displayName = "Test org") {
  const org = unique("org");
  await signUp(page, `${org}@example.com`, displayName);
  await submit(page, "Create org", { Name: org, "Display name": displayName });
  await expect(page).toHaveURL(`/orgs/${org}`);
  return org;
}

/** Calls the API as the operator. */
export async function asOperator(page: Page, berth: Ready, method: string, path: string, data: object) {
  const headers = { Authorization: `Bearer ${berth.operator_token}` };
  const answer = await page.request.fetch(path, { method, headers, data, timeout: 90_000 });
  expect(answer.ok(), await answer.text()).toBe(true);
}

/** Lets the org order without paying first, and opens its home. */
export async function billByInvoice(page: Page, org: string, berth = ready()) {
  await asOperator(page, berth, "PUT", `/v1/admin/orgs/${org}/billing`, { kind: "invoiced" });
  await page.goto(`/orgs/${org}`);
  await expect(page).toHaveURL(`/orgs/${org}`);
}

/**
 * Ends as `foundOrg` and `billByInvoice` do, for a test that is about what comes after. It posts the same forms with
 * the browser's cookies, and saves drawing their six pages.
 */
export async function foundInvoicedOrg(page: Page, displayName = "Test org", berth = ready()) {
  const org = unique("org");
  const email = `${org}@example.com`;
  await page.request.get("/sign-up");
  const _csrf = (await page.context().cookies()).find(({ name }) => name === "berth_csrf")?.value ?? "";
  const post = async (path: string, fields: Record<string, string>) => {
    const answer = await page.request.post(path, { form: { _csrf, ...fields }, maxRedirects: 0 });
    expect(answer.status(), `${path}: ${await answer.text()}`).toBe(303);
  };
  let token = "";
  const readMail = async () => {
    const mailbox = await page.request.get("/mailbox", { params: { search: email } });
    token = (await mailbox.text()).match(/\/sign-up\?token=(\w+)/)?.[1] ?? "";
    return token;
  };

  await post("/sign-up", { email });
  await expect.poll(readMail, { message: `a mail to ${email}`, intervals: [50, 100] }).not.toBe("");
  await post("/sign-up", { token, display_name: displayName, password: PASSWORD });
  await post("/new-org", { name: org, display_name: displayName });
  // This takes the message "Created", which a test would find among its own alerts.
  await expect(await page.request.get(`/orgs/${org}`)).toBeOK();
  await billByInvoice(page, org, berth);
  return org;
}

/** From a page with the order button. */
export async function order(page: Page, name: string, offering: string, more: Record<string, string> = {}) {
  await control(page, "Order an instance").click();
  await page.getByRole("radio", { name: offering }).check();
  await submit(page, "Place order", { Name: name, ...more });
}

export const state = (page: Page) => page.locator(".heading .badge");

export const figure = (page: Page, label: string) =>
  page.locator(".stat", { has: page.getByText(label, { exact: true }) }).locator(".figure");

/** Waits until the islands run. */
export const awake = (page: Page) => expect(page.locator("button.jump")).not.toHaveAttribute("hidden");

/** A step of a journey. With BERTH_SCREENSHOTS set, the page that it ends on is saved. */
export function step(page: Page, title: string, act: () => Promise<void>) {
  return test.step(title, async () => {
    await act();
    await picture(page, `${test.info().title.split(" ", 3).join(" ")} ${Date.now()} ${title}`);
  });
}

/** Presses a button, and answers the file that comes. */
export async function download(page: Page, button: string) {
  const [file] = await Promise.all([page.waitForEvent("download"), control(page, button).click()]);
  return { path: await file.path(), text: readFileSync(await file.path(), "utf8") };
}

/** Types into the palette, and opens the match that has these words. */
export async function jump(page: Page, typed: string, match: string | RegExp) {
  await awake(page);
  await page.keyboard.press("Control+k");
  await page.keyboard.type(typed);
  await Promise.all([page.waitForEvent("load"), page.getByRole("option", { name: match }).first().click()]);
}

/** Follows the bell to the newest notification with these words, once it has come, and opens it. */
export async function openNotification(page: Page, words: string | RegExp) {
  await page.getByRole("link", { name: /^Notifications, \d+ unread/ }).click();
  const open = page.getByRole("row", { name: words }).first().getByRole("button", { name: "Open" });
  await open.waitFor();
  await Promise.all([page.waitForEvent("load"), open.click()]);
}
