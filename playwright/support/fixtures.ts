// Every test fails on a script error, a CSP violation, a server error or a request to another origin.

import { type BrowserContext, test as base, expect, type Page } from "@playwright/test";
import { launch, type Ready, ready } from "./server";

/** Berth, also under the name that passkeys need, its instances' ports, and the lab's stand-ins. */
function isOwn({ url, checkout_url, identity_provider }: Ready, { origin, hostname }: URL) {
  const plain = (address: string) => new URL(address.replace("//localhost:", "//127.0.0.1:")).origin;
  const origins = [url, checkout_url, identity_provider ?? url].map(plain);
  return origins.includes(plain(origin)) || hostname.endsWith(".localhost");
}

function faultsIn(context: BrowserContext, berth: Ready) {
  const faults: string[] = [];
  context.on("weberror", (error) => faults.push(`script error: ${error.error().message}`));
  context.on("console", (message) => {
    // Refused forms, missing pages and a stream that is sent to sign in are logged like this, and tests
    // assert those themselves.
    const routine = /^(Failed to load resource|EventSource's response has a MIME type)/.test(message.text());
    if (message.type() === "error" && !routine) faults.push(message.text());
  });
  context.on("request", (request) => {
    if (!isOwn(berth, new URL(request.url()))) faults.push(`request to ${request.url()}`);
  });
  context.on("response", (response) => {
    const lostAsset = response.url().includes("/assets/") && !response.ok();
    if (response.status() >= 500 || lostAsset) faults.push(`${response.status()} from ${response.url()}`);
  });
  return faults;
}

export const test = base.extend<{ berth: Ready; secondPage: Page }>({
  berth: ready(),

  baseURL: ({ berth }, use) => use(berth.url),

  context: async ({ berth, context }, use) => {
    const faults = faultsIn(context, berth);
    await use(context);
    expect(faults).toEqual([]);
  },

  /** It shares no cookies with `page`. */
  secondPage: async ({ berth, browser }, use) => {
    const context = await browser.newContext();
    const faults = faultsIn(context, berth);
    await use(await context.newPage());
    await context.close();
    expect(faults).toEqual([]);
  },
});

/** For a test that needs a server to itself, started with these flags. */
export function withOwnServer(...flags: string[]) {
  return test.extend({
    berth: [
      async ({ browserName: _ }, use) => {
        const { berth, stop } = await launch(...flags);
        await use(berth);
        await stop();
      },
      { scope: "test", timeout: 240_000 },
    ],
  });
}

export { expect };
