import { execFileSync } from "node:child_process";
import { expect, test } from "../support/fixtures";
import { ready } from "../support/server";
import {
  billByInvoice,
  control,
  figure,
  foundOrg,
  goTo,
  OWNER,
  order,
  signIn,
  state,
  submit,
  unique,
} from "../support/steps";

test("an order runs, costs more by the second, is deleted, and leaves its trail", async ({ page }) => {
  const name = unique("train");
  await page.goto("/");
  await control(page, `Use ${OWNER}`).click();
  await order(page, name, "h100-1x");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(name);
  const address = page.url();

  await test.step("state and cost change without a reload", async () => {
    await page.evaluate(() => document.body.setAttribute("data-same-page", ""));
    await expect(state(page)).toHaveText("Running");
    const cost = async () => Number((await figure(page, "Cost so far").innerText()).replace("$", ""));
    await expect.poll(cost).toBeGreaterThan(await cost());
    await expect(figure(page, "Cost so far")).toHaveText(/^\$0\.\d{4}$/);
    await expect(page.locator("body[data-same-page]")).toBeVisible();
  });

  await test.step("the command on the page finds the pod", async (step) => {
    const { kubeconfig } = ready();
    step.skip(!kubeconfig && !process.env.CI, "Kubernetes is not installed");
    const command = await page.getByText("kubectl get pod").innerText();
    const env = { ...process.env, KUBECONFIG: kubeconfig, PATH: `../.tools/bin:${process.env.PATH}` };
    expect(execFileSync("sh", ["-c", command], { env, encoding: "utf8" })).toContain("Running");
  });

  await test.step("deleting asks for the name", async () => {
    await control(page, "Delete").click();
    await submit(page, "Delete instance", { [`Type ${name} to confirm`]: "another" });
    await expect(page.getByRole("textbox")).toHaveAccessibleDescription(`Type ${name} to confirm.`);
    await submit(page, "Delete instance", { [`Type ${name} to confirm`]: name });
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Instances");
    await expect(page.getByRole("link", { name })).toHaveCount(0);
    expect((await page.request.get(address)).status()).toBe(404);
  });

  await goTo(page, "Audit log");
  await page.getByLabel("Order", { exact: true }).selectOption("Oldest first");
  await submit(page, "Apply", { Target: name });
  const actions = ["instance.create", "instance.running", "instance.delete", "instance.deleted"];
  await expect(page.locator("tbody summary")).toHaveText(actions);
});

test("another org finds nothing of it", async ({ page }) => {
  await signIn(page, OWNER);
  const latest = page.getByRole("group", { name: "Latest instances" });
  const instance = await latest.getByRole("link").first().getAttribute("href");
  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page).toHaveURL(/sign-in/);
  await signIn(page, "startup@demo.example");
  for (const path of [`${instance}`, "/orgs/demo-research", "/orgs/demo-research/audit", "/admin"]) {
    expect((await page.goto(path))?.status(), path).toBe(404);
  }
});

for (const javaScriptEnabled of [true, false]) {
  test.describe(javaScriptEnabled ? "with wasm" : "without JavaScript", () => {
    test.use({ javaScriptEnabled });

    test("a stranger signs up, orders, stops and starts", async ({ page }) => {
      const reaches = async (word: string) => {
        if (javaScriptEnabled) return expect(state(page)).toHaveText(word);
        await expect.poll(() => page.reload().then(() => state(page).innerText())).toBe(word);
      };
      await billByInvoice(page, await foundOrg(page));
      await goTo(page, "Catalog");
      await page.locator(".card", { hasText: "h100-1x" }).getByRole("link", { name: "Order" }).click();
      await expect(page.getByRole("radio", { name: "h100-1x" })).toBeChecked();

      const refused = page.waitForResponse((response) => response.request().method() === "POST");
      await submit(page, "Place order", { Name: "Not a name", "Display name": "Kept" });
      expect((await refused).status()).toBe(422);
      await expect(page.getByLabel("Name", { exact: true })).toHaveAccessibleDescription(
        /Use only lower-case/,
      );
      await expect(page.getByLabel("Display name")).toHaveValue("Kept");

      await page.getByLabel("Name", { exact: true }).fill("first");
      if (!javaScriptEnabled) await submit(page, "Update summary");
      await expect(page.locator("#same-request pre")).toContainText('"name":"first"');
      // Without the script that holds back a second click, it is the form's key that makes it count once.
      await control(page, "Place order").dblclick();
      await expect(page).toHaveURL(/instances\/first$/);
      await reaches("Running");
      await expect(control(page, "Start")).toHaveAccessibleDescription(/Only a stopped or failed instance/);
      await submit(page, "Stop");
      await submit(page, "Stop instance");
      await reaches("Stopped");
      await submit(page, "Start");
      await submit(page, "Start instance");
      await reaches("Running");
      await submit(page, "Stop");
      await submit(page, "Stop instance");
      await goTo(page, "Orders");
      await expect(page.getByRole("row", { name: "Fulfilled" })).toHaveCount(2);
    });
  });
}
