// Forms that redraw a part of the page as they change, and keep their state in the address.

import { load } from "./regions.js";

const PAUSE_MS = 1500; // Typing after such a pause is a new step for Back.
const FILTERS = ["since", "until", "project"];
let lastInput = -Infinity;
let running = null;
let next = null;

const isOff = (slider) => slider.dataset.atMax && slider.value === slider.max;

function labelSliders() {
  for (const slider of document.querySelectorAll("input[type=range]")) {
    const { atMax, unit, needs } = slider.dataset;
    const text = isOff(slider) ? atMax : slider.valueAsNumber.toLocaleString("en") + unit;
    slider.parentElement.querySelector("output").value = text;
    slider.ariaValueText = text;
    if (needs) slider.disabled = ["", "runtime"].includes(slider.form.elements[needs].value);
  }
}

function queryOf(form) {
  const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  for (const slider of form.querySelectorAll("[data-at-max]")) {
    if (isOff(slider)) query.delete(slider.name);
  }
  return query;
}

async function redraw(form, query) {
  const region = document.getElementById(form.dataset.updates);
  const ask = () => load(region, `${form.dataset.from}?${query}`);
  if (!("queued" in form.dataset)) return ask();
  // The server can't drop a replay that it has begun, so only the latest one waits its turn.
  next = ask;
  while (!running && next) {
    [running, next] = [next, null];
    await running();
    running = null;
  }
}

function update(form) {
  labelSliders();
  const query = queryOf(form);
  const address = new URL(`${form.getAttribute("action")}?${query}`, document.baseURI);
  const isNewStep = performance.now() - lastInput > PAUSE_MS;
  lastInput = performance.now();
  redraw(form, query);
  history[isNewStep ? "pushState" : "replaceState"](null, "", address);
}

/** Go to other filters, with the rest of the address as it is by now. */
function refilter(filters, names) {
  const address = new URL(location);
  address.searchParams.delete("page");
  for (const name of names) {
    if (filters.get(name)) address.searchParams.set(name, filters.get(name));
    else address.searchParams.delete(name);
  }
  location.assign(address);
}

document.addEventListener("input", ({ target }) => {
  if (target.form?.dataset.updates) update(target.form);
});
document.addEventListener("change", ({ target }) => {
  lastInput = -Infinity;
  if (target.matches("[data-submits] select")) target.form.requestSubmit();
});
document.addEventListener("submit", (event) => {
  const { dataset } = event.target;
  if ("submits" in dataset) refilter(new FormData(event.target), FILTERS);
  if ("submits" in dataset || dataset.updates) event.preventDefault();
});
document.addEventListener("click", (event) => {
  const link = event.target.closest("[data-keeps]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  refilter(new URL(link.href).searchParams, link.dataset.keeps.split(" "));
});
document.addEventListener("shown", labelSliders);
addEventListener("popstate", () => {
  if (document.querySelector("[data-updates]")) location.reload();
});
