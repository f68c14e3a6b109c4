import { check } from "../support/check";
import { expect, test } from "../support/fixtures";
import { control, foundOrg, OPERATOR, signIn, signOut, state, submit } from "../support/steps";

test.describe("without JavaScript", () => {
  test.use({ javaScriptEnabled: false });

  test("a stranger signs up, pays at the checkout, and finds the payment by its id", async ({ page }) => {
    await foundOrg(page);
    await control(page, "Top up").first().click();
    await submit(page, "Continue to checkout", { Amount: "100" });
    await page.getByRole("button", { name: "Pay with a good card" }).click();
    await expect(page).toHaveURL(/\/payments\/pay_/);
    const payment = new URL(page.url()).pathname;
    await expect.poll(() => page.reload().then(() => state(page).innerText())).toBe("Succeeded");

    await page.getByRole("complementary").getByRole("link", { name: "Search" }).click();
    await submit(page, "Apply", { "Name or id": payment.slice(payment.lastIndexOf("/") + 1) });
    await expect(page.getByRole("row", { name: "Payment" }).getByRole("link")).toHaveAttribute(
      "href",
      payment,
    );
  });
});

test("a top-up comes back from another site signed in, saves the card, and is refunded", async ({
  berth,
  page,
}) => {
  const org = await foundOrg(page);
  await page.goto(`/orgs/${org}/top-up`);
  await page.getByLabel("Save the card").check();
  await submit(page, "Continue to checkout", { Amount: "100" });
  await expect(page.getByRole("heading", { name: "Top-up: USD 100.00" })).toBeVisible();
  expect(new URL(page.url()).hostname).not.toBe(new URL(berth.url).hostname);
  await check(page, "/simulated-checkout");
  await page.getByRole("button", { name: "Try a card that is declined" }).click();
  await expect(page.getByRole("alert")).toHaveText("Your card was declined.");
  await page.getByRole("button", { name: "Pay with a good card" }).click();
  await expect(state(page)).toHaveText("Succeeded");
  const payment = new URL(page.url()).pathname;

  await page.goto(`/orgs/${org}/payments`);
  await control(page, "Turn on").click();
  await submit(page, "Save", { Threshold: "20", Amount: "50" });
  await expect(page.getByText("Visa ending in 4242")).toBeVisible();
  await check(page, "/payments-with-card");

  await signOut(page);
  await signIn(page, OPERATOR);
  await page.goto(`/admin${payment}`);
  await control(page, "Refund").click();
  await submit(page, "Refund", { Amount: "30", Reason: "Bought too much" });
  await expect(page.getByRole("row", { name: "Bought too much" })).toContainText("Refunded");
  await check(page, "/refunded-payment");
});
