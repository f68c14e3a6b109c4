// Every route, on a demo that has been given one of everything. These are the longest tests, so their file sorts early.

import { check, fits, keepAxe, picture } from "../support/check";
import { expect, withOwnServer } from "../support/fixtures";
import { furnish } from "../support/furniture";
import { walk } from "../support/walk";

const test = withOwnServer("--orchestrator", "memory");

test("every route is accessible in light and dark, and fits 390 and 1,440 pixels", async ({
  page,
  berth,
}) => {
  test.setTimeout(1_800_000);
  const furniture = await furnish(page, berth, (number) => `Demo text ${number}`);
  await keepAxe(page);
  await walk(page, berth, furniture, (kind, isFirst) => check(page, kind, isFirst));
});

/** No page shows these. */
const NOT_SHOWN = ["POST P/templates labels"];

test("markup, quotes, right-to-left text and long words stay text, in every field and on every page", async ({
  page,
  berth,
}) => {
  test.setTimeout(1_800_000);
  const hostile = (number: number) =>
    `</title><img id=x src=x onerror=x()>"'&lt; שלום ${"W".repeat(44)}${number}.`;
  const furniture = await furnish(page, berth, hostile);
  const { api } = furniture;
  // A code that is only compared, and an app's name, which `account` types.
  expect(api.uncalled().sort()).toEqual(["POST /v1/me/devices", "POST /v1/me/factors"]);

  const unseen = new Set(api.sent.values());
  await walk(page, berth, furniture, async (kind) => {
    const { text, injected } = await page.evaluate(() => ({
      text: [...document.querySelectorAll("input")].reduce(
        (all, input) => all + input.value,
        document.body.textContent,
      ),
      injected: document.querySelectorAll("#x, img[src=x]").length,
    }));
    expect.soft(injected, kind).toBe(0);
    // Escaping twice shows as an entity where the markup was typed.
    expect.soft(text.includes("&lt;img"), `${kind} escapes twice`).toBe(false);
    for (const [sent, place] of api.sent) if (text.includes(sent)) unseen.delete(place);
    await picture(page, `${kind}.hostile`);
    await fits(page, kind);
  });
  expect([...unseen].sort()).toEqual(NOT_SHOWN);
});
