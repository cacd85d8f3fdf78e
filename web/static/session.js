// The session view: its addresses, chart, panel and keys, and following a running session.

import { follow, load, show } from "./regions.js";
import * as thread from "./thread.js";

const { scroller, topOf } = thread;
const byId = (id) => document.getElementById(id);
const [view, chart, panel, live] = ["session", "chart", "panel", "live"].map(byId);
const base = new URL(view.dataset.address, document.baseURI);
const HEAD_PAUSE_MS = 1000;
const REMEMBER_MS = 150;

const given = (name) => new URLSearchParams(location.search).get(name) ?? "";
const pickQuery = () => `${new URLSearchParams({ pick: given("pick"), rows: given("rows") })}`;
let shownPick = pickQuery();
let marked = null; // The id of the entry that the address names.
let steps = 0;
let isMoving = false;

// The chart. It places the requests' numbers, which the server gives each entry and row.

const turns = () => Number(chart.querySelector("[data-turns]")?.dataset.turns);
const along = (turn) => (100 * Math.min(Math.max(turn - 1, 0), turns() - 1)) / (turns() - 1);

function placeLine(line, turn) {
  for (const name of ["x1", "x2"]) {
    if (turn) line.setAttribute(name, `${along(turn)}%`);
    else line.removeAttribute(name);
  }
  return line;
}

function turnAt({ clientX, target }) {
  const { left, width } = chart.querySelector("line.base").getBoundingClientRect();
  const share = target.matches("circle") ? parseFloat(target.getAttribute("cx")) / 100 : (clientX - left) / width;
  return 1 + Math.round(Math.min(Math.max(share, 0), 1) * (turns() - 1));
}

function markReading() {
  const seen = thread.visible().map((each) => Number(each.dataset.turn));
  if (!turns() || !seen.length) return;
  const [from, to] = [along(Math.min(...seen) - 0.5), along(Math.max(...seen) + 0.5)];
  byId("reading").setAttribute("x", `${from}%`);
  byId("reading").setAttribute("width", `${Math.max(to - from, 0.6)}%`);
}

function markPicks() {
  for (const each of view.querySelectorAll("article, .picks li")) {
    if (each.matches(".marked") !== ((each.id || each.dataset.entry) === marked)) each.classList.toggle("marked");
  }
  for (const chip of view.querySelectorAll(".chip")) {
    chip.ariaCurrent = new URL(chip.href).searchParams.get("pick") === given("pick") ? "true" : null;
  }
  if (!turns()) return;
  placeLine(byId("picked"), panel.querySelector(".picked")?.dataset.turn);
  const rows = given("pick") ? [...panel.querySelectorAll("li[data-turn]")] : [];
  const ticks = [...new Set(rows.map((row) => row.dataset.turn))].map((turn) => {
    const tick = placeLine(document.createElementNS(byId("listed").namespaceURI, "line"), turn);
    tick.setAttribute("y1", "100%");
    tick.setAttribute("y2", "104%");
    return tick;
  });
  byId("listed").replaceChildren(...ticks);
  markReading();
}

// Addresses. Each step of the history also keeps the place that was being read.

function remember() {
  const [first] = thread.visible();
  if (isMoving || !first) return;
  const place = { id: first.id, top: topOf(first), marked, panel: panel.scrollTop };
  history.replaceState({ ...place, open: thread.openIds() }, "");
}

function bringIntoView(article, isNew) {
  const [top, height] = [topOf(article), scroller.clientHeight];
  const needed = Math.min(article.firstElementChild.offsetHeight, height * 0.6);
  if (isNew || top < 0 || top + needed > height - 30) scroller.scrollTop += top - height / 5;
}

/** Make the page show its address: at a remembered place, or else at what the address names. */
async function settle(place) {
  const step = ++steps;
  const isNewPick = shownPick !== pickQuery();
  isMoving = true;
  if (isNewPick) {
    shownPick = pickQuery();
    await load(panel, `${thread.partAddress("parts/pick")}?${shownPick}`);
    if (step !== steps) return;
    panel.scrollTop = place?.panel ?? 0;
  }
  const at = place?.id ?? (given("at") || panel.querySelector(".picked")?.dataset.entry);
  const wasThere = at && byId(at);
  thread.keepOpen(place?.open ?? []);
  const article = at && (await thread.reach({ at, unfold: !place && given("at") ? "1" : "" }));
  if (step !== steps) return;
  marked = place ? place.marked : article?.id;
  if (article && place) scroller.scrollTop += topOf(article) - place.top;
  else if (article) bringIntoView(article, article !== wasThere);
  if (article && !place && !panel.contains(document.activeElement)) article.focus({ preventScroll: true });
  isMoving = false;
  onChange();
  view.dispatchEvent(new Event("settled", { bubbles: true }));
}

function go(address) {
  remember();
  if (`${address}` !== location.href) history.pushState(null, "", address);
  return settle();
}

let timer;
function onScroll() {
  markReading();
  if (!isMoving) thread.extend();
  clearTimeout(timer);
  timer = setTimeout(remember, REMEMBER_MS);
}

function onChange() {
  markPicks();
  onScroll();
}

// Keys.

