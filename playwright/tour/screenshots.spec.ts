// Makes the pictures of the README and of docs/tour.md: `make screenshots`.

import { join } from "node:path";
import { expect, withOwnServer } from "../support/fixtures";
import { root } from "../support/server";
import {
  asOperator,
  awake,
  control,
  goTo,
  jump,
  OPERATOR,
  OWNER,
  signIn,
  state,
  submit,
} from "../support/steps";

// Late in a month, so that its charts have something to show.
const test = withOwnServer("--clock", "2027-03-24T14:00:00Z");

test("the tour's screenshots", async ({ page, berth }) => {
  test.setTimeout(300_000);
  const save = async (name: string) => {
    if (await page.getByRole("complementary").count()) await awake(page);
    await page.mouse.move(0, 0);
    await page.screenshot({ path: join(root, `docs/images/${name}.png`) });
  };
  await page.setViewportSize({ width: 1360, height: 860 });

  await page.goto("/pricing");
  await save("prices");
  await signIn(page, OWNER);
  await save("console");

  await control(page, "Order an instance").click();
  await page.getByLabel("Name", { exact: true }).fill("finetune");
  await page.getByRole("radio", { name: "h100-4x" }).check();
  await expect(page.locator("#summary h2")).toHaveText("h100-4x");
  await save("order");

  await jump(page, "pretrain-large", "pretrain-large");
  await page.emulateMedia({ colorScheme: "dark" });
  await save("instance");
  await page.emulateMedia({ colorScheme: "light" });

  await goTo(page, "Cost explorer");
  await save("costs");
  await page.keyboard.press("Control+k");
  await page.keyboard.type("vis");
  await page.getByRole("option", { name: "vision-team" }).waitFor();
  await save("search");

  await asOperator(page, berth, "PUT", "/v1/admin/orgs/demo-research/quotas/gpus", { limit: 64 });
  await page.goto("/orgs/demo-research/projects/default/new-cluster?offering=h100-8x");
  await page.getByRole("radio", { name: /^Slurm/ }).check();
  await submit(page, "Place order", { Name: "train", Nodes: "2" });
  await expect(state(page)).toHaveText("Running");
  await page.reload();
  await save("cluster");

  await signIn(page, OPERATOR);
  await save("operator");
  await goTo(page, "Fleet");
  await save("fleet");
  await goTo(page, "Checklist");
  await save("checklist");
});
