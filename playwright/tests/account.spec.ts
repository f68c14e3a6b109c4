import type { Page } from "@playwright/test";
import { check } from "../support/check";
import { expect, test } from "../support/fixtures";
import { ready } from "../support/server";
import { control, goTo, openMail, PASSWORD, signIn, signOut, signUp, submit, unique } from "../support/steps";
import { totp } from "../support/totp";

const heading = (page: Page) => page.getByRole("heading", { level: 1 });

async function givePassword(page: Page, email: string, password = PASSWORD) {
  await submit(page, "Sign in", { "E-mail address": email, Password: password });
}

test.describe("without JavaScript", () => {
  test.use({ javaScriptEnabled: false });

  test("a reset link works once, and ends the old password and its sessions", async ({ page }) => {
    const email = await signUp(page);
    await page.goto("/sign-in");
    await submit(page, "Forgot your password?");
    await submit(page, "Send link", { "E-mail address": email });
    await expect(control(page, "Open the mailbox")).toBeVisible();
    await openMail(page, email, "Reset your password");
    const link = page.url();
    await submit(page, "Set password", { "New password": "short" });
    await expect(page.getByLabel("New password")).toHaveAttribute("aria-invalid", "true");
    await submit(page, "Set password", { "New password": "another password" });
    await expect(page.getByRole("alert")).toContainText("Your password is changed");

    await page.goto(link);
    await submit(page, "Set password", { "New password": "a third password" });
    await expect(page.getByRole("alert")).toContainText("wrong, used or expired");
    await page.goto("/account");
    await givePassword(page, email);
    await expect(page.getByRole("alert")).toContainText("is wrong");
    await givePassword(page, email, "another password");
    await expect(heading(page)).toHaveText("Account");
  });
});

test("an authenticator app is asked for at sign-in and to confirm, and a recovery code works once", async ({
  page,
}) => {
  const email = await signUp(page);
  await goTo(page, "Security");
  await submit(page, "Add an authenticator app");
  const key = await page.locator(".pairing pre").innerText();
  await submit(page, "Add app", { Code: "12345" });
  await expect(page.locator(".pairing pre")).toHaveText(key);
  await submit(page, "Add app", { Name: "Phone", Code: totp(key) });
  const [first = "", second = ""] = (await page.locator(".code pre").innerText()).split("\n");
  await check(page, "/recovery-codes");

  await signOut(page);
  await page.goto("/security");
  await givePassword(page, email);
  await page.goto("/security");
  await expect(heading(page)).toHaveText("Second factor");
  await check(page, "/sign-in/second-factor");
  await submit(page, "Finish signing in", { Code: first });
  await expect(page.getByText("9 left")).toBeVisible();

  await page.goto("/confirm?next=/security");
  await submit(page, "Confirm", { Code: first });
  await expect(page.getByLabel("Code")).toHaveAccessibleDescription(/wrong, or has been used/);
  await submit(page, "Confirm", { Code: totp(key, 1) });
  await submit(page, "Replace codes");
  await submit(page, "Replace codes");
  await page.goto("/confirm");
  await submit(page, "Confirm", { Code: second });
  await expect(page.getByLabel("Code")).toHaveAttribute("aria-invalid", "true");

  await page.goto("/security");
  await submit(page, "Remove");
  await check(page, "/remove-factor");
  await submit(page, "Remove factor", { "Type Phone to confirm": "Phone" });
  await signOut(page);
  await signIn(page, email);
});

test.describe("at the host name", () => {
  test.use({ baseURL: ready().url.replace("127.0.0.1", "localhost") });

  test("a passkey is added, serves as the second factor, and signs in alone", async ({ page, context }) => {
    const browser = await context.newCDPSession(page);
    await browser.send("WebAuthn.enable");
    const abilities = { hasResidentKey: true, hasUserVerification: true, isUserVerified: true };
    const { authenticatorId } = await browser.send("WebAuthn.addVirtualAuthenticator", {
      options: { protocol: "ctap2", transport: "internal", ...abilities },
    });
    const email = await signUp(page);
    await goTo(page, "Security");
    await submit(page, "Add a passkey");
    await submit(page, "Add passkey", { Name: "Laptop" });
    await expect(heading(page)).toHaveText("Recovery codes");
    await signOut(page);

    await givePassword(page, email);
    await check(page, "/sign-in/second-factor");
    await submit(page, "Use a passkey");
    await signOut(page);

    await page.goto("/security");
    await submit(page, "Use a passkey");
    await submit(page, "Use a passkey");
    await expect(page.getByRole("row", { name: "Laptop" })).toBeVisible();
    await check(page, "/security-with-a-passkey");
    await signOut(page);

    await browser.send("WebAuthn.setUserVerified", { authenticatorId, isUserVerified: false });
    await submit(page, "Use a passkey");
    await control(page, "Use a passkey").click();
    await expect(page.getByRole("alert")).toContainText("gave no passkey");
  });
});

test("at another address, the passkey page leads to the one that works", async ({ page }) => {
  await page.goto("/sign-in/passkey");
  await submit(page, "Go there");
  await expect(page).toHaveURL(/\/\/localhost:/);
  await expect(control(page, "Go there")).toBeHidden();
});

test("another browser is listed, and signed out from here", async ({ page, browser, baseURL }) => {
  const email = await signUp(page);
  const userAgent = "Mozilla/5.0 (Windows NT 10.0; rv:140.0) Gecko/20100101 Firefox/140.0";
  const other = await browser.newPage({ baseURL, userAgent });
  await signIn(other, email);
  await goTo(page, "Security");
  const row = page.getByRole("row", { name: "Firefox on Windows" });
  await expect(row).toContainText("127.0.0.1");
  await row.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByRole("alert")).toContainText("signed out");
  await other.reload();
  await expect(other).toHaveURL(/sign-in/);
  await other.close();
});

test("a program gets a token once its code is approved, and none if it is denied", async ({
  page,
  request,
}) => {
  const email = await signUp(page);
  const decide = async (decision: string) => {
    const name = unique("cli");
    const code = await (await request.post("/v1/device-codes", { data: { name } })).json();
    await page.goto(code.verification_uri);
    await submit(page, "Continue", { Code: code.user_code.toLowerCase() });
    await expect(page.getByText(name)).toBeVisible();
    await submit(page, decision);
    return (await request.post("/v1/device-tokens", { data: { device_code: code.device_code } })).json();
  };
  expect((await decide("Deny")).code).toBe("access_denied");
  const { token, name } = await decide("Approve");
  const me = await request.get("/v1/me", { headers: { authorization: `Bearer ${token}` } });
  expect((await me.json()).name).toBe(email);
  await page.reload();
  await expect(page.getByRole("row", { name })).toBeVisible();
});
