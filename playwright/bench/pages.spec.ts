// Every page and tab of both consoles, with 10,000 instances on 1,250 nodes. `docs/performance.md` has the method.

import { setTimeout } from "node:timers/promises";
import { expect, withOwnServer } from "../support/fixtures";
import { furnish } from "../support/furniture";
import type { Ready } from "../support/server";
import { OWNER, PASSWORD } from "../support/steps";
import { walk } from "../support/walk";

const [ORGS, INSTANCES_AN_ORG, CONNECTIONS] = [10, 1000, 16];
const [VISITS, AIM_MS, SHOWN] = [9, 50, 20];
/** Shows whether visits in a row flatter the pages that use the kept calendar. */
const PAUSE_MS = 1100;
const AFTER_A_PAUSE = ["/pricing", "/admin", "/admin/placement", "/orgs/{org}/new-reservation"];

// The demo's own instances and spare need some nodes too.
const test = withOwnServer("--orchestrator", "memory", "--nodes", "1280", "--clock", "2027-04-01T00:00:00Z");

async function fill({ url, operator_token: operator }: Ready) {
  const call = async (token: string, method: string, path: string, body?: object) => {
    const headers: Record<string, string> = token ? { Authorization: `Bearer ${token}` } : {};
    const answer = await fetch(`${url}/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await answer.text();
    if (!answer.ok) throw new Error(`${path}: ${text}`);
    return JSON.parse(text);
  };
  const advance = (advance_seconds: number) => call(operator, "POST", "/dev/clock", { advance_seconds });
  const owners = new Map([
    ["demo-research", (await call("", "POST", "/sign-in", { email: OWNER, password: PASSWORD })).token],
  ]);
  for (let number = 1; number < ORGS; number++) {
    const name = `bench-${number}`;
    owners.set(name, (await call(operator, "POST", "/dev/tenants", { name, gpu_quota: 0 })).token);
  }
  for (const [org, token] of owners) {
    await call(operator, "PUT", `/admin/orgs/${org}/quotas/gpus`, { limit: INSTANCES_AN_ORG + 32 });
    let ordered = 0;
    const keepOrdering = async () => {
      while (ordered < INSTANCES_AN_ORG) {
        await call(token, "POST", `/orgs/${org}/projects/default/instances`, {
          name: `vm-${ordered++}`,
          offering: "h100-1x",
        });
      }
    };
    await Promise.all(Array.from({ length: CONNECTIONS }, keepOrdering));
    await advance(0);
  }
  for (let day = 0; day < 15; day++) await advance(86_400);
  let running = 0;
  for (const [org, token] of owners) {
    const { items } = await call(token, "GET", `/orgs/${org}/instance-counts`);
    running += items.find((item: { state: string }) => item.state === "running").instances;
  }
  expect(running).toBeGreaterThanOrEqual(ORGS * INSTANCES_AN_ORG);
}

test("every page on a large fleet", async ({ page, berth }) => {
  test.setTimeout(3_600_000);
  await fill(berth);
  const furniture = await furnish(page, berth, (number) => `Demo text ${number}`, INSTANCES_AN_ORG);
  const [medians, afterPauses] = [new Map<string, number>(), new Map<string, number>()];
  const median = async (address: string, pause: number) => {
    const cookie = (await page.context().cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");
    const times = [];
    for (let visit = 0; visit < VISITS; visit++) {
      if (pause) await setTimeout(pause);
      const started = performance.now();
      const answer = await fetch(berth.url + address, { headers: { cookie }, redirect: "manual" });
      await answer.arrayBuffer();
      times.push(performance.now() - started);
      expect(answer.status, address).toBeLessThan(500);
    }
    return times.sort((a, b) => a - b)[VISITS >> 1] ?? Number.NaN;
  };
  await walk([page], berth, furniture, async ({ kind, address }) => {
    medians.set(kind, await median(address, 0));
    if (AFTER_A_PAUSE.includes(kind))
      afterPauses.set(`${kind}, after a pause`, await median(address, PAUSE_MS));
  });

  const slowest = [...medians].sort((a, b) => b[1] - a[1]);
  const [within, middle] = [
    slowest.filter(([, time]) => time <= AIM_MS).length,
    slowest[slowest.length >> 1]?.[1],
  ];
  console.log(
    `${within} of ${slowest.length} pages are within ${AIM_MS} ms, and the middle one takes ${middle?.toFixed(1)} ms.`,
  );
  for (const [kind, time] of [...slowest.slice(0, SHOWN), ...afterPauses]) {
    console.log(`${kind.padEnd(80)}${time.toFixed(1).padStart(8)} ms`);
  }
});
