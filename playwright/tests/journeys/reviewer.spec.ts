import { execFileSync } from "node:child_process";
import { expect, test } from "../../support/fixtures";
import { program } from "../../support/server";
import { atProvider, connect } from "../../support/sso";
import {
  control,
  download,
  foundInvoicedOrg,
  goTo,
  order,
  signIn,
  signOut,
  step,
  submit,
} from "../../support/steps";

test("a security reviewer sets up single sign-on, finds who deleted an instance, and downloads the evidence", async ({
  page,
}) => {
  const org = await foundInvoicedOrg(page, "Demo company");
  const colleague = `colleague@${org}.example`;

  await step(page, "connects the provider, and verifies the domain", async () => {
    await connect(page);
    await submit(page, "Add domain", { Domain: `${org}.example` });
    await submit(page, "Verify");
    await control(page, "Map a group").click();
    await page.getByLabel("Role").selectOption("Member");
    await submit(page, "Create group", { Name: "engineers", "Group at the provider": "eng" });
  });
  await step(page, "a colleague comes in that way, and deletes an instance", async () => {
    await goTo(page, "Instances");
    await order(page, "precious", "h100-1x");
    await signOut(page);
    await control(page, "Use single sign-on").click();
    await page.getByRole("textbox").fill(colleague);
    await control(page, "Continue").click();
    await atProvider(page, colleague, "eng", `/orgs/${org}`);
    await control(page, "precious").click();
    await control(page, "Delete").click();
    await submit(page, "Delete instance", { "Type precious to confirm": "precious" });
  });
  await step(page, "the audit log says who", async () => {
    await signIn(page, `${org}@example.com`);
    await goTo(page, "Audit log");
    await submit(page, "Apply", { Target: "precious", Action: "instance.delete" });
    await expect(
      page.getByRole("row").filter({ has: page.getByText("instance.delete", { exact: true }) }),
    ).toContainText(colleague);
    expect((await download(page, "Export CSV")).text).toContain(colleague);
  });
  await step(page, "the whole log verifies, with the command that the page gives", async () => {
    await goTo(page, "Audit log");
    const log = await download(page, "Export JSON Lines");
    const [, ...words] = (await page.locator("pre").innerText()).replace("FILE", log.path).split(" ");
    expect(execFileSync(program, words, { encoding: "utf8" })).toMatch(/^ok +events 1 to \d+/);
  });
  await step(page, "the trust report is signed", async () => {
    await goTo(page, "Trust");
    expect(JSON.parse((await download(page, "Signed report")).text)).toHaveProperty("signature");
  });
});