function current() {
  const seen = thread.visible();
  return seen.find((each) => each === document.activeElement.closest("article")) ?? null;
}

/** Return the next or previous entry that fits. With none in focus, the first on the screen. */
function neighbour(by, fits = () => true) {
  const all = by > 0 ? thread.articles() : thread.articles().reverse();
  const from = current() ? all.indexOf(current()) + 1 : all.indexOf(thread.visible()[0]);
  return all.slice(from).find(fits);
}

function focus(article) {
  article?.focus({ preventScroll: true });
  article?.firstElementChild.scrollIntoView({ block: "nearest" });
}

async function jump(way) {
  const from = current() ?? thread.visible().find((each) => topOf(each) >= 0) ?? thread.visible()[0];
  const article = await thread.reach({ way, at: from?.id ?? "" });
  if (!article) return;
  article.focus({ preventScroll: true });
  scroller.scrollTop += way === "end" ? scroller.scrollHeight : topOf(article) - 16;
  onChange();
}

const costOf = (article) => article?.firstElementChild.querySelector("a.cost");
function pickRequest(by) {
  const article = neighbour(by, costOf);
  focus(article);
  return article && go(costOf(article).href);
}

const KEYS = {
  j: () => focus(neighbour(1)),
  k: () => focus(neighbour(-1)),
  n: () => jump("next-prompt"),
  p: () => jump("previous-prompt"),
  ".": () => pickRequest(1),
  ",": () => pickRequest(-1),
  o: () => current() && thread.toggle(current()),
  g: () => jump("start"),
  G: () => jump("end"),
  l: () => panel.querySelector("[data-row]")?.focus(),
  h: () => focus(thread.visible().find(({ id }) => id === marked) ?? thread.visible()[0]),
};
let typed = Promise.resolve(); // Keys act in their order, though some wait for the server.

function onKey(event) {
  const { target, ctrlKey, metaKey, altKey } = event;
  const key = event.key === "Enter" && target.matches("article") ? "o" : event.key;
  const isForRows = panel.contains(target) && "jk".includes(key);
  if (ctrlKey || metaKey || altKey || isForRows || !KEYS[key] || byId("keys").open) return;
  event.preventDefault();
  typed = typed.then(KEYS[key]).catch(reportError);
}

// Following. The stream says what has changed, and each part is asked for one at a time.

/** Return a function that has `work` done again, once any earlier run and a pause are over. */
function oneAtATime(work, pause = 0) {
  let [isBusy, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isBusy) return;
    for (isBusy = true; isWanted; await new Promise((done) => setTimeout(done, pause))) {
      isWanted = false;
      await work().catch(reportError);
    }
    isBusy = false;
  };
}

let known = { ...live.firstElementChild.dataset };
let newCalls = null;
let hasNewCosts = false;

const refreshEntries = oneAtATime(async () => {
  const whole = hasNewCosts;
  hasNewCosts = false;
  await thread.refresh(whole);
  thread.append(newCalls);
});

const refreshHead = oneAtATime(async () => {
  const [head, drawn] = thread.parse(await thread.ask("parts/head")).children;
  if (!drawn) return;
  show(byId("head"), head.innerHTML);
  show(chart, drawn.innerHTML);
  markPicks();
  const asked = shownPick;
  const html = await thread.ask("parts/pick", asked);
  if (html && asked === shownPick) show(panel, html);
}, HEAD_PAUSE_MS);

function onUpdate(html) {
  const [state, calls] = thread.parse(html).children;
  live.replaceChildren(state);
  thread.append((newCalls = calls));
  const { version, costs } = state.dataset;
  if (!version || (version === known.version && costs === known.costs)) return;
  hasNewCosts ||= costs !== known.costs;
  known = { version, costs };
  refreshEntries();
  refreshHead();
}

view.addEventListener("click", (event) => {
  const { target, ctrlKey, metaKey, shiftKey } = event;
  const link = target.closest("a[href]");
  if (link?.origin === base.origin && link.pathname === base.pathname) {
    if (ctrlKey || metaKey || shiftKey) return;
    event.preventDefault();
    go(link.href);
  } else if (target.closest("[aria-expanded], .start-of, .gist")) thread.toggle(target.closest("article"));
  else if (target.closest(".plot")) go(`${base}?pick=request%3A${turnAt(event)}`);
  else if (target.dataset.way) jump(target.dataset.way);
});
chart.addEventListener("pointermove", (event) => turns() && placeLine(byId("pointed"), turnAt(event)));
panel.addEventListener("shown", markPicks);
scroller.addEventListener("scroll", onScroll);
scroller.addEventListener("changed", onChange);
addEventListener("keydown", onKey, true);
addEventListener("popstate", ({ state }) => settle(state));

thread.keepOpen();
const target = byId(scroller.querySelector(".thread").dataset.target);
if (history.state) settle(history.state);
else {
  if ("follows" in view.dataset) scroller.scrollTop = scroller.scrollHeight;
  else if (target) {
    marked = target.id;
    bringIntoView(target, true);
  }
  (byId(marked) ?? scroller).focus({ preventScroll: true });
  onChange();
}
follow(thread.partAddress("events/session"), onUpdate);
