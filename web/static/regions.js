// Fills parts of a page with HTML from the server: once, on request, or from a stream.

const lost = document.getElementById("lost");
const started = new WeakSet();
const requests = new WeakMap();

/** Make an element's children equal to this HTML, keeping the focus and the selection. */
export function show(region, html) {
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  patchChildren(region, fresh.content);
  region.removeAttribute("aria-busy");
  start(region);
  region.dispatchEvent(new Event("shown", { bubbles: true }));
}

function patchChildren(old, fresh) {
  const wanted = [...fresh.childNodes];
  wanted.forEach((node, index) => {
    const kept = node.id && [...old.children].find((each) => each.id === node.id);
    const here = old.childNodes[index] ?? null;
    if (kept && kept !== here) old.insertBefore(kept, here);
    const match = kept || (here?.nodeName === node.nodeName && here.id === node.id && here);
    if (match) patch(match, node);
    else old.insertBefore(node, here);
  });
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
}

function patch(old, fresh) {
  if (started.has(old) || old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.data = fresh.data;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  patchChildren(old, fresh);
}

/** Fill an element from an address. An earlier request for it is dropped, so none can be late. */
export async function load(region, address, fill = show) {
  requests.get(region)?.abort();
  const request = new AbortController();
  requests.set(region, request);
  region.setAttribute("aria-busy", "true");
  const html = await fetchHtml(address, request.signal);
  if (html !== null) fill(region, html);
}

/** Return the HTML at an address, or null if the request was dropped or the server is gone. */
export async function fetchHtml(address, signal) {
  try {
    const response = await fetch(address, { signal });
    const html = await response.text();
    if (signal.aborted) return null;
    lost.hidden = response.status !== 403;
    return lost.hidden ? html : null;
  } catch {
    if (!signal.aborted) lost.hidden = false;
    return null;
  }
}

/** Call back with each piece of HTML that a stream sends, while the page can be seen. */
export function follow(address, onHtml) {
  let source;
  const connect = () => {
    source?.close();
    // A browser allows six connections to a server, which hidden tabs must not use up.
    if (document.hidden) return;
    source = new EventSource(address);
    source.onopen = () => (lost.hidden = true);
    source.onerror = () => (lost.hidden = false);
    source.onmessage = (event) => onHtml(JSON.parse(event.data));
  };
  document.addEventListener("visibilitychange", connect);
  connect();
}

/** Start what is asked for by `data-stream` and `data-load`, which go in the page's order. */
export async function start(root) {
  const regions = [...root.querySelectorAll("[data-load], [data-stream]")];
  const waiting = regions.filter((each) => !started.has(each));
  waiting.forEach((each) => started.add(each));
  for (const region of waiting) {
    const { every, load: address } = region.dataset;
    if (every) setInterval(() => document.hidden || load(region, address), every * 1000);
    if (region.dataset.stream) follow(region.dataset.stream, (html) => show(region, html));
    else if (!requests.has(region)) await load(region, address);
  }
}
