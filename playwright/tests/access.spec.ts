import { execFileSync } from "node:child_process";
import type { Page } from "@playwright/test";
import { check } from "../support/check";
import { expect, test } from "../support/fixtures";
import { ready } from "../support/server";
import {
  control,
  download,
  foundInvoicedOrg,
  goTo,
  OPERATOR,
  openMail,
  order,
  PASSWORD,
  signIn,
  signOut,
  state,
  submit,
  unique,
} from "../support/steps";

/** Invites someone, who joins as "Colleague". The owner is signed in again afterwards. */
async function addColleague(page: Page, org: string, role: RegExp) {
  const email = `${unique("colleague")}@example.com`;
  await page.goto(`/orgs/${org}/invite`);
  await page.getByRole("radio", { name: role }).check();
  await submit(page, "Send invitation", { "E-mail address": email });
  await signOut(page);
  await openMail(page, email, "You are invited");
  await submit(page, "Create account", { "Your name": "Colleague", Password: PASSWORD });
  await signIn(page, `${org}@example.com`);
  return email;
}

const row = (page: Page, name: string) => page.getByRole("row", { name });

test("a custom role reaches a member through a group, in one project, and their page says so", async ({
  page,
}) => {
  const org = await foundInvoicedOrg(page);
  const email = await addColleague(page, org, /^No role/);
  await page.goto(`/orgs/${org}/new-project`);
  await submit(page, "Create project", { Name: "vision" });
  await goTo(page, "Members");
  await control(page, "Roles").click();
  await control(page, "New role").click();
  await submit(page, "Create role", { Name: "runner" });
  await expect(page.getByText("Choose at least one permission")).toBeVisible();
  await page.getByRole("checkbox", { name: "instance.read" }).check();
  await page.getByRole("checkbox", { name: "instance.manage" }).check();
  await submit(page, "Create role");
  await expect(page.getByRole("columnheader", { name: "runner" })).toBeVisible();

  await control(page, "Groups").click();
  await control(page, "New group").click();
  await submit(page, "Create group", { Name: "seers" });
  await page.getByLabel("Member", { exact: true }).selectOption(email);
  await submit(page, "Add to group");
  await control(page, "Bind a role").click();
  await page.getByLabel("Where").selectOption("vision");
  await page.getByRole("radio", { name: "runner" }).check();
  await submit(page, "Bind role");
  await control(page, "Colleague").click();
  await expect(row(page, "instance.manage")).toContainText(
    "runner through the group seers, only in the project vision",
  );

  await signIn(page, email);
  await order(page, "allowed", "h100-1x");
  await expect(page).toHaveURL(`/orgs/${org}/projects/vision/instances/allowed`);
  await expect(page.getByText("Cost so far")).toHaveCount(0);
  expect((await page.goto(`/orgs/${org}/projects/default/new-instance`))?.status()).toBe(403);

  await signIn(page, `${org}@example.com`);
  await page.goto(`/orgs/${org}/roles/runner/delete`);
  await submit(page, "Delete role", { "Type runner to confirm": "runner" });
  await expect(page.getByRole("alert")).toContainText("still used by a binding");
  await page.goto(`/orgs/${org}/bindings`);
  await submit(page, "Unbind");
  await signIn(page, email);
  await expect(page.getByText("Nothing to show")).toBeVisible();
  await check(page, "/home-without-a-role");
});

