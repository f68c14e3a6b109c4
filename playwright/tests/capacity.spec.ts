// From the calendar to both tenants' invoices. The test starts a server of its own, whose clock it moves.

import { check } from "../support/check";
import { expect, withOwnServer } from "../support/fixtures";
import { doctor } from "../support/server";
import {
  asOperator,
  awake,
  control,
  figure,
  foundInvoicedOrg,
  goTo,
  order,
  signIn,
  signOut,
  state,
  submit,
} from "../support/steps";

const test = withOwnServer("--empty", "--nodes", "2", "--clock", "2027-04-29T09:00:00Z");

test("spot gives way to a reservation of the whole fleet, and both bills are right", async ({
  page,
  berth,
}) => {
  test.setTimeout(300_000);
  const pass = (minutes: number) =>
    asOperator(page, berth, "POST", "/v1/dev/clock", { advance_seconds: minutes * 60 });
  const become = async (org: string) => {
    await signOut(page);
    await signIn(page, `${org}@example.com`);
  };
  const [main, summary] = [page.getByRole("main"), page.locator("#summary")];
  const day = (name: string) => page.locator(".calendar td", { hasText: name });

  const holder = await foundInvoicedOrg(page, "Holder", berth);
  await test.step("a tenant books tomorrow's whole fleet from the calendar", async () => {
    await goTo(page, "Reservations");
    await page.getByLabel("Offering").selectOption("h100-8x");
    await submit(page, "Apply");
    await expect(day("30 Apr")).toContainText("2 free");
    await day("30 Apr").getByRole("link").click();
    await awake(page);
    await main.getByLabel("Instances").fill("3");
    await expect(summary).toContainText("It does not fit");
    await check(page, "/booking-that-does-not-fit");
    await control(page, "Book 2 instead").click();
    // 16 GPUs for 24 hours at 1.50.
    await expect(summary.locator(".figure")).toContainText("$576.00");
    await submit(page, "Get a quote");
    await expect(main).toContainText("held for you until 29 Apr 2027, 09:05:00 UTC");
    await check(page, "/quote");
    await submit(page, "Accept and book", { Name: "launch" });
    await expect(state(page)).toHaveText("Upcoming");
    await control(page, "Order an instance").click();
    await submit(page, "Place order", { Name: "early" });
    await expect(state(page)).toHaveText("Queued");
    await expect(figure(page, "Place in the queue")).toHaveText("1");
    await check(page, "/queued-instance");
    await goTo(page, "Reservations");
    await expect(day("30 Apr")).toContainText("Full");
    await check(page, "/reservations");
  });

  await signOut(page);
  const other = await foundInvoicedOrg(page, "Other", berth);
  await test.step("another's open-ended order is refused, and its spot order runs", async () => {
    await order(page, "sweep", "h100-8x");
    await expect(page.getByRole("alert")).toContainText(/reserv/);
    await awake(page);
    await check(page, "/order-without-capacity");
    await control(page, "Order it as spot").click();
    await page.getByRole("radio", { name: /^Spot/ }).check();
    await expect(summary.locator(".figure")).toContainText("$6.40");
    await submit(page, "Place order");
    await expect(state(page)).toHaveText("Running");
  });

  await test.step("the spot instance gets its notice, and its GPUs are cleaned", async () => {
    await pass(14 * 60 + 48);
    await expect(main).toContainText(
      "This spot instance is taken back in 2 minutes, at 29 Apr 2027, 23:50:00 UTC",
    );
    await expect(state(page)).toHaveText("Running");
    await check(page, "/spot-with-notice");
    await pass(2);
    await expect(state(page)).toHaveText("Stopped");
    await expect(main.locator("li", { hasText: "After it ran" }).first()).toContainText("Clean");
  });

  await become(holder);
  await test.step("the reservation is usable from its first second", async () => {
    await pass(10);
    await goTo(page, "Reservations");
    await control(page, "launch").click();
    await expect(state(page)).toHaveText("Active");
    await control(page, "Order an instance").click();
    await submit(page, "Place order", { Name: "prompt" });
    await expect(state(page)).toHaveText("Running");
    await expect(main).toContainText("30 Apr 2027, 00:00:00 UTC");
    await control(page, "launch").click();
    await expect(main.locator("tbody .badge")).toHaveText(["Running", "Running"]);
    await expect(figure(page, "Instances in it")).toHaveText("2 of 2");
    await check(page, "/reservation");
  });

  await pass(25 * 60);
  const bill = async (line: RegExp, total: string) => {
    await goTo(page, "Invoices");
    await main.getByRole("link", { name: /^INV-/ }).click();
    await expect(page.locator("tbody tr")).toHaveText([line]);
    await expect(page.locator(".sums dd").last()).toHaveText(total);
  };
  await bill(/384\.00 GPU-hours.*\$1\.50.*\$576\.00$/, "$576.00");
  // 8 GPUs from 09:00 to 23:50 at 0.80.
  await become(other);
  await bill(/118\.67 GPU-hours.*\$0\.80.*\$94\.93$/, "$94.93");
  expect(doctor(berth)).toContain("the ledger is balanced");
});
