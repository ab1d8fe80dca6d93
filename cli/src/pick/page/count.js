// Counts the draft after each change, and finds the shapes that a message is about.

import { request } from "./request.js";
import { boxPlaces, includes, isDefined, itemAt, onEdit, placesIn, state, update } from "./state.js";

const COUNT_DELAY = 250;
export const MAX_CAPACITY = 1e6;
let latest = 0;

// Messages quote names, and give boxes as they are typed.
function placesNamedIn(text) {
  const named = ["zone", "line"].flatMap((list) => placesIn(list));
  // What follows these words is a suggestion.
  const numbers = text.split(/\b(?:using|use)\b/i)[0].match(/[\d.]+(,[\d.]+){3}/g) ?? [];
  return [
    ...named.filter((place) => text.includes(JSON.stringify(itemAt(place).name.trim()))),
    ...placesIn("ignore").filter(({ index }) => new RegExp(`ignored area ${index + 1}\\b`).test(text)),
    ...boxPlaces().filter((place) => numbers.includes(String(itemAt(place)))),
  ];
}

const message = (text) => ({ text, places: placesNamedIn(text) });

// A capacity that is no number stays as it was typed, so that no other is saved in its place.
export function capacityProblem() {
  const place = placesIn("zone").find((zone) => typeof itemAt(zone).capacity === "string");
  return place && { text: `the capacity of “${itemAt(place).name}” must be a whole number from 0 to ${MAX_CAPACITY}`, places: [place] };
}

// Classes that are not defined yet are skipped, so that the others are still counted.
function countedClasses() {
  const indices = placesIn("class").filter((place) => isDefined(itemAt(place))).map(({ index }) => index);
  return indices.length ? indices : [0];
}

// Cancels any other count.
export function count({ wholeFrame = false } = {}) {
  latest++;
  const draft = { ...state.draft, class: countedClasses().map((index) => state.draft.class[index]) };
  return request("count", { draft, frame: state.frame, wholeFrame }).catch((error) => ({ problem: error.message }));
}

function outcome({ report = null, problem, entry }) {
  if (report) return { report, problem: null, warnings: report.warnings.map(message) };
  const { places } = message(problem);
  const place = entry && { list: entry[0], index: entry[0] === "class" ? countedClasses()[entry[1]] : entry[1] };
  if (place && !places.some((other) => includes(other, place))) places.push(place);
  return { report, problem: { text: problem, places }, warnings: [] };
}

export function recount() {
  const serial = ++latest;
  state.isCounting = true;
  // An edit may have moved the shapes in their lists.
  for (const old of [state.problem, ...state.warnings]) old?.places.splice(0);
  setTimeout(async () => {
    if (serial !== latest) return;
    const problem = capacityProblem();
    if (problem) return update({ report: null, problem, warnings: [], isCounting: false });
    const answer = await count();
    if (serial + 1 === latest) update({ ...outcome(answer), isCounting: false });
  }, COUNT_DELAY);
}

onEdit(recount);

// The last report's points, in pixels of the scene's picture, each with its class's index as `owner`.
export function pointsOf(report = state.report) {
  const { size, class: classes } = state.draft;
  return (report?.points ?? []).map((point) => ({
    at: [(point.x * size[0]) / report.width, (point.y * size[1]) / report.height],
    score: point.score,
    owner: classes.findIndex((entry) => entry.name.trim() === point.class),
  }));
}

// Returns a function from a zone to its counts in the last report, and to its `occupancy`.
export function zoneCounts() {
  const counts = new Map(state.report?.zones?.map((zone) => [zone.name, zone]));
  return ({ name }) => {
    const zone = counts.get(name.trim());
    if (!zone) return { occupancy: "plain" };
    if (zone.count === null) return { ...zone, occupancy: "unknown" };
    return { ...zone, occupancy: zone.free === null ? "plain" : zone.free > 0 ? "free" : "taken" };
  };
}

// "error", "warning" or "".
export function faultAt(place) {
  const isAbout = (about) => about?.places.some((other) => includes(other, place));
  return isAbout(state.problem) ? "error" : state.warnings.some(isAbout) ? "warning" : "";
}
