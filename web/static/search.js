// Replaces the hits of a quick search with those of the full one, named by `data-then`.

import { fetchHtml, show } from "./regions.js";

const PAUSE_MS = 200; // The server can't drop a search that it has begun, so typing goes first.
const hits = document.getElementById("hits");
let current = new AbortController();

/** Wait while a hit is picked, so that the list never moves under it. */
function whenUnpicked(signal, action) {
  if (!hits.contains(document.activeElement)) return action();
  const button = hits.querySelector("[data-ready]");
  hits.querySelector("[data-waiting]").hidden = true;
  button.hidden = false;
  button.addEventListener("click", action, { signal });
  const onLeaving = () =>
    setTimeout(() => signal.aborted || hits.contains(document.activeElement) || action());
  hits.addEventListener("focusout", onLeaving, { signal });
}

function complete() {
  current.abort();
  const { signal } = (current = new AbortController());
  const address = hits.querySelector("[data-then]")?.dataset.then;
  if (!address || hits.ariaBusy) return;
  setTimeout(async () => {
    const html = await fetchHtml(address, signal);
    if (html !== null) whenUnpicked(signal, () => show(hits, html));
  }, PAUSE_MS);
}

document.addEventListener("input", () => current.abort());
hits.addEventListener("shown", complete);
complete();
