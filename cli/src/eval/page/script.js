"use strict";

const ZOOM = 3;
const dialog = document.querySelector("dialog");
const stage = dialog.querySelector(".stage");
// The table's row of the picture that is enlarged.
let row = null;

function enlarge(id) {
  const source = document.getElementById(id);
  row = document.querySelector(`td [data-opens="${id}"]`).closest("tr");
  stage.replaceChildren((source.content ?? source).firstElementChild.cloneNode(true));
  stage.style.setProperty("--zoom", 1);
  if (!dialog.open) dialog.showModal();
}

function step(by) {
  const next = by > 0 ? row.nextElementSibling : row.previousElementSibling;
  if (next) enlarge(next.querySelector("button").dataset.opens);
}

// Keeps what was clicked under the pointer.
function zoom(picture, { clientX, clientY }) {
  const before = picture.getBoundingClientRect();
  stage.style.setProperty("--zoom", stage.style.getPropertyValue("--zoom") === "1" ? ZOOM : 1);
  const after = picture.getBoundingClientRect();
  const scale = after.width / before.width;
  stage.scrollBy(after.x + (clientX - before.x) * scale - clientX, after.y + (clientY - before.y) * scale - clientY);
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const descends = heading.getAttribute("aria-sort") !== "descending";
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
  const text = (tableRow) => tableRow.cells[heading.cellIndex].textContent;
  const number = (tableRow) => Number(text(tableRow)) || 0;
  const names = new Intl.Collator("en", { numeric: true });
  const compare = heading.cellIndex ? (a, b) => number(a) - number(b) : (a, b) => names.compare(text(a), text(b));
  for (const each of [...body.rows].sort((a, b) => (descends ? compare(b, a) : compare(a, b)))) body.append(each);
}

addEventListener("click", (event) => {
  const within = (selector) => event.target.closest(selector);
  if (within("[data-opens]")) enlarge(within("[data-opens]").dataset.opens);
  else if (within("[data-step]")) step(Number(within("[data-step]").dataset.step));
  else if (within("[data-sorts]")) sortBy(within("th"));
  else if (within(".stage svg")) zoom(within("svg"), event);
});

addEventListener("keydown", ({ key }) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (by && dialog.open) step(by);
});

// Each key's check boxes stand for the same marks.
addEventListener("change", ({ target }) => {
  for (const box of document.getElementsByName(target.name)) box.checked = target.checked;
  document.documentElement.style.setProperty(`--${target.name}`, target.checked ? "inline" : "none");
});
