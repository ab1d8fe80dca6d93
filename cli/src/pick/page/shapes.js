// Adds, names, copies, moves and removes shapes. A row is spaces in sequence that share their sides.

import { counted, notify } from "./dom.js";
import * as geometry from "./geometry.js";
import { DEFAULT_CLASS, edit, itemAt, listOf, newClass, start, state, withGivenThreshold } from "./state.js";

const MAX_BOXES = 16;
export const MAX_CLASSES = 16;
export const MAX_ROW_LENGTH = 200;
export const MIN_BOX_SIDE = 3;
// Of the picture's longer side.
const COPY_OFFSET = 0.02;

// What the next row gets: that of the last one.
let rowLength = 10;
// For a row that has shrunk and may grow again: the spaces that were cut off, and its offsets.
let cut = { selected: null };

export const isSpace = (zone) => zone.capacity === 1;
export const numberOf = ({ name }) => /^\s*space (\d{1,9})\s*$/i.exec(name)?.[1];

function unusedName(entries, word) {
  const names = new Set(entries.map((entry) => entry.name.trim().toLowerCase()));
  let number = 1;
  while (names.has(`${word} ${number}`)) number++;
  return `${word} ${number}`;
}

const nextNumber = (zones) => 1 + Math.max(0, ...[...start.spaces, ...zones].map((zone) => Number(numberOf(zone) ?? 0)));

function newSpaces(outlines, others = state.draft.zone) {
  const first = nextNumber(others);
  return outlines.map((points, index) => ({ name: `space ${first + index}`, capacity: 1, points }));
}

// Spaces that have been given a name keep it.
export const numberedSpaces = () => state.draft.zone.filter((zone) => isSpace(zone) && numberOf(zone));
const firstNumber = () => nextNumber(state.draft.zone.filter((zone) => !isSpace(zone)));

export function areNumbersInOrder() {
  const first = firstNumber();
  return numberedSpaces().every((space, index) => Number(numberOf(space)) === first + index);
}

export function renumber() {
  const first = firstNumber();
  edit(() => {
    for (const [index, space] of numberedSpaces().entries()) space.name = `space ${first + index}`;
  });
}

const isQuad = (zone) => zone !== undefined && isSpace(zone) && zone.points.length === 4;
const areJoined = (a, b) => isQuad(a) && isQuad(b) && String([a.points[1], a.points[2]]) === String([b.points[0], b.points[3]]);

// The row that `place` is in, or else `place`.
export function rowAt(place) {
  const { zone } = state.draft;
  if (place?.list !== "zone" || !isQuad(zone[place.index])) return place;
  let [first, last] = [place.index, place.index];
  while (areJoined(zone[first - 1], zone[first])) first--;
  while (areJoined(zone[last], zone[last + 1])) last++;
  return { list: "zone", index: first, length: last - first + 1 };
}

export const isRow = (place) => place?.length !== undefined && isQuad(itemAt(place));
const itemsAt = (place) => listOf(place).slice(place.index, place.index + (place.length ?? 1));

export function cornersOf(place) {
  if (place.owner !== undefined) return geometry.cornersOfBox(itemAt(place));
  if (!isRow(place)) return itemAt(place).points;
  const [first, last] = [0, -1].map((index) => itemsAt(place).at(index).points);
  return [first[0], last[1], last[2], first[3]];
}

// A row also has the ends of its middle divider.
export function handlesOf(place) {
  const middle = place.length > 1 ? geometry.middleDivider(itemsAt(place).map(({ points }) => points)) : [];
  return [...cornersOf(place), ...middle];
}

// How far a row's middle divider has been moved from where its corners put it.
function offsetsOf(place) {
  if (!(place.length > 1 && geometry.isConvex(cornersOf(place)))) return undefined;
  const even = geometry.middleDivider(geometry.split(cornersOf(place), place.length));
  return handlesOf(place).slice(4).map((end, index) => geometry.minus(end, even[index]));
}

