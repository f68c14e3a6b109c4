import { test as base, expect } from "../../support/fixtures";
import { serve } from "../../support/serve";
import { ready } from "../../support/server";
import { control, goTo, order, PASSWORD, state, step, submit } from "../../support/steps";
import { totp } from "../../support/totp";

const test = base.extend<{ site: Awaited<ReturnType<typeof serve>> }>({
  site: [
    async ({ browserName: _ }, use) => {
      const site = await serve();
      await use(site);
      await site.stop();
    },
    { timeout: 240_000 },
  ],
  berth: ({ site }, use) => use(site.berth),
});

test.skip(() => !ready().kubeconfig && !process.env.CI, "Kubernetes is not installed.");

test("a new operator goes from an empty `serve` to a first sale, led by the checklist", async ({
  page,
  browser,
  site,
}) => {
  test.setTimeout(300_000);
  const item = (name: string) => page.locator(`#step-${name}`);
  /** Presses the step's button at home, fills in its form, and finds the step ticked. */
  const take = (name: string, fillIn: () => Promise<void>) =>
    step(page, name, async () => {
      await item(name).getByRole("link").click();
      await fillIn();
      await goTo(page, "Home");
      await expect(item(name)).toContainText("(done)");
    });

  await step(page, "becomes the first operator", async () => {
    await page.goto(await site.start());
    const account = {
      "E-mail address": "operator@example.com",
      "Your name": "Demo operator",
      Password: PASSWORD,
    };
    await submit(page, "Create operator", account);
    await submit(page, "Add an authenticator app");
    await submit(page, "Add app", {
      Name: "Phone",
      Code: totp(await page.locator(".pairing pre").innerText()),
    });
    await control(page, "Done").click();
    await expect(page.getByText("1 of 14 steps are done")).toBeVisible();
  });
  await take("region", () => submit(page, "Create region", { Name: "north" }));
  await take("pool", () =>
    submit(page, "Create pool", { Name: "h100", "GPU model": "h100", "GPU memory in GiB": "80" }),
  );
  await take("nodes", async () => {
    await submit(page, "Create token", { Node: "gpu-1" });
    site.addNode("gpu-1", await page.locator("pre").innerText());
  });
  const beat = setInterval(() => site.tend("gpu-1"), 3000);
  try {
    await take("image", () =>
      submit(page, "Create image", { Name: "ubuntu", Reference: "ubuntu:24.04", Command: "sleep infinity" }),
    );
    await take("offering", async () => {
      await page.getByRole("checkbox", { name: "h100" }).check();
      await page.getByRole("radio", { name: /^Dedicated/ }).check();
      await submit(page, "Create offering", {
        Name: "h100-8x",
        GPUs: "8",
        vCPUs: "128",
        "Memory in GiB": "1024",
      });
    });
    await take("price", () => submit(page, "Set price", { "Price of a GPU-hour": "2.50" }));
    // Nothing here can run the check's probes, so the operator has to accept what they would have shown.
    await take("cluster", async () => {
      await control(page, "main").click();
      await submit(page, "Accept risks");
      for (const box of await page.getByRole("checkbox").all()) await box.check();
      await submit(page, "Accept risks", { Reason: "The node is simulated" });
    });
    await take("seller", () => submit(page, "Save", { "Legal name": "Demo Compute Ltd" }));
    await take("payments", () =>
      submit(page, "Save", { "How to pay by bank transfer": "This is a test, so do not pay." }),
    );
    await take("brand", () =>
      submit(page, "Save", { Name: "Demo Cloud", Colour: "#c2410c", "Support address": "help@example.com" }),
    );
    await step(page, "mail", async () => {
      await submit(page, "Send me a test");
      expect(await site.mail("Mail works")).toMatch(/From: "?Demo Cloud"? <cloud@example.com>/);
    });

    const buyer = await (await browser.newContext({ baseURL: site.berth.url })).newPage();
    await step(buyer, "a stranger signs up", async () => {
      await buyer.goto("/pricing");
      await expect(buyer).toHaveTitle("Prices · Demo Cloud");
      await control(buyer, "Create an account").click();
      await submit(buyer, "Send link", { "E-mail address": "buyer@example.com" });
      await buyer.goto((await site.mail("Choose your password")).match(/\/sign-up\?token=\w+/)?.[0] ?? "");
      await submit(buyer, "Create account", { "Your name": "Demo buyer", Password: PASSWORD });
      await submit(buyer, "Create org", { Name: "buyer" });
    });
    await take("customer", async () => {
      await control(page, "buyer").click();
      await page.getByRole("listitem").filter({ hasText: "All GPUs" }).getByRole("link").click();
      await submit(page, "Save quota", { Limit: "8" });
      await control(page, "Billing").click();
      await control(page, "Payments").click();
      await control(page, "Record a transfer").click();
      await submit(page, "Record transfer", { Amount: "1000", Reference: "Statement 1" });
    });
    await step(buyer, "the stranger orders", async () => {
      await order(buyer, "first", "h100-8x");
      await expect(state(buyer)).toHaveText("Running");
    });
    await buyer.context().close();
    await step(page, "revenue takes the checklist's place", async () => {
      await expect(page.getByRole("heading", { name: "Daily revenue in USD" })).toBeVisible();
      await expect(item("sale")).toHaveCount(0);
    });
  } finally {
    clearInterval(beat);
  }
});
