import { expect, withOwnServer } from "../../support/fixtures";
import {
  asOperator,
  control,
  figure,
  foundInvoicedOrg,
  goTo,
  jump,
  openNotification,
  order,
  state,
  step,
  submit,
} from "../../support/steps";

const test = withOwnServer(
  "--empty",
  "--nodes",
  "2",
  "--orchestrator",
  "memory",
  "--clock",
  "2027-07-01T00:00:00Z",
);

test("someone in finance finds why a month cost more, traces a line, and pays", async ({ page, berth }) => {
  test.setTimeout(300_000);
  const pass = (days: number) =>
    asOperator(page, berth, "POST", "/v1/dev/clock", { advance_seconds: days * 86_400 });
  const org = await foundInvoicedOrg(page, "Demo company", berth);
  await asOperator(page, berth, "PUT", `/v1/admin/orgs/${org}/quotas/gpus`, { limit: 16 });

  // One GPU runs through July and August. For the last five days, another project adds a node.
  await order(page, "steady", "h100-1x");
  await expect(state(page)).toHaveText("Running");
  await pass(57);
  await jump(page, "create a project", "Create a project");
  await submit(page, "Create project", { Name: "vision" });
  await jump(page, "vision", /^vision Project/);
  await order(page, "sweep", "h100-8x");
  await expect(state(page)).toHaveText("Running");
  await pass(5.5);

  await step(page, "is told of August's invoice", async () => {
    await openNotification(page, "INV-000002");
    await expect(page.locator(".sums dd").last()).toHaveText("$3,408.00");
  });
  await step(page, "sees which project made the difference", async () => {
    await control(page, "See what changed").click();
    await expect(figure(page, "The period before")).toHaveText("$1,488.00");
    await page.getByRole("columnheader", { name: "Change" }).getByRole("link").click();
    await expect(page.getByRole("group", { name: "Costs by group" }).locator("tbody tr")).toHaveText([
      /^vision.*New\$1,920\.00/,
      /^default.*No change/,
    ]);
  });
  await step(page, "traces that project's line to its instance and its hours", async () => {
    await jump(page, "INV-000002", "Invoice");
    await control(page, "h100-8x in vision").click();
    await control(page, "sweep").click();
    await expect(page.locator("tbody tr")).toHaveText([/27 Aug 2027, 00:00:00 UTC.*\$1,920\.0000$/]);
  });
  await step(page, "pays by card", async () => {
    await jump(page, "INV-000002", "Invoice");
    await control(page, "Pay by card").click();
    await page.getByRole("button", { name: "Pay with a good card" }).click();
    await expect(state(page)).toHaveText("Succeeded");
    await goTo(page, "Invoices");
    await expect(page.getByRole("row", { name: "INV-000002" })).toContainText("Paid");
  });
});