function insert(list, items, { isSelected = false, length } = {}) {
  state.sketch = [];
  edit((draft) => {
    // A space is a part of a zone only if that comes earlier.
    const firstSpace = list === "zone" && !isSpace(items[0]) ? draft.zone.findIndex(isSpace) : -1;
    const index = firstSpace < 0 ? draft[list].length : firstSpace;
    draft[list].splice(index, 0, ...items);
    state.selected = isSelected ? { list, index, length } : null;
  });
}

const insertRow = (quad, length, offsets) => insert("zone", newSpaces(geometry.split(quad, length, offsets)), { isSelected: true, length });
const newZone = (points) => ({ name: unusedName(state.draft.zone, "zone"), points });
const newLine = (points) => ({ name: unusedName(state.draft.line, "line"), points });

// Makes what the tool draws from its corners.
export function addShape(points) {
  const { tool } = state;
  if (tool === "zone") return insert(tool, [newZone(points)]);
  if (tool === "ignore") return insert(tool, [{ points }]);
  if (tool === "line") return insert(tool, [newLine(points)], { isSelected: true });
  const quad = geometry.quadOf(points);
  if (!quad) return notify("One of those four corners is inside the others. Click the last one again.", "bad");
  // A row is divided along its length, and a space has its neighbours across its width.
  const oriented = geometry.isLongestFirst(quad) === (tool === "row") ? quad : geometry.transposed(quad);
  insertRow(oriented, tool === "row" ? rowLength : 1);
}

export function addBox(box, list = state.tool, owner = state.activeClass) {
  const entry = state.draft.class[owner];
  if (entry[list].length === MAX_BOXES) return notify(`A class takes ${MAX_BOXES} such boxes.`, "bad");
  const { kind } = entry;
  if (kind && list !== "exemplars") return notify("Draw an example first: a built-in kind takes no such boxes.", "bad");
  edit((draft) => {
    draft.picture = state.frame;
    entry[list].push(box);
    delete entry.kind;
  });
  if (kind) notify(`“${entry.name}” is now counted by your examples, and not as the built-in kind.`);
}

export function addClass() {
  Object.assign(state, { activeClass: state.draft.class.length, selected: null, tool: "exemplars", sketch: [] });
  edit((draft) => {
    draft.class.push(newClass(unusedName(draft.class, "class")));
    withGivenThreshold(draft);
  });
}

// A built-in kind takes the place of the class's boxes, and of a name that was not typed.
export function setKind(entry, kind) {
  Object.assign(state, { selected: null, sketch: [], tool: kind ? "move" : "exemplars" });
  edit((draft) => {
    const isNamed = ![DEFAULT_CLASS, entry.kind].includes(entry.name) && !/^class \d+$/.test(entry.name);
    const isTaken = draft.class.some((other) => other.name.trim().toLowerCase() === kind);
    if (kind) Object.assign(entry, newClass(isNamed || isTaken ? entry.name : kind));
    entry.kind = kind;
  });
}

// Lays the selected row out again. Its spaces keep their names.
function layOutRow(quad, length, offsets, run) {
  const { selected } = state;
  if (!geometry.isConvex(quad)) return;
  const outlines = geometry.split(quad, length, offsets);
  // The middle divider cannot pass its neighbours.
  if (offsets?.flat().some(Boolean) && length === selected.length && !outlines.every(geometry.isConvex)) return;
  edit((draft) => {
    const spaces = [...itemsAt(selected), ...(cut.selected === selected ? cut.spaces : [])];
    spaces.push(...newSpaces(outlines.slice(spaces.length), [...draft.zone, ...spaces]));
    cut = { selected, offsets, spaces: spaces.splice(length) };
    for (const [index, space] of spaces.entries()) space.points = outlines[index];
    draft.zone.splice(selected.index, selected.length, ...spaces);
    selected.length = length;
  }, run);
}

export function setRowLength(length, run) {
  if (!isRow(state.selected) || !(length >= 1 && length <= MAX_ROW_LENGTH)) return;
  if (length > 1) rowLength = length;
  const offsets = offsetsOf(state.selected) ?? (cut.selected === state.selected ? cut.offsets : undefined);
  layOutRow(cornersOf(state.selected), length, offsets, run);
}

