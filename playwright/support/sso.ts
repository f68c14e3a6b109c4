// Single sign-on through the lab's identity provider.

import { expect, type Page } from "@playwright/test";
import { ready } from "./server";
import { control, goTo, submit } from "./steps";

/** Fills in the test provider's form, which is on another site, and waits to be back at `path`. */
export async function atProvider(page: Page, email: string, groups: string, path: string) {
  await expect(page.getByRole("heading")).toHaveText("Test identity provider");
  await page.getByLabel("E-mail address").fill(email);
  await page.getByLabel("Groups").fill(groups);
  await page.getByRole("button", { name: "Sign in" }).click();
  await expect(page).toHaveURL(path);
}

export async function connect(page: Page) {
  await goTo(page, "Settings");
  await control(page, "Single sign-on").click();
  await control(page, "Connect a provider").click();
  const Issuer = ready().identity_provider ?? "";
  await expect(page.locator(".card", { hasText: "The demo's test provider" })).toContainText(Issuer);
  await submit(page, "Save provider", {
    Name: "Test provider",
    Issuer,
    "Client id": "berth",
    "Client secret": "test-secret",
  });
  await expect(page.getByRole("alert")).toContainText("Saved Test provider");
}
