// The keyboard. A control with `data-key` is clicked by that key.

const ROWS = "[data-row]:not(details:not([open]) *)";

function step(by) {
  const rows = [...document.querySelectorAll(ROWS)];
  const index = rows.indexOf(document.activeElement) + by;
  (rows[index] ?? (index < 0 ? document.getElementById("query") : null))?.focus();
}

function search() {
  const box = document.getElementById("query");
  if (box) box.select();
  else document.querySelector("nav a[href^=search]").click();
}

function actionOf({ key, target }) {
  if (target.id === "query" && (key === "ArrowDown" || key === "Enter")) return () => step(1);
  if (target.matches("select, textarea, input:not([type=range], [type=radio], [type=checkbox])")) {
    return key === "Escape" && (() => target.blur());
  }
  const isRow = target.matches(ROWS);
  if (key === "j" || (isRow && key === "ArrowDown")) return () => step(1);
  if (key === "k" || (isRow && key === "ArrowUp")) return () => step(-1);
  if (key === "/") return search;
  const control = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  return control && (() => control.click());
}

document.addEventListener("keydown", (event) => {
  const isOthers = event.ctrlKey || event.metaKey || event.altKey || event.isComposing;
  if (isOthers || event.defaultPrevented || document.querySelector("dialog[open]")) return;
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
});
