// Loads the wasm, then wakes each island as it enters the page, also when a live update brings it.
import init, * as islands from "./islands.js";

// A second click would cancel the first answer, which may hold a secret that is shown only once.
const PATIENCE_MS = 10_000;
const sentAt = new WeakMap();
document.addEventListener("submit", (event) => {
  if (event.defaultPrevented || event.target.method !== "post") return;
  if (Date.now() - sentAt.get(event.target) < PATIENCE_MS) return event.preventDefault();
  sentAt.set(event.target, Date.now());
  event.submitter?.setAttribute("aria-busy", "true");
  setTimeout(() => event.submitter?.removeAttribute("aria-busy"), PATIENCE_MS);
});
addEventListener("pageshow", () => {
  for (const form of document.forms) sentAt.delete(form);
  for (const button of document.querySelectorAll("[aria-busy]")) button.removeAttribute("aria-busy");
});

// The box in a table's head ticks all its rows.
document.addEventListener("change", ({ target }) => {
  if (!target.matches("[data-all]")) return;
  for (const box of target.closest("table").querySelectorAll("td [type=checkbox]")) box.checked = target.checked;
});

// The server shows times in this zone, unless the person has chosen one.
const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
document.cookie = `berth_zone=${timeZone}; path=/; max-age=31536000; samesite=lax`;

await init();
islands.hydrate();

customElements.define(
  "leptos-island",
  class extends HTMLElement {
    connectedCallback() {
      // A live update adds islands while the wasm is running, so they wait for it to return.
      queueMicrotask(() => islands[this.dataset.component]?.(this));
    }
  },
);
