// Small helpers for elements and for the words in them.

export const $ = (selector, parent = document) => parent.querySelector(selector);
export const counted = (count, word) => `${count} ${word}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function svg(tag, attributes, properties = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return Object.assign(element, properties);
}

// Hides the element if there is no text. An alert is not announced again while it stays the same.
export function showText(element, text) {
  if (element.textContent !== (text ?? "")) element.textContent = text;
  element.hidden = !text;
}

// Rows are reused, so that a field keeps its focus while the user types.
export function showRows(parent, template, entries, show) {
  const rows = [...parent.children];
  for (const row of rows.splice(entries.length)) row.remove();
  while (rows.length < entries.length) rows.push(parent.appendChild(template.content.firstElementChild.cloneNode(true)));
  for (const [index, entry] of entries.entries()) show(rows[index], entry);
}

const NOTICE_TIME = 6000;
let noticeTimer;

// A `bad` notice stays until it is clicked, or the scene is edited.
export function notify(text, kind = "") {
  Object.assign($("#notice"), { textContent: sentence(text), className: kind, hidden: false });
  clearTimeout(noticeTimer);
  if (!kind) noticeTimer = setTimeout(hideNotice, NOTICE_TIME);
}

export function hideNotice() {
  $("#notice").hidden = true;
}