// Swaps a line's in and out, or divides a row along its other side.
export function turn(place = state.selected) {
  if (place?.list === "line") edit(() => itemAt(place).points.reverse());
  else if (isRow(place)) layOutRow(geometry.transposed(cornersOf(place)), place.length);
}

// As much of `shift` as takes the points no further out of the picture than they are.
function limited(points, shift) {
  const box = geometry.boundingBox(points);
  return shift.map((value, axis) => {
    const room = state.draft.size[axis] - box[axis] - box[axis + 2];
    return Math.min(Math.max(value, Math.min(-box[axis], 0)), Math.max(room, 0));
  });
}

// Returns a function that shifts the selected shape, or one of its handles, from where it is now.
export function mover(corner, run) {
  const place = state.selected;
  const [corners, items, offsets] = structuredClone([handlesOf(place), itemsAt(place), offsetsOf(place)]);
  return (wanted) => {
    const shift = limited(corner === undefined ? corners : [corners[corner]], wanted);
    const moved = corners.map((point, index) => ((corner ?? index) === index ? geometry.plus(point, shift) : point));
    if (place.owner !== undefined) {
      const box = geometry.boundingBox([moved[corner ?? 0], moved[((corner ?? 0) + 2) % 4]]);
      if (Math.min(box[2], box[3]) >= MIN_BOX_SIDE) edit(() => (listOf(place)[place.index] = box), run);
    } else if (corner === undefined) {
      const shifted = items.map((item) => ({ ...item, points: item.points.map((point) => geometry.plus(point, shift)) }));
      edit(() => listOf(place).splice(place.index, items.length, ...shifted), run);
    } else if (place.length > 1) {
      const movedOffsets = offsets?.map((offset, index) => (corner === 4 + index ? geometry.plus(offset, shift) : offset));
      layOutRow(moved.slice(0, 4), place.length, movedOffsets, run);
    } else {
      edit(() => (itemAt(place).points = moved), run);
    }
  };
}

// Beside the quad on the ground, where that is in the picture and has no space yet.
function freeNeighbour(quad, length) {
  const steps = [...(length === 1 ? [[1, 0], [-1, 0]] : []), [0, 1], [0, -1]];
  const isInPicture = (point) => point.every((value, axis) => value >= 0 && value <= state.draft.size[axis]);
  const spaces = [...start.spaces, ...state.draft.zone.filter(isSpace)];
  const isFree = (other) => !spaces.some(({ points }) => geometry.contains(other, geometry.centre(points)));
  return steps.map((step) => geometry.neighbour(quad, step)).find((other) => other.every(isInPicture) && isFree(other));
}

export function duplicate() {
  const place = state.selected;
  if (!place) return;
  const [corners, item] = [cornersOf(place), itemAt(place)];
  const offset = Math.ceil(COPY_OFFSET * Math.max(...state.draft.size));
  const shifts = [offset, -offset].map((step) => limited(corners, [step, step]));
  const shift = [0, 1].map((axis) => shifts[0][axis] || shifts[1][axis]);
  const points = corners.map((point) => geometry.plus(point, shift));
  state.tool = "move";
  if (place.owner !== undefined) return addBox(geometry.boundingBox(points), place.list, place.owner);
  if (place.list === "zone" && isQuad(item) && geometry.isConvex(corners)) {
    return insertRow(freeNeighbour(corners, place.length ?? 1) ?? points, place.length ?? 1, offsetsOf(place));
  }
  const zone = () => (isSpace(item) ? newSpaces([points])[0] : { ...newZone(points), capacity: item.capacity });
  const copy = { zone, ignore: () => ({ points }), line: () => newLine(points) }[place.list]();
  insert(place.list, [copy], { isSelected: true });
}

export function remove(place = state.selected) {
  if (!place) return;
  const what = place.length > 1 ? counted(place.length, "space") : itemAt(place).name && `“${itemAt(place).name}”`;
  state.selected = null;
  if (place.list === "class") state.activeClass = 0;
  edit(() => listOf(place).splice(place.index, place.length ?? 1));
  if (what) notify(`Deleted ${what}. Undo brings ${place.length > 1 ? "them" : "it"} back.`);
}
