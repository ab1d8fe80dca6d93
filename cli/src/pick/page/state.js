// The scene under edit, and its history.

import { hideNotice } from "./dom.js";
import { request } from "./request.js";

export const start = await request("start");
export const { config } = start;
export const BOX_LISTS = ["exemplars", "negative-exemplars"];
export const DEFAULT_CLASS = "object";

export const newClass = (name) => ({ name, exemplars: [], "negative-exemplars": [] });

// A copy with the lists and the class that a file may lack.
export function completed(draft) {
  const copy = structuredClone(draft);
  copy.class = (copy.class.length ? copy.class : [{}]).map((entry) => ({ ...newClass(DEFAULT_CLASS), ...entry }));
  return copy;
}

// A threshold from the command line is shown, so it must be saved too.
export function withGivenThreshold(draft) {
  for (const entry of draft.class) entry.threshold ??= config.givenThreshold ?? undefined;
  return draft;
}

export const isDefined = (entry) => Boolean(entry.kind) || entry.exemplars.length > 0;
const draft = withGivenThreshold(completed(start.restored ?? start.saved));

// A place is {list, index}. A box also has `owner`, its class's index, and a row has `length`.
export const state = {
  draft,
  frame: draft.picture ?? start.frame,
  tool: draft.class.some(isDefined) ? "move" : "exemplars",
  activeClass: 0,
  // A place.
  selected: null,
  // The corners of a shape that is not finished.
  sketch: [],
  command: start.command,
  report: null,
  // The problem or the warnings of the last count, each {text, places}.
  problem: null,
  warnings: [],
  isCounting: false,
  // While boxes are about to move to this frame: {doubtful}, the places of those that do not fit it.
  adoption: null,
};

const listeners = { render: [], edit: [] };
export const onRender = (listener) => listeners.render.push(listener);
export const onEdit = (listener) => listeners.edit.push(listener);

export function render() {
  if (!showsBoxes() && state.selected?.owner !== undefined) state.selected = null;
  for (const listener of listeners.render) listener();
}

export function update(changes) {
  Object.assign(state, changes);
  render();
}

export const select = (place) => update({ selected: place ?? null, activeClass: place?.owner ?? state.activeClass });
export const chooseTool = (tool) => update({ tool, sketch: [], selected: tool === "move" ? state.selected : null });

export const listOf = ({ list, owner }) => (owner === undefined ? state.draft[list] : state.draft.class[owner][list]);
export const itemAt = (place) => listOf(place)[place.index];
export const placesIn = (list, owner) => listOf({ list, owner }).map((_, index) => ({ list, owner, index }));
export const boxPlaces = () => state.draft.class.flatMap((_, owner) => BOX_LISTS.flatMap((list) => placesIn(list, owner)));

// Whether `outer` is `place`, or is a row that has it.
export function includes(outer, { list, owner, index }) {
  return outer?.list === list && outer.owner === owner && index >= outer.index && index < outer.index + (outer.length ?? 1);
}

export const hasBoxes = () => boxPlaces().length > 0;
export const isOnPicture = () => (state.draft.picture ?? state.frame) === state.frame;
// Boxes belong to the frame that they were drawn on.
export const showsBoxes = () => isOnPicture() || !hasBoxes();
export const kindOf = (entry) => entry.kind?.trim().toLowerCase() || undefined;
const defaultThreshold = (entry) => config.kindThresholds[config.kinds.indexOf(kindOf(entry))] ?? config.modelThreshold;
export const thresholdOf = (entry) => entry.threshold ?? config.givenThreshold ?? defaultThreshold(entry);

export function colourOf(index) {
  const { colour } = state.draft.class[index];
  return colour ? `#${colour.trim().replace(/^#+/, "")}` : config.classColours[index % config.classColours.length];
}

export const edits = { past: [], future: [], run: null };

function announceEdit() {
  state.adoption = null;
  hideNotice();
  for (const listener of listeners.edit) listener();
}

// Edits in a row with the same `run`, such as the moves of one drag, are undone as one.
export function edit(change, run = null) {
  const before = JSON.stringify(state.draft);
  change(state.draft);
  if (JSON.stringify(state.draft) !== before) {
    if (!run || run !== edits.run) edits.past.push(before);
    Object.assign(edits, { future: [], run });
    announceEdit();
  }
  render();
}

function step(from, to) {
  if (!from.length) return;
  to.push(JSON.stringify(state.draft));
  state.draft = JSON.parse(from.pop());
  edits.run = null;
  announceEdit();
  update({ selected: null, activeClass: Math.min(state.activeClass, state.draft.class.length - 1) });
}

export const undo = () => (state.sketch.length ? update({ sketch: state.sketch.slice(0, -1) }) : step(edits.past, edits.future));
export const redo = () => step(edits.future, edits.past);