test("the policy narrows the order form, and a dear order waits for approval", async ({ page }) => {
  const org = await foundInvoicedOrg(page);
  const email = await addColleague(page, org, /^Member/);
  await goTo(page, "Policy");
  await control(page, "Edit").click();
  await page.getByRole("checkbox", { name: "h100-1x" }).check();
  await submit(page, "Save policy", {
    "Approval above, in USD an hour": "0.50",
    "Longest lifetime in hours": "12",
  });

  await signIn(page, email);
  await goTo(page, "Catalog");
  await expect(page.locator(".card", { hasText: "h100-8x" })).toContainText("Not allowed");
  await goTo(page, "Instances");
  await order(page, "dear", "h100-1x", { "Stop at (UTC)": "2099-01-01T00:00" });
  await expect(page.getByRole("group", { name: "Offering" }).getByRole("radio")).toHaveCount(1);
  await expect(page.getByText("This order will wait for approval")).toBeVisible();
  await expect(page.getByRole("alert")).toContainText("See the policy");
  await submit(page, "Place order", { "Stop at (UTC)": "" });
  await expect(page.getByRole("alert")).toContainText("It waits for approval");
  await expect(state(page)).toHaveText("Awaiting approval");
  await check(page, "/waiting-instance");
  await goTo(page, "Instances");
  await order(page, "dearer", "h100-1x");
  await goTo(page, "Orders");
  await control(page, "dear").first().click();
  await expect(control(page, "Approve")).toBeDisabled();

  await signIn(page, `${org}@example.com`);
  await control(page, "dearer waits for approval").click();
  await check(page, "/waiting-order");
  await control(page, "Reject").click();
  await submit(page, "Reject order", { Reason: "One is enough" });
  await expect(state(page)).toHaveText("Rejected");
  await expect(page.getByRole("main")).toContainText("One is enough");
  await goTo(page, "Home");
  await control(page, "dear waits for approval").click();
  await submit(page, "Approve");
  await expect(state(page)).toHaveText("Fulfilled");
});

test("a request for quota goes to the operator and comes back with an answer", async ({ page }) => {
  const org = await foundInvoicedOrg(page);
  const ask = async (limit: string) => {
    await goTo(page, "Quotas");
    await control(page, "Ask for more").click();
    await submit(page, "Send request", { "New limit": limit, Reason: "A training run" });
  };
  await ask("640");
  await submit(page, "Withdraw");
  await ask("64");

  await signIn(page, OPERATOR);
  await goTo(page, "Quota requests");
  await row(page, org).filter({ hasText: "Open" }).getByRole("link").click();
  await page.getByRole("radio", { name: "Decline" }).check();
  await submit(page, "Send answer");
  await expect(page.getByText("Say why the request is declined")).toBeVisible();
  await page.getByRole("radio", { name: "Grant" }).check();
  await submit(page, "Send answer", { Limit: "48", Message: "The rest in March" });

  await signIn(page, `${org}@example.com`);
  await goTo(page, "Quotas");
  await expect(row(page, "Granted")).toContainText("The limit was set to 48. The rest in March");
  await expect(row(page, "Withdrawn")).toContainText("640");
  await expect(page.locator(".meter").first()).toContainText("0 of 48");
});

test("an operator sees an org only between its approval and its end of a support grant", async ({ page }) => {
  const org = await foundInvoicedOrg(page);
  const operatorOpens = async () => {
    await signIn(page, OPERATOR);
    return (await page.goto(`/orgs/${org}`))?.status();
  };
  await signIn(page, OPERATOR);
  await page.goto(`/admin/orgs/${org}`);
  await control(page, "Ask for access").click();
  await submit(page, "Send request", { Reason: "A pod does not start", Hours: "2" });
  expect(await operatorOpens()).toBe(404);

  await signIn(page, `${org}@example.com`);
  await control(page, "The operator asks for access").click();
  await check(page, "/support-request");
  await submit(page, "Approve");

  await signIn(page, OPERATOR);
  await page.goto("/admin/support");
  await row(page, org).getByRole("link", { name: "Open the org" }).click();
  await expect(page.getByText("under a support grant")).toBeVisible();
  await expect(control(page, "Order an instance")).toBeDisabled();
  await check(page, "/under-a-support-grant");

  await signIn(page, `${org}@example.com`);
  await page.goto(`/orgs/${org}/audit?action=support.read`);
  await expect(row(page, OPERATOR).first()).toContainText(`GET /orgs/${org}`);
  await page.goto(`/orgs/${org}/support`);
  await submit(page, "End access");
  expect(await operatorOpens()).toBe(404);
});

