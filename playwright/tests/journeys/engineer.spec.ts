import { expect, withOwnServer } from "../../support/fixtures";
import {
  asOperator,
  awake,
  control,
  figure,
  foundInvoicedOrg,
  goTo,
  openNotification,
  state,
  step,
  submit,
} from "../../support/steps";

const test = withOwnServer(
  "--empty",
  "--nodes",
  "8",
  "--orchestrator",
  "memory",
  "--clock",
  "2027-04-01T09:00:00Z",
);

test("an ML engineer books 64 GPUs, runs Slurm on them, loses a node, and sees what is owed", async ({
  page,
  berth,
}) => {
  test.setTimeout(300_000);
  const dev = (route: string, data: object) => asOperator(page, berth, "POST", `/v1/dev/${route}`, data);
  const pass = (hours: number) => dev("clock", { advance_seconds: hours * 3600 });
  const main = page.getByRole("main");
  await foundInvoicedOrg(page, "Demo trainers", berth);

  await step(page, "books eight nodes for two days of next week", async () => {
    await goTo(page, "Reservations");
    await page.getByLabel("Offering").selectOption("h100-8x");
    await submit(page, "Apply");
    await page
      .locator(".calendar td", { hasText: /^8 Apr/ })
      .getByRole("link")
      .click();
    await awake(page);
    await page.getByLabel("All on one fabric").check();
    await main.getByLabel("Instances").fill("8");
    await main.getByLabel("Ends (UTC)").fill("2027-04-10T00:00");
    // 64 GPUs for 48 hours at 1.50.
    await expect(page.locator("#summary .figure")).toContainText("$4,608.00");
    await submit(page, "Get a quote");
    await submit(page, "Accept and book", { Name: "pretrain" });
    await expect(state(page)).toHaveText("Upcoming");
  });
  await step(page, "is told that it has started, and starts Slurm on it", async () => {
    await pass(6 * 24 + 15);
    await openNotification(page, "has started");
    await control(page, "Order a cluster").click();
    await expect(page.getByLabel("Nodes", { exact: true })).toHaveValue("8");
    await page.getByRole("radio", { name: /^Slurm/ }).check();
    await submit(page, "Place order", { Name: "slurm" });
    await expect(state(page)).toHaveText("Running", { timeout: 60_000 });
    await expect(figure(page, "Members running")).toHaveText("8 of 8");
  });
  await step(page, "loses a node that nothing can replace", async () => {
    await pass(10);
    await dev("faults", { node: "lab-1-h100-005", kind: "offline" });
    await expect(state(page)).toHaveText("Recovering");
    await pass(0);
    await expect(page.locator(".leaf li", { hasText: "Recovering" })).toHaveCount(1);
  });
  await step(page, "reads what happened", async () => {
    await openNotification(page, /pretrain .* short/);
    await expect(main).toContainText("That part is not charged");
  });
  await step(page, "gets it back after six hours, and sees the credit", async () => {
    await pass(6);
    await dev("faults", { node: "lab-1-h100-005", kind: "online" });
    await expect(main).not.toContainText("That part is not charged", { timeout: 60_000 });
    await pass(32);
    await goTo(page, "SLA");
    // 48 of 3,072 GPU-hours were missing.
    await expect(page.getByRole("row", { name: "pretrain" })).toContainText([
      /3,072\.00.*48\.00.*98\.43/,
      /86 h 0 min$/,
    ]);
    await expect(page.locator(".uptime .down title")).toHaveText(
      /^8 GPUs short from 8 Apr 2027, 10:00:00 UTC/,
    );
  });
  await step(page, "finds both on the invoice", async () => {
    await pass(21 * 24 + 1);
    await goTo(page, "Invoices");
    await main.getByRole("link", { name: /^INV-/ }).click();
    await expect(page.locator("tbody tr")).toContainText([/3,024\.00 GPU-hours.*\$4,536\.00$/, /SLA credit/]);
  });
});
