// The conversation of the session view: a window of entries that moves as one scrolls.

import { show } from "./regions.js";

const MAX_ENTRIES = 400; // Of one thread. Those farthest away are dropped.
const MAX_OPEN = 60;
const TAIL = 30;
const MARGIN = 1200; // More is loaded when the window's edge is this near, in pixels.

export const scroller = document.getElementById("scroller");
const { address } = document.getElementById("session").dataset;
const opened = new Set();
let moves = 0; // An answer to a question from before the latest move is dropped.
let isExtending = false;

export const partAddress = (part) => address.replace("session", part);
export const articles = () => [...scroller.querySelectorAll("article")];
const rows = (thread) => [...thread.querySelectorAll(":scope > article")];
const edge = (thread, side) => thread.querySelector(`:scope > .${side}`);
const main = () => scroller.querySelector(".thread");
const toggleOf = (article) => article.firstElementChild.querySelector("[aria-expanded]");
const isOpen = (article) => toggleOf(article)?.ariaExpanded === "true";
export const topOf = (element) =>
  element.getBoundingClientRect().top - scroller.getBoundingClientRect().top;

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** Return the HTML at an address, or nothing if the connection is lost. */
export async function ask(part, query = []) {
  const response = await fetch(`${partAddress(part)}?${new URLSearchParams(query)}`).catch(() => {});
  const isLost = !response || response.status === 403;
  document.getElementById("lost").hidden = !isLost;
  return isLost ? "" : response.text();
}

async function askThread(query) {
  const open = [...opened].slice(-MAX_OPEN).map((id) => ["open", id]);
  return parse(await ask("parts/entries", [...Object.entries(query), ...open])).querySelector(".thread");
}

/** Return the entries whose own lines are on the screen. */
export function visible() {
  const { top, bottom } = scroller.getBoundingClientRect();
  return articles().filter((each) => {
    const box = each.firstElementChild.getBoundingClientRect();
    return box.bottom > top + 1 && box.top < bottom;
  });
}

const isAtEnd = () =>
  edge(main(), "later").hidden &&
  scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8;

/** Make a change without moving what is being read. With `follows`, the end stays in view. */
function steadily(change, follows = false) {
  const staysAtEnd = follows && isAtEnd();
  const before = visible().map((each) => [each, topOf(each)]);
  change();
  const [anchor, top] = before.find(([each]) => each.isConnected) ?? [];
  if (staysAtEnd) scroller.scrollTop = scroller.scrollHeight;
  else if (anchor) scroller.scrollTop += topOf(anchor) - top;
  scroller.dispatchEvent(new Event("changed"));
}

/** Return an entry, and first load the window around it unless it is there already. */
export async function reach(query) {
  const move = ++moves;
  const known = !query.way && document.getElementById(query.at);
  if (known && main().contains(known)) {
    if (query.unfold && !isOpen(known)) await toggle(known);
    return move === moves ? known : null;
  }
  const thread = await askThread(query);
  if (!thread || move !== moves) return null;
  main().replaceWith(thread);
  keepOpen();
  return document.getElementById(thread.dataset.target);
}

export const openIds = () => articles().filter(isOpen).map(({ id }) => id);
export const keepOpen = (ids = openIds()) => ids.forEach((id) => opened.add(id));

export async function toggle(article) {
  if (!toggleOf(article)) return;
  opened.delete(article.id);
  if (!isOpen(article)) opened.add(article.id);
  const thread = await askThread({ way: "only", at: article.id });
  if (thread) steadily(() => update(article, rows(thread)[0]));
}

/** Make an entry's own lines equal to fresh ones. A subagent's window stays as it is. */
function update(article, fresh) {
  const [own, nested] = article.children;
  const [freshOwn, freshNested] = fresh.children;
  if (isOpen(fresh) !== opened.has(article.id) && toggleOf(fresh)) return; // It was toggled since.
  article.dataset.turn = fresh.dataset.turn;
  own.className = freshOwn.className;
  if (!own.isEqualNode(freshOwn)) show(own, freshOwn.innerHTML);
  if (!freshNested) nested?.remove();
  else if (!nested) article.append(freshNested);
}

