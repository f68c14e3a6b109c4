import { expect, withOwnServer } from "../../support/fixtures";
import { control, openMail, PASSWORD, state, step, submit } from "../../support/steps";

const test = withOwnServer("--empty", "--real-node");

test.skip(process.platform !== "linux" || process.getuid?.() !== 0, "A real node needs root on Linux.");

// Every step follows something on the page before it: no address is typed but the first.
test("a researcher goes from the price list to a shell", async ({ page }) => {
  test.setTimeout(300_000);
  const email = "researcher@example.com";

  await step(page, "picks an offering", async () => {
    await page.goto("/pricing");
    await page.locator(".card", { hasText: "real-1x" }).getByRole("link", { name: "Order" }).click();
  });
  await step(page, "signs up", async () => {
    await submit(page, "Send link", { "E-mail address": email });
    await openMail(page, email, "Finish creating your account");
    await submit(page, "Create account", { "Your name": "Demo researcher", Password: PASSWORD });
  });
  await step(page, "founds an org, and lands on the order form", async () => {
    await submit(page, "Create org", { Name: "lab" });
    await expect(page.getByRole("radio", { name: "real-1x" })).toBeChecked();
  });
  await step(page, "is told to top up first, and pays", async () => {
    await page.locator(".notice").getByRole("link", { name: "Top up" }).click();
    await submit(page, "Continue to checkout", { Amount: "50" });
    await page.getByRole("button", { name: "Pay with a good card" }).click();
    await expect(state(page)).toHaveText("Succeeded");
  });
  await step(page, "goes on with the order", async () => {
    await control(page, "Order real-1x").click();
    await expect(page.getByRole("radio", { name: "real-1x" })).toBeChecked();
    await submit(page, "Place order", { Name: "first" });
    await expect(state(page)).toHaveText("Running", { timeout: 120_000 });
  });
  await step(page, "works in the terminal", async () => {
    await control(page, "Terminal").click();
    const terminal = page.getByRole("application", { name: "Terminal" });
    await expect(terminal).toContainText("$");
    await page.keyboard.type("echo answer-$((6 * 7))\n");
    await expect(terminal.getByText("answer-42", { exact: true })).toBeVisible();
  });
});
