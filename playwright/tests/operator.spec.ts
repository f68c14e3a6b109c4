import { expect, test } from "../support/fixtures";
import {
  control,
  foundInvoicedOrg,
  goTo,
  OPERATOR,
  PASSWORD,
  signIn,
  signUp,
  state,
  submit,
  unique,
} from "../support/steps";

test("the operator defines a region, pool, image, offering, price and quota, and a tenant sees them", async ({
  page,
}) => {
  const org = await foundInvoicedOrg(page);
  const name = unique("new");
  const create = async (list: string, kind: string) => {
    await goTo(page, list);
    await control(page, `New ${kind}`).click();
    await page.getByLabel("Name", { exact: true }).fill(name);
  };
  await signIn(page, OPERATOR);

  await create("Regions", "region");
  await submit(page, "Create region");

  await create("Pools", "pool");
  await page.getByLabel("Region").selectOption(name);
  await page.getByRole("radio", { name: "Shared host and kernel" }).check();
  await submit(page, "Create pool");
  await expect(page.locator("[aria-invalid]")).toHaveCount(2);
  await submit(page, "Create pool", { "GPU model": "b200", "GPU memory in GiB": "180" });

  await create("Images", "image");
  await submit(page, "Create image", { Reference: "ubuntu:24.04", Command: "sh -c 'sleep 1'" });
  await control(page, name).click();
  await expect(page.getByLabel("Command")).toHaveValue("sh -c 'sleep 1'");
  await submit(page, "Save", { Command: "" });
  await control(page, name).click();
  await expect(page.getByLabel("Command")).toHaveValue("");

  await create("Offerings", "offering");
  await page.getByLabel("Default image").selectOption(name);
  await page.getByRole("checkbox", { name }).check();
  await submit(page, "Create offering", { GPUs: "2", vCPUs: "16", "Memory in GiB": "128" });

  await control(page, "New price").click();
  await submit(page, "Set price", { "Price of a GPU-hour": "4.125" });
  await control(page, "New price").click();
  await submit(page, "Set price", { "Price of a GPU-hour": "5", "Takes effect (UTC)": "2099-01-31T18:00" });
  await expect(page.locator("tbody .badge")).toHaveText(["Announced", "In effect"]);
  await control(page, "Edit").click();
  await submit(page, "Save", { "Display name": "Two B200" });

  await goTo(page, "Orgs");
  await submit(page, "Apply", { "Search by name": org });
  await control(page, org).click();
  await page.getByRole("listitem").filter({ hasText: "All GPUs" }).getByRole("link").click();
  await submit(page, "Save quota", { Limit: "24" });
  await control(page, "Add a limit").click();
  await page.getByLabel("Counts").selectOption("B200 GPUs");
  await submit(page, "Save quota", { Limit: "4" });
  await expect(page.getByRole("alert")).toContainText("at most 4");

  await signIn(page, `${org}@example.com`);
  await expect(page.locator(".meter")).toHaveText([
    /All GPUs.*0 of 24/,
    /B200 GPUs.*0 of 4/,
    /vCPUs/,
    /Storage/,
  ]);
  await goTo(page, "Catalog");
  const card = page.locator(".card", { hasText: name });
  for (const words of [
    "Two B200",
    "$8.25 an hour",
    "$5.00 a GPU-hour from 31 Jan 2099, 18:00:00 UTC",
    "None free",
  ]) {
    await expect(card).toContainText(words);
  }

  await signIn(page, OPERATOR);
  await page.goto(`/admin/offerings/${name}`);
  await submit(page, "Retire");
  await expect(state(page)).toHaveText("Retired");
  await page.goto("/pricing");
  await expect(card).toHaveCount(0);
});

test("a region is deleted only once it has no pool", async ({ page }) => {
  const name = unique("brief");
  const remove = async (kind: string) => {
    await page.goto(`/admin/${kind}s/${name}/delete`);
    await submit(page, `Delete ${kind}`, { [`Type ${name} to confirm`]: name });
  };
  await signIn(page, OPERATOR);
  await page.goto("/admin/new-region");
  await submit(page, "Create region", { Name: name });
  await page.goto(`/admin/new-pool?region=${name}`);
  await submit(page, "Create pool", { Name: name, "GPU model": "b200", "GPU memory in GiB": "180" });
  await control(page, name).click();
  await submit(page, "Save", { Fabric: "Ethernet" });
  await expect(page.getByRole("row", { name })).toContainText("Ethernet");

  await remove("region");
  await expect(page.getByRole("alert")).toContainText("pools");
  await remove("pool");
  await remove("region");
  await expect(page.getByRole("alert")).toHaveText(`Deleted the region ${name}.`);
});

test("a node is held and released, and an enrolment is made and withdrawn", async ({ page }) => {
  await signIn(page, OPERATOR);
  await goTo(page, "Fleet");
  await page
    .getByRole("row", { name: /On sale.*l40s/ })
    .first()
    .getByRole("link")
    .click();
  await control(page, "Hold or drain").click();
  await submit(page, "Hold node", { Reason: "Fan 3" });
  await expect(state(page)).toHaveText("Held by operator");
  await submit(page, "Release");
  await expect(state(page)).toHaveText("On sale");

  const node = unique("node");
  await goTo(page, "Fleet");
  await control(page, "Enrol nodes").click();
  await page.getByRole("radio").first().check();
  await submit(page, "Create token", { Node: node });
  await expect(page.locator("pre")).toHaveText(/^BERTH_AGENT_TOKEN=\S+ berth-agent enrol --server \S+:\d+$/);
  await control(page, "Done").click();
  await page.getByRole("row", { name: node }).getByRole("button", { name: "Withdraw" }).click();
  await expect(page.getByRole("alert")).toContainText("Withdrew");
  await expect(page.getByRole("row", { name: node })).toHaveCount(0);
});

test("a user is made a hardware operator, who sees no orgs or money, and is then disabled", async ({
  page,
}) => {
  const email = await signUp(page);
  const openUser = async () => {
    await signIn(page, OPERATOR);
    await page.goto(`/admin/users?search=${email}`);
    await page.getByRole("row", { name: email }).getByRole("link").click();
  };
  await openUser();
  await page.getByRole("radio", { name: "Hardware" }).check();
  await submit(page, "Save role");

  await signIn(page, email);
  await page.goto("/admin");
  const sidebar = page.getByRole("navigation", { name: "Pages" }).locator("a");
  const hardware = ["Fleet", "Repairs", "Incidents", "Sites", "Fabrics", "Clusters", "Pools", "Regions"];
  const capacity = ["Planning", "Queue", "Placement", "Power"];
  const catalog = ["Offerings", "Images", "Storage classes"];
  const security = ["Advisories", "Rollouts", "Findings", "Signed images"];
  await expect(sidebar).toHaveText(["Home", ...hardware, ...security, ...capacity, ...catalog, "Checklist"]);
  await expect(page.getByText("Revenue this month")).toHaveCount(0);
  await goTo(page, "Offerings");
  await expect(control(page, "New offering")).toBeDisabled();

  await openUser();
  await control(page, "Disable").click();
  await submit(page, "Disable user", { [`Type ${email} to confirm`]: email });
  await expect(state(page)).toHaveText("Disabled");
  await page.goto("/sign-in");
  await submit(page, "Sign in", { "E-mail address": email, Password: PASSWORD });
  await expect(page).toHaveURL("/sign-in");
  await expect(page.getByRole("alert")).toBeVisible();
});