test("a scoped key is rotated, and a trusted workload needs none", async ({ page }) => {
  const org = await foundInvoicedOrg(page);
  const status = async (token: string, path: string) =>
    (
      await page.request.get(`/v1/orgs/${org}/${path}`, { headers: { Authorization: `Bearer ${token}` } })
    ).status();
  await page.goto(`/orgs/${org}/new-service-account`);
  await submit(page, "Create service account", { Name: "ci" });
  await control(page, "New key").click();
  await page.getByRole("checkbox", { name: "order.read" }).check();
  await submit(page, "Create key", { Name: "deploy", "Allowed networks": "127.0.0.1, 192.0.2.0/24" });
  const first = await page.locator("pre").first().innerText();
  expect([await status(first, "orders"), await status(first, "usage")]).toEqual([200, 403]);
  await control(page, "Done").click();
  await expect(row(page, "deploy")).toContainText("192.0.2.0/24");
  await control(page, "Rotate").click();
  await submit(page, "Rotate key", { "Overlap in hours": "0" });
  const second = await page.locator("pre").first().innerText();
  expect([await status(first, "orders"), await status(second, "orders")]).toEqual([401, 200]);

  await control(page, "Done").click();
  await control(page, "Trust a workload").click();
  const Issuer = ready().identity_provider ?? "";
  await submit(page, "Create trust", {
    Name: "builds",
    Issuer,
    Subject: "repo:acme/train:*",
    Audience: "berth",
    "Other claims": "ref=main",
  });
  await check(page, "/service-account-with-a-trust");
  const data = { sub: "repo:acme/train:push", aud: "berth", ref: "main" };
  const { token } = await (await page.request.post(`${Issuer}/control/token`, { data })).json();
  const env = { ...process.env, ID_TOKEN: token, no_proxy: "*" };
  const command = await page.locator("pre").innerText();
  const answer = execFileSync("sh", ["-c", command], { env, encoding: "utf8", stdio: "pipe" });
  expect(await status(JSON.parse(answer).token, "usage")).toBe(200);
});

test("the audit log marks refusals, and exports what its filter shows", async ({ page }) => {
  const org = await foundInvoicedOrg(page);
  const email = await addColleague(page, org, /^Viewer/);
  await signIn(page, email);
  expect((await page.goto(`/orgs/${org}/audit`))?.status()).toBe(403);
  const lines = async (button: string) => (await download(page, button)).text.trim().split("\n");

  await signIn(page, `${org}@example.com`);
  await goTo(page, "Audit log");
  const [header, ...events] = (await lines("Export JSON Lines")).map((line) => JSON.parse(line));
  expect(events).toHaveLength(header.last);
  await expect(page.locator("pre")).toHaveText(
    `berth-server verify-audit FILE --public-key ${header.public_key}`,
  );

  await page.getByLabel("Outcome").selectOption("Refused");
  await submit(page, "Apply");
  await expect(page.locator("tbody .badge")).toHaveText(["Refused"]);
  expect(await lines("Export CSV")).toEqual([
    expect.stringContaining("outcome"),
    expect.stringContaining(email),
  ]);
  await submit(page, "Apply", { "Request id": "none" });
  await expect(page.getByRole("alert")).toContainText("req_");
});

test("an org is transferred, and its new owner closes it", async ({ page }) => {
  const org = await foundInvoicedOrg(page);
  const [email, confirm] = [await addColleague(page, org, /^Member/), { [`Type ${org} to confirm`]: org }];
  await goTo(page, "Settings");
  await control(page, "Transfer").click();
  await page.getByLabel("New owner").selectOption(email);
  await submit(page, "Transfer org", confirm);
  await goTo(page, "Settings");
  await expect(control(page, "Close")).toBeDisabled();

  await signIn(page, email);
  await goTo(page, "Settings");
  await control(page, "Close").click();
  await submit(page, "Close org", confirm);
  expect((await page.goto(`/orgs/${org}`))?.status()).toBe(404);
  await signIn(page, OPERATOR);
  await page.goto(`/admin/orgs?search=${org}`);
  await expect(row(page, org)).toContainText("Closed");
});