function trim(thread, side) {
  const all = rows(thread);
  const extra = side === "earlier" ? all.slice(0, -MAX_ENTRIES) : all.slice(MAX_ENTRIES);
  const seen = visible();
  if (!extra.length || extra.some((each) => seen.some((one) => each.contains(one)))) return;
  extra.forEach((each) => each.remove());
  edge(thread, side).hidden = false;
}

/** Make a thread equal to fresh entries, from the entry `first` on. */
function merge(thread, first, fresh) {
  const wanted = rows(fresh);
  const ids = new Set(wanted.map((each) => each.id));
  const old = rows(thread);
  let last = first?.previousElementSibling ?? edge(thread, "earlier");
  for (const each of old.slice(Math.max(old.indexOf(first), 0))) ids.has(each.id) || each.remove();
  for (const each of wanted) {
    const kept = old.find(({ id }) => id === each.id);
    if (kept) update(kept, each);
    if (last.nextElementSibling !== (kept ?? each)) last.after(kept ?? each);
    last = kept ?? each;
  }
  edge(thread, "later").hidden = edge(fresh, "later").hidden;
  trim(thread, "earlier");
}

/** Load more entries wherever a window's edge is near the screen. */
export async function extend() {
  const isNear = (each) => topOf(each) > -MARGIN && topOf(each) < scroller.clientHeight + MARGIN;
  const more = [...scroller.querySelectorAll(".more:not([hidden])")].find(isNear);
  if (isExtending || !more) return;
  const [thread, isEarlier] = [more.parentElement, more.matches(".earlier")];
  const beside = rows(thread).at(isEarlier ? 0 : -1);
  isExtending = true;
  const fresh = await askThread({ way: isEarlier ? "before" : "from", at: beside.id });
  isExtending = false;
  if (!fresh) return;
  steadily(() => {
    if (!beside.isConnected) return;
    if (!isEarlier) return merge(thread, beside, fresh);
    more.after(...rows(fresh).filter(({ id }) => !document.getElementById(id)));
    more.hidden = edge(fresh, "earlier").hidden;
    trim(thread, "later");
  });
}

/** Read again the end of each thread that shows its end or, with `whole`, all that is loaded. */
export async function refresh(whole) {
  for (const thread of scroller.querySelectorAll(".thread")) {
    if (!whole && !edge(thread, "later").hidden) continue;
    const own = rows(thread).slice(whole ? -MAX_ENTRIES : -TAIL);
    const count = own.length + (edge(thread, "later").hidden ? 3 * TAIL : 0);
    // An entry that only a hook has told of may be gone, so any of the first few will do.
    for (const first of own.length ? own.slice(0, 3) : [null]) {
      const last = rows(thread).at(-1);
      const fresh = await askThread(first ? { way: "from", at: first.id, count } : { way: "end" });
      const hasMoved = !thread.isConnected || (first && !first.isConnected);
      if (hasMoved || (last !== rows(thread).at(-1) && !edge(thread, "later").hidden)) break;
      if (!fresh) continue;
      steadily(() => {
        // A hook tells of a call before the log tells of what led to it.
        const isAtStart = !first || first === rows(thread)[0];
        if (isAtStart) edge(thread, "earlier").hidden = edge(fresh, "earlier").hidden;
        merge(thread, first, fresh);
      }, true);
      break;
    }
  }
}

/** Put calls that have just begun at the end, ahead of the next refresh. */
export function append(fresh) {
  const end = edge(main(), "later");
  const added = fresh ? rows(fresh).filter(({ id }) => !document.getElementById(id)) : [];
  if (end.hidden && added.length) {
    steadily(() => end.before(...added.map((each) => each.cloneNode(true))), true);
  }
}
