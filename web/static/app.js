// What every page loads: the buttons of the frame, copying and printing.

import "./forms.js";
import "./keys.js";
import { start } from "./regions.js";

const THEMES = ["system", "light", "dark"];
const YEAR_SECONDS = 31536000;
const COPIED_MS = 1500;

function changeTheme(button) {
  const { dataset } = document.documentElement;
  const theme = THEMES[(THEMES.indexOf(dataset.theme ?? "system") + 1) % THEMES.length];
  dataset.theme = button.querySelector("span").textContent = theme;
  // A cookie, since a browser's storage is by port, and the port changes with each start.
  document.cookie = `ctx_stats_theme=${theme}; path=/; max-age=${YEAR_SECONDS}; samesite=strict`;
}

async function copy(button) {
  const label = (button.dataset.copy ||= button.textContent);
  const copying = navigator.clipboard.writeText(button.previousElementSibling.textContent);
  button.textContent = await copying.then(() => "Copied", () => "Not allowed");
  setTimeout(() => (button.textContent = label), COPIED_MS);
}

const BUTTONS = {
  "#theme": changeTheme,
  "#help": () => document.getElementById("keys").showModal(),
  "#skip": () => document.querySelector("main").focus(),
  "#print": () => print(),
  "[data-copy]": copy,
};

document.addEventListener("click", ({ target }) => {
  for (const [selector, action] of Object.entries(BUTTONS)) {
    const button = target.closest(selector);
    if (button) action(button);
  }
});

/** A PDF keeps a page's links, and each would hold the secret. */
function renameAttribute(from, to) {
  for (const link of document.querySelectorAll(`a[${from}]`)) {
    link.setAttribute(to, link.getAttribute(from));
    link.removeAttribute(from);
  }
}
addEventListener("beforeprint", () => renameAttribute("href", "data-href"));
addEventListener("afterprint", () => renameAttribute("data-href", "href"));

start(document);
