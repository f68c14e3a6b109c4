import { execFileSync } from "node:child_process";
import { check } from "../support/check";
import { expect, test } from "../support/fixtures";
import {
  awake,
  control,
  foundInvoicedOrg,
  goTo,
  OWNER,
  openMail,
  order,
  PASSWORD,
  signIn,
  signOut,
  state,
  submit,
  unique,
  VIEWER,
} from "../support/steps";

test("an order over quota names the limit, keeps the form, and leads to the remedy", async ({ page }) => {
  await foundInvoicedOrg(page);
  await goTo(page, "Quotas");
  await control(page, "Set limit").click();
  await submit(page, "Save quota", { Limit: "0" });
  await goTo(page, "Instances");
  await order(page, "big", "h100-1x");

  await expect(page.getByRole("alert")).toContainText("The project's gpus quota is 0");
  await expect(page.getByLabel("Name", { exact: true })).toHaveValue("big");
  await expect(page.locator(".meter", { hasText: "Project quota" })).toContainText("Over");
  await page.getByRole("link", { name: "See the quotas" }).click();
  await goTo(page, "Orders");
  await control(page, "big").click();
  await expect(state(page)).toHaveText("Refused");
});

test("the curl command of the order form places that order with a new token", async ({ page }) => {
  const org = await foundInvoicedOrg(page);
  await goTo(page, "API tokens");
  await control(page, "New token").click();
  await submit(page, "Create token", { Name: "laptop" });
  const token = await page.locator("pre").first().innerText();

  await page.goto(`/orgs/${org}/projects/default/new-instance?offering=h100-1x&name=by-curl`);
  await page.getByLabel("Display name").fill("it's $HOME");
  await page.getByText("The same request with curl").click();
  const command = page.locator("#same-request pre");
  await expect(command).toContainText("$HOME");
  const env = { ...process.env, BERTH_TOKEN: token, no_proxy: "*" };
  const answer = execFileSync("sh", ["-c", await command.innerText()], {
    env,
    encoding: "utf8",
    stdio: "pipe",
  });
  expect(JSON.parse(answer)).toMatchObject({
    name: "by-curl",
    display_name: "it's $HOME",
    offering: "h100-1x",
  });

  await goTo(page, "API tokens");
  await expect(page.getByRole("main")).not.toContainText(token);
  await control(page, "Delete").click();
  await submit(page, "Delete token", { "Type laptop to confirm": "laptop" });
  await expect(page.getByText("No tokens")).toBeVisible();
  expect((await page.request.get("/v1/me", { headers: { Authorization: `Bearer ${token}` } })).status()).toBe(
    401,
  );
});

test("an invited stranger signs up, joins, gets another role and is removed", async ({ page }) => {
  const org = await foundInvoicedOrg(page);
  const guest = `${unique("guest")}@example.com`;
  await goTo(page, "Members");
  await control(page, "Invite").click();
  await submit(page, "Send invitation", { "E-mail address": guest });
  await expect(page.getByRole("row", { name: guest })).toContainText("Member");
  await signOut(page);

  await openMail(page, guest, "You are invited");
  await submit(page, "Create account", { "Your name": "Guest", Password: PASSWORD });
  await expect(page).toHaveURL(`/orgs/${org}`);

  await signIn(page, `${org}@example.com`);
  await goTo(page, "Members");
  const row = page.getByRole("row", { name: guest });
  await control(page, "Guest").click();
  await control(page, "Change role").click();
  await page.getByRole("radio", { name: "Auditor" }).check();
  await submit(page, "Save");
  await expect(page.getByRole("row", { name: "audit.read" })).toContainText("Auditor as own role");
  await control(page, "Remove").click();
  await submit(page, "Remove member", { [`Type ${guest} to confirm`]: guest });
  await expect(page.getByRole("alert")).toContainText("Removed");
  await expect(row).toHaveCount(0);
});

