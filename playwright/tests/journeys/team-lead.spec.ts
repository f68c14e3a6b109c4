import { expect, test } from "../../support/fixtures";
import {
  control,
  foundInvoicedOrg,
  goTo,
  jump,
  openMail,
  openNotification,
  order,
  PASSWORD,
  signIn,
  signOut,
  state,
  step,
  submit,
} from "../../support/steps";

test("a team lead invites people, makes a project, and sets its limits", async ({ page }) => {
  const org = await foundInvoicedOrg(page, "Demo team");
  const [lead, colleague] = [`${org}@example.com`, `colleague-${org}@example.com`];

  await step(page, "invites a colleague", async () => {
    await jump(page, "invite", "Invite someone");
    await page.getByRole("radio", { name: /^Member/ }).check();
    await submit(page, "Send invitation", { "E-mail address": colleague });
  });
  await step(page, "makes a project", async () => {
    await goTo(page, "Projects");
    await control(page, "New project").click();
    await submit(page, "Create project", { Name: "vision" });
  });
  await step(page, "gives it two GPUs of the org's quota", async () => {
    await goTo(page, "Quotas");
    await page.locator(".card", { hasText: "vision" }).getByRole("link", { name: "Add a limit" }).click();
    await submit(page, "Save quota", { Limit: "2" });
  });
  await step(page, "gives it a budget", async () => {
    await goTo(page, "Budgets");
    await control(page, "New budget").first().click();
    await page.getByLabel("For", { exact: true }).selectOption("vision");
    await submit(page, "Set budget", { "Amount a month (USD)": "500" });
    await expect(page.getByRole("row", { name: "vision" })).toContainText("$500.00");
  });
  await step(page, "has dear orders wait for approval", async () => {
    await goTo(page, "Policy");
    await control(page, "Edit").click();
    await submit(page, "Save policy", { "Approval above, in USD an hour": "1.00" });
  });

  await step(page, "the colleague joins, and meets the quota and the rule", async () => {
    await signOut(page);
    await openMail(page, colleague, "You are invited");
    await submit(page, "Create account", { "Your name": "Demo colleague", Password: PASSWORD });
    await jump(page, "vision", /^vision Project/);
    await order(page, "large", "h100-4x");
    await expect(page.getByRole("alert")).toContainText("The project's gpus quota is 2");
    await goTo(page, "Instances");
    await order(page, "small", "h100-1x");
    await expect(state(page)).toHaveText("Awaiting approval");
  });
  await step(page, "the lead is told, and approves", async () => {
    await signIn(page, lead);
    await openNotification(page, "h100-1x");
    await submit(page, "Approve");
    await expect(state(page)).toHaveText("Fulfilled");
  });
  await step(page, "the colleague is told", async () => {
    await signIn(page, colleague);
    await openNotification(page, "Your order of small was approved");
    await expect(state(page)).toHaveText("Fulfilled");
  });
});
