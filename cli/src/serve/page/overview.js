// Sorts and filters the list. The choices are in the address, so that going back keeps them.
const choices = { search: "", show: "all", layout: "list", sort: "", ...Object.fromEntries(new URLSearchParams(location.search)) };
const search = document.getElementById("search");
const names = new Intl.Collator(undefined, { numeric: true });

/** Failed cameras come first in any order, and cameras without the number last. */
function compare({ dataset: a }, { dataset: b }) {
  const key = choices.sort.replace("-", "");
  const sign = choices.sort.startsWith("-") ? -1 : 1;
  const order = key === "name" ? sign * names.compare(a.key, b.key) : (key in b) - (key in a) || sign * (a[key] - b[key]);
  return a.rank - b.rank || order || 0;
}

function arrange(page) {
  const list = page.getElementById("cameras");
  list.append(...[...list.children].sort(compare));
  for (const row of list.children) {
    const matches = row.dataset.key.toLowerCase().includes(choices.search.trim().toLowerCase());
    row.hidden = !matches || (choices.show === "failed" && !row.matches(".failed"));
  }
}

function choose(changes) {
  Object.assign(choices, changes);
  if (Object.keys(changes).length) history.replaceState(null, "", `?${new URLSearchParams(choices)}`);
  document.getElementById("list").className = choices.layout === "pictures" ? "pictures" : "rows";
  for (const button of document.querySelectorAll("main button")) {
    const [[key, value]] = Object.entries(button.dataset);
    button.ariaPressed = choices[key].replace("-", "") === value;
    button.classList.toggle("descending", choices[key] === `-${value}`);
  }
  arrange(document);
  document.dispatchEvent(new Event("updated"));
}

for (const button of document.querySelectorAll(".toolbar button")) {
  button.addEventListener("click", () => choose({ ...button.dataset }));
}
for (const button of document.querySelectorAll("[data-sort]")) {
  const key = button.dataset.sort;
  const [first, second] = key === "name" ? [key, `-${key}`] : [`-${key}`, key];
  button.addEventListener("click", () => choose({ sort: choices.sort === first ? second : first }));
}
search.addEventListener("input", () => choose({ search: search.value }));
document.addEventListener("fetched", (event) => arrange(event.detail));
document.addEventListener("updated", () => {
  document.getElementById("none").hidden = document.querySelector("article:not([hidden])") !== null;
});
search.value = choices.search;
choose({});
