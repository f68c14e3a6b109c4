// Every route, on a demo that has been given one of everything, with awkward text in every field.

import { check, keepAxe } from "../support/check";
import { expect, withOwnServer } from "../support/fixtures";
import { furnish } from "../support/furniture";
import { walk } from "../support/walk";

const test = withOwnServer("--orchestrator", "memory");

/** Markup, quotes, right-to-left text and a long word. */
const hostile = (number: number) =>
  `</title><img id=x src=x onerror=x()>"'&lt; שלום ${"W".repeat(44)}${number}.`;
/** For pictures that show the pages as people will see them. */
const plain = (number: number) => `Demo text ${number}.`;
/** No page shows these. */
const NOT_SHOWN = ["POST P/templates labels"];

test("every route keeps text as text, is accessible in light and dark, and fits 390 and 1,440 pixels", async ({
  page,
  secondPage,
  berth,
}) => {
  test.setTimeout(1_800_000);
  const furniture = await furnish(page, berth, process.env.BERTH_PLAIN_TEXT ? plain : hostile);
  const { api } = furniture;
  // A code that is only compared, and an app's name, which `account` types.
  expect(api.uncalled().sort()).toEqual(["POST /v1/me/devices", "POST /v1/me/factors"]);

  const [walkers, unseen] = [[page, secondPage], new Set(api.sent.values())];
  await Promise.all(walkers.map(keepAxe));
  await walk(walkers, berth, furniture, async ({ page, kind, isFirst }) => {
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
    await check(page, kind, isFirst);
  });
  expect([...unseen].sort()).toEqual(NOT_SHOWN);
});
