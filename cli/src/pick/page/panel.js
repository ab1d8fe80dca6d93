// Renders the count, its messages, and the lists of classes, zones, spaces and lines.

import { MAX_CAPACITY, faultAt, zoneCounts } from "./count.js";
import { $, counted, sentence, showRows, showText } from "./dom.js";
import { showFrame } from "./frames.js";
import { MAX_CLASSES, areNumbersInOrder, cornersOf, isSpace, numberOf, remove, setKind, turn } from "./shapes.js";
import * as scene from "./state.js";
import { reveal } from "./view.js";

const { config, edit, edits, includes, itemAt, placesIn, select, start, state, update } = scene;

function bind(input, value, change) {
  if (input.value !== String(value)) input.value = value;
  input.oninput = () => edit(() => change(input.value), input);
  input.onchange = () => (edits.run = null);
}

// What all rows have. Working in one selects its shape, and so drops any other selection.
function showRow(row, place, isActive, activate) {
  const entry = itemAt(place);
  row.className = `row ${faultAt(place)} ${isActive ? "active" : ""}`;
  row.place = place;
  row.onpointerdown = activate;
  for (const input of row.querySelectorAll("input")) input.onfocus = activate;
  bind($(".name", row), entry.name, (name) => (entry.name = name));
  $(".remove", row).onclick = () => remove(place);
}

function showClass(row, place) {
  const [entry, { index }] = [itemAt(place), place];
  showRow(row, place, index === state.activeClass, () => update({ activeClass: index, selected: null }));
  bind($(".colour", row), scene.colourOf(index), (colour) => (entry.colour = colour));
  const threshold = scene.thresholdOf(entry);
  bind($(".threshold", row), threshold, (value) => (entry.threshold = Number(value)));
  $("output", row).value = Number(threshold.toFixed(2)) === threshold ? threshold.toFixed(2) : threshold;
  $(".count", row).textContent = state.report?.classes?.find(({ name }) => name === entry.name.trim())?.count ?? "–";
  const [examples, negatives] = scene.BOX_LISTS.map((list) => entry[list].length);
  const boxes = counted(examples, "example") + (negatives ? `, ${counted(negatives, "negative")}` : "");
  showRows($(".kinds", row), $("#kind-button"), [undefined, ...config.kinds], (button, kind) => {
    const ariaPressed = kind === scene.kindOf(entry);
    Object.assign(button, { textContent: kind ? sentence(kind) : examples || negatives ? boxes : "By examples", ariaPressed });
    button.title = kind ? "A built-in kind, which needs no box" : "Whatever you draw boxes around";
    button.onclick = () => setKind(entry, kind);
  });
  $(".remove", row).disabled = state.draft.class.length === 1;
}

function capacityOf(text) {
  if (!text.trim()) return undefined;
  return /^\s*\d+\s*$/.test(text) && Number(text) <= MAX_CAPACITY ? Number(text) : text;
}

const showShapeRow = (row, place) => showRow(row, place, includes(state.selected, place), () => select(place));

function showZones() {
  const countOf = zoneCounts();
  // A space has a row only while it is picked alone, or is being typed in.
  const focused = document.activeElement.closest("#zones .row")?.place;
  const isPicked = (place) => (includes(state.selected, place) && !(state.selected.length > 1)) || includes(focused, place);
  const places = placesIn("zone").filter((place) => !isSpace(itemAt(place)) || isPicked(place));
  showRows($("#zones"), $("#zone-row"), places, (row, place) => {
    const zone = itemAt(place);
    showShapeRow(row, place);
    bind($(".capacity", row), zone.capacity ?? "", (text) => (zone.capacity = capacityOf(text)));
    $(".count", row).textContent = countOf(zone).count ?? "–";
  });

  const drawn = placesIn("zone").filter((place) => isSpace(itemAt(place))).map((place) => ({ zone: itemAt(place), place }));
  const spaces = [...drawn, ...start.spaces.map((zone) => ({ zone }))];
  const tally = { free: 0, taken: 0, unknown: 0 };
  showRows($("#spaces"), $("#space-button"), spaces, (button, { zone, place }) => {
    const { occupancy } = countOf(zone);
    if (occupancy in tally) tally[occupancy]++;
    const title = `${zone.name}: ${occupancy === "plain" ? "not counted yet" : occupancy}${place ? "" : " (from parking-json)"}`;
    const className = `${occupancy} ${place ? faultAt(place) : ""} ${place && includes(state.selected, place) ? "active" : ""}`;
    if (button.title !== title) Object.assign(button, { title, ariaLabel: title, textContent: numberOf(zone) ?? zone.name });
    Object.assign(button, { className, onclick: () => (place ? showPlace(place) : reveal(zone.points)) });
  });
  $("#space-list").hidden = !spaces.length;
  for (const [occupancy, number] of Object.entries(tally)) showText($(`#legend .${occupancy}`), number ? `${number} ${occupancy}` : null);
  $("#renumber").hidden = areNumbersInOrder();
  const imported = start.spaces.length ? `${counted(start.spaces.length, "space")} from parking-json, which cannot be edited here.` : null;
  showText($("#zone-note"), spaces.length || places.length ? imported : "None, so the whole frame counts.");
}

function showLine(row, place) {
  showShapeRow(row, place);
  $(".reverse", row).onclick = () => turn(place);
}

function showPlace(place) {
  if (place.owner !== undefined && !scene.showsBoxes()) showFrame(state.draft.picture);
  const isShape = place.list !== "class";
  update({ selected: isShape ? place : null, activeClass: place.owner ?? (isShape ? state.activeClass : place.index), tool: "move", sketch: [] });
  if (isShape) reveal(cornersOf(place));
  [...document.querySelectorAll(".row")].find((row) => includes(row.place, place))?.scrollIntoView({ block: "nearest" });
}

function showMessage(element, { text, places }) {
  showText($("span", element), sentence(text));
  Object.assign($("button", element), { hidden: !places.length, onclick: () => showPlace(places[0]) });
}

function summary({ report, isCounting, draft }) {
  if (isCounting) return "counting…";
  if (!report) return "no count";
  if (report.unknown) return `unknown: ${report.reason}`;
  if (report.capacity !== undefined) return `${report.free} of ${report.capacity} free`;
  return draft.class.some(scene.isDefined) ? "in this frame" : "of the most numerous kind";
}

scene.onRender(() => {
  const { report, problem, warnings, draft } = state;
  document.body.classList.toggle("busy", state.isCounting);
  showText($("#total"), String(report?.count ?? "–"));
  showText($("#summary"), summary(state));
  $("#occupancy").hidden = $("#unit").hidden = !(report?.capacity > 0 && Number.isInteger(report.free));
  if (!$("#occupancy").hidden) $("#occupancy i").style.width = `${100 * (1 - report.free / report.capacity)}%`;
  showRows($("#problem"), $("#message"), problem ? [problem] : [], showMessage);
  showRows($("#warnings"), $("#message"), warnings, showMessage);
  $("#add-class").disabled = draft.class.length === MAX_CLASSES;
  showRows($("#classes"), $("#class-row"), placesIn("class"), showClass);
  showZones();
  showRows($("#lines"), $("#line-row"), placesIn("line"), showLine);
  $("#lines").parentElement.hidden = !draft.line.length;
});
