// Opens every address of both consoles, and each tab that they have.

import { expect, type Page } from "@playwright/test";
import type { Callers } from "./furniture";
import type { Ready } from "./server";
import { OPERATOR, OWNER, signIn } from "./steps";

/** Streams and downloads. */
const NO_PAGE = /\/(events|export|pdf|csv|focus|journal|kubeconfig|receipts\/{receipt})$/;

/** They are about what only a browser's own journey makes, and are checked in `account`, `sso` and `terminal`. */
const ELSEWHERE = [
  "/factors/{factor}/remove",
  "/providers/{provider}/unlink",
  "/ports/{port}",
  "/sign-in/second-factor",
];

/** They stand for a link that is wrong or has expired, which is the state that is checked. */
const DEAD_ENDS = /^\/(invitation|new-address|reset-password|setup|sso\/.*callback)$/;

/** They only lead to another page, unless something is amiss. */
const LEADS_ON = ["/", "/order/{offering}", "/needs-second-factor", "/needs-sso", "/terms"];

export type Area = "public" | "tenant" | "operator";

const OPEN = /^\/(check-mail|forgot|invitation|mailbox|order|pricing|reset|setup|sign-|sso|status|v1)/;

function areaOf(pattern: string): Area {
  return pattern.startsWith("/admin") ? "operator" : OPEN.test(pattern) ? "public" : "tenant";
}

export interface Visit {
  page: Page;
  /** The address's pattern, and its tab. */
  kind: string;
  address: string;
  /** In its area. */
  isFirst: boolean;
}

/** The `walkers` share out the addresses, and each needs cookies of its own. */
export async function walk(
  walkers: Page[],
  { pages }: Ready,
  { api: { things }, others }: Callers,
  look: (visit: Visit) => Promise<void>,
) {
  const patterns = pages
    .filter((pattern) => !NO_PAGE.test(pattern) && !ELSEWHERE.includes(pattern))
    .concat(others);
  const users = { public: undefined, tenant: OWNER, operator: OPERATOR };
  for (const [area, user] of Object.entries(users)) {
    const own = patterns.filter((pattern) => areaOf(pattern) === area);
    const found = new Map(
      own.map((pattern) => [pattern, pattern.replace(/{(\w+)}/g, (all, name) => things[name] ?? all)]),
    );
    let taken = 0;
    const walkOn = async (page: Page) => {
      await page.context().clearCookies();
      if (user) await signIn(page, user);
      for (let next = [...found][taken]; next; next = [...found][taken]) {
        taken++;
        const [kind, address] = next;
        await open(page, kind, address, user);
        await look({ page, kind, address, isFirst: kind === own[0] });
        const tabs = await page
          .locator(".tabs a[href*='?']")
          .evaluateAll((all) => all.map((a) => a.getAttribute("href") ?? ""));
        for (const tab of kind.includes("?") ? [] : tabs) found.set(`${kind}?${tab.split("?")[1]}`, tab);
      }
    };
    await Promise.all(walkers.map(walkOn));
  }
}

async function open(page: Page, kind: string, address: string, user?: string) {
  let answer = await page.goto(address);
  // A long walk outlasts the proof that sensitive pages ask for.
  if (user && page.url().includes("/confirm?")) {
    await signIn(page, user);
    answer = await page.goto(address);
  }
  expect.soft(answer?.status(), address).toBeLessThan(DEAD_ENDS.test(kind) ? 500 : 300);
  if (!LEADS_ON.includes(kind)) expect.soft(new URL(page.url()).pathname).toBe(address.split("?")[0]);
}