test("projects, service accounts and keys are made and deleted", async ({ page }) => {
  await foundInvoicedOrg(page);
  await goTo(page, "Projects");
  await control(page, "New project").click();
  await submit(page, "Create project", { Name: "vision" });
  await page.getByRole("button", { name: "Project vision" }).click();
  await page.getByRole("link", { name: "All projects" }).click();
  await page.getByRole("row", { name: "vision" }).getByRole("link", { name: "Edit" }).click();
  await submit(page, "Save", { "Display name": "Seeing" });
  await page.getByRole("row", { name: "Seeing" }).getByRole("link", { name: "Edit" }).click();
  await control(page, "Delete").click();
  await submit(page, "Delete project", { "Type vision to confirm": "vision" });
  await expect(page.getByRole("button", { name: "Project default" })).toBeVisible();

  await goTo(page, "Service accounts");
  await control(page, "New service account").click();
  await submit(page, "Create service account", { Name: "ci" });
  await control(page, "New key").click();
  await submit(page, "Create key", { Name: "deploy" });
  const headers = { Authorization: `Bearer ${await page.locator("pre").first().innerText()}` };
  expect(await (await page.request.get("/v1/me", { headers })).json()).toMatchObject({ name: "ci" });
  await control(page, "Done").click();
  await control(page, "Delete").click();
  await submit(page, "Delete key", { "Type deploy to confirm": "deploy" });
  await control(page, "Delete account").click();
  await submit(page, "Delete service account", { "Type ci to confirm": "ci" });
  await expect(page.getByText("No service accounts")).toBeVisible();
});

test("a viewer is told why they cannot order", async ({ page }) => {
  await signIn(page, VIEWER);
  await expect(control(page, "Order an instance")).toBeDisabled();
  await control(page, "Order an instance").focus();
  await expect(page.getByText("This needs the permission instance.manage")).toBeVisible();
});

test("a form without its CSRF token changes nothing", async ({ page }) => {
  const org = await foundInvoicedOrg(page);
  await page.goto(`/orgs/${org}/new-project`);
  await page.locator("main [name=_csrf]").evaluate((field) => field.remove());
  await submit(page, "Create project", { Name: "forged" });
  await expect(page.getByRole("heading")).toHaveText("Not allowed");
  expect((await page.goto(`/orgs/${org}/projects/forged`))?.status()).toBe(404);
});

test("lists are filtered, sorted and paged through the URL", async ({ page }) => {
  await signIn(page, VIEWER);
  await control(page, "All instances").click();
  await page.getByLabel("Sort").selectOption("By name");
  await submit(page, "Apply", { "Search by name": "e" });
  await expect(page).toHaveURL(/search=e&in=org.*sort=name/);
  const names = await page.locator("tbody td:first-child a").allTextContents();
  expect(names).toEqual(names.filter((name) => name.includes("e")).sort());
  expect(new Set(await page.locator("tbody td:nth-child(3)").allTextContents()).size).toBeGreaterThan(1);

  await signIn(page, OWNER);
  await page.goto("/orgs/demo-research/audit?order=asc");
  await control(page, "Next page").click();
  await expect(page.getByRole("cell").first()).toHaveText("26");
  await control(page, "First page").click();
  await expect(page.getByRole("cell").first()).toHaveText("1");
});

test("a long script stays out of the address, survives a refusal, and comes back from a template", async ({
  page,
}) => {
  await foundInvoicedOrg(page);
  const script = `\necho '</textarea><b>é'\n${"# padding\n".repeat(200)}`;
  const field = page.getByLabel("Start-up script", { exact: true });
  await control(page, "Order an instance").click();
  await awake(page);
  await page.getByText("Your own image, a command or a script").click();
  await field.fill(script);
  await expect(page).toHaveURL(/abridged=1/);
  expect(page.url()).not.toContain("padding");
  await submit(page, "Place order");
  await expect(field).toHaveValue(script);
  await check(page, "/order-with-script");
  await submit(page, "Place order", { Name: "first" });
  await expect(state(page)).toHaveText("Running");

  await submit(page, "Terminal");
  await expect(page.getByRole("main")).toContainText("Its node is simulated, so nothing runs on it.");
  await page.goBack();
  await submit(page, "Save as template");
  await submit(page, "Save template", { Name: "saved" });
  await submit(page, "Order");
  await expect(field).toHaveValue(script);
});
