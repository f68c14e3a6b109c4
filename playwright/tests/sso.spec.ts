import { check } from "../support/check";
import { expect, test } from "../support/fixtures";
import { atProvider, connect } from "../support/sso";
import { control, follow, foundOrg, goTo, signIn, signOut, submit } from "../support/steps";

test("a colleague arrives through the org's provider with the mapped role, and SCIM puts them out", async ({
  page,
  browser,
  baseURL,
}) => {
  const org = await foundOrg(page);
  const [domain, email] = [`${org}.example`, `colleague@${org}.example`];
  await connect(page);
  await submit(page, "Add domain", { Domain: domain });
  await expect(page.getByText("TXT record", { exact: true })).toBeVisible();
  await check(page, "/sso-with-a-domain");
  await submit(page, "Verify");
  await expect(page.getByRole("alert")).toHaveText(`Verified ${domain}.`);
  await control(page, "Map a group").click();
  await page.getByLabel("Role").selectOption("Auditor");
  await submit(page, "Create group", { Name: "security", "Group at the provider": "sec-team" });

  const colleague = await (await browser.newContext({ baseURL })).newPage();
  await colleague.goto("/sso");
  await colleague.getByRole("textbox").fill(email);
  await control(colleague, "Continue").click();
  await atProvider(colleague, email, "sec-team everyone", `/orgs/${org}`);
  await goTo(colleague, "Audit log");
  await goTo(colleague, "Members");
  await control(colleague, "colleague").click();
  await expect(colleague.getByRole("row", { name: "audit.read" })).toContainText(
    "Auditor through the group security (from the identity provider)",
  );
  await expect(colleague.getByRole("row", { name: "instance.manage" })).toHaveCount(0);

  await goTo(page, "Settings");
  await control(page, "Directory").click();
  await submit(page, "Create SCIM key");
  const [key, base] = await page.locator("pre").allInnerTexts();
  const headers = { Authorization: `Bearer ${key}`, "Content-Type": "application/scim+json" };
  const user = { schemas: ["urn:ietf:params:scim:schemas:core:2.0:User"], userName: email };
  const created = await page.request.post(`${base}/Users`, { headers, data: user });
  expect(created.status()).toBe(201);
  await control(page, "Done").click();
  await expect(page.getByRole("row", { name: email })).toContainText("Member");
  await expect(page.getByRole("main")).not.toContainText(key ?? "");
  await check(page, "/directory-with-people");
  await goTo(colleague, "Projects");

  const data = {
    schemas: ["urn:ietf:params:scim:api:messages:2.0:PatchOp"],
    Operations: [{ op: "replace", path: "active", value: false }],
  };
  expect(
    (await page.request.patch(`${base}/Users/${(await created.json()).id}`, { headers, data })).ok(),
  ).toBe(true);
  await follow(colleague, "Members");
  await expect(colleague).toHaveURL(/\/sign-in/);
  await page.reload();
  await expect(page.getByRole("row", { name: email })).toContainText("Deactivated");
  await colleague.context().close();
});

test("an owner can require single sign-on only after testing it, and a password then no longer opens the org", async ({
  page,
}) => {
  const org = await foundOrg(page);
  await connect(page);
  const requirement = page
    .getByRole("listitem")
    .filter({ hasText: "Members get in only through the provider" });
  await expect(requirement.getByRole("button", { name: "Require" })).toBeDisabled();

  await submit(page, "Add domain", { Domain: `${org}.example` });
  await submit(page, "Verify");
  await control(page, "Test sign-in").click();
  await atProvider(page, `owner@${org}.example`, "", `/orgs/${org}/sso`);
  await requirement.getByRole("button", { name: "Require" }).click();
  await expect(requirement.locator(".badge")).toHaveText("Required");
  await control(page, "Disconnect").click();
  await submit(page, "Disconnect provider", { "Type Test provider to confirm": "Test provider" });
  await expect(page.getByRole("alert")).toContainText("Turn that off first");

  await signOut(page);
  await signIn(page, `${org}@example.com`);
  await page.goto(`/orgs/${org}/members`);
  await expect(page).toHaveURL(/needs-sso/);
  await check(page, "/needs-sso");

  await page.goto("/security");
  await control(page, "Unlink").click();
  await check(page, "/unlink-provider");
  await submit(page, "Unlink provider", { "Type Test provider to confirm": "Test provider" });
  await expect(page.getByRole("alert")).toHaveText("Unlinked Test provider.");
  await expect(page.getByRole("link", { name: "Unlink" })).toHaveCount(0);
});

test("one org's provider cannot mute the mail that its member gets from another org", async ({ page }) => {
  const org = await foundOrg(page);
  const email = `owner@${org}.example`;
  await connect(page);
  await submit(page, "Add domain", { Domain: `${org}.example` });
  await submit(page, "Verify");
  await control(page, "Test sign-in").click();
  await atProvider(page, email, "", `/orgs/${org}/sso`);
  await page.goto("/new-org");
  await submit(page, "Create org", { Name: `other-${org}`, "Display name": "Another org" });
  await expect(page).toHaveURL(`/orgs/other-${org}`);

  await signOut(page);
  await page.goto("/sso");
  await page.getByRole("textbox").fill(email);
  await control(page, "Continue").click();
  await atProvider(page, email, "", `/orgs/${org}`);
  await page.goto("/preferences");
  await page.getByLabel("Time zone").selectOption("Asia/Tokyo");
  await submit(page, "Save");
  await expect(page.getByRole("alert")).toHaveText("Saved.");
  await page.getByRole("checkbox", { name: /^Budgets/ }).uncheck();
  await submit(page, "Save");
  await expect(page.getByRole("main")).toContainText("which opens only that org");
});
