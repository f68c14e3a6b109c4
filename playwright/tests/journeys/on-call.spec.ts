import { expect, withOwnServer } from "../../support/fixtures";
import {
  asOperator,
  control,
  foundInvoicedOrg,
  goTo,
  jump,
  OPERATOR,
  openNotification,
  order,
  signIn,
  state,
  step,
  submit,
} from "../../support/steps";

const test = withOwnServer("--empty", "--nodes", "2", "--orchestrator", "memory");

test("an operator on call gets an alert, sees who is affected, acts, and posts to the status page", async ({
  page,
  berth,
}) => {
  const org = await foundInvoicedOrg(page, "Demo customer", berth);
  await order(page, "train", "h100-1x");
  await expect(state(page)).toHaveText("Running");
  await control(page, "Report a bad node").click();
  await submit(page, "Report node", { "What seems wrong": "Training is half as fast as yesterday" });
  await asOperator(page, berth, "POST", "/v1/dev/clock", { advance_seconds: 0 });
  await signIn(page, OPERATOR);
  let node = "";

  await step(page, "the alert leads to the node, and the node to its tenant", async () => {
    await openNotification(page, "A tenant has reported");
    node = await page.getByRole("heading", { level: 1 }).innerText();
    await expect(page.locator(".notice")).toContainText(`On it now: ${org}.`);
  });
  await step(page, "tells the public, and the tenants on it", async () => {
    await control(page, "Declare an incident").click();
    await expect(page.getByLabel("Single nodes")).toHaveValue(node);
    await page.getByRole("radio", { name: "Only informs" }).check();
    await submit(page, "Publish", { Title: "One server is slow", Message: "Its work is being moved." });
    await expect(page.getByRole("alert")).toContainText("telling 1 org");
  });
  await step(page, "drains the node", async () => {
    await jump(page, node, `${node} Node`);
    await control(page, "Hold or drain").click();
    await page.getByRole("radio", { name: "Are drained" }).check();
    await submit(page, "Hold node", { Reason: "Slow since this morning" });
    await expect(control(page, org)).toHaveCount(0);
  });
  await step(page, "ends the incident", async () => {
    await goTo(page, "Incidents");
    await control(page, "One server is slow").click();
    await page.getByRole("radio", { name: "End it now" }).check();
    await submit(page, "Publish update", { Message: "All its work runs elsewhere." });
    await control(page, "Status page").click();
    await expect(
      page.getByRole("listitem").filter({ hasText: "One server is slow" }).locator(".badge"),
    ).toHaveText("Over");
  });
  await step(page, "the tenant has been told, and runs again", async () => {
    await signIn(page, `${org}@example.com`);
    await openNotification(page, "train in");
    await expect(state(page)).toHaveText("Running");
    await expect(page.locator(".timeline")).toContainText("Moving to another node");
  });
});
