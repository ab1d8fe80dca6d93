// Turns the mouse, a pen and fingers into edits.

import { $ } from "./dom.js";
import { boundingBox, centre, cornersOfBox, distance, minus, sides } from "./geometry.js";
import { MIN_BOX_SIDE, addBox, addShape, isRow, mover, rowAt } from "./shapes.js";
import { handles, showBoxPreview, showPreview } from "./stage.js";
import { BOX_LISTS, includes, select, showsBoxes, state, update } from "./state.js";
import { moveView, stage, toPicture, toStage, view } from "./view.js";

// In pixels of the stage: how far a tap may move, how far from a corner it may be, and how far
// outside the picture a shape may begin.
const MOUSE = { tap: 4, reach: 10, margin: 12 };
const FINGER = { tap: 8, reach: 22, margin: 0 };
// Of a shape's shortest side. A tap that is farther from its ends is a new corner.
const MAX_CLOSING_SHARE = 1 / 3;

const pointers = new Map();
let gesture = null;
export const isGesturing = () => pointers.size > 0;

function onStage(event) {
  const { left, top } = stage.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

const nearestInPicture = (at) => toPicture(at).map((value, axis) => Math.min(Math.max(value, 0), state.draft.size[axis]));
const pixelAt = (at) => nearestInPicture(at).map(Math.round);
const hasFourCorners = () => ["row", "space"].includes(state.tool);
export const canFinish = () => !hasFourCorners() && state.sketch.length >= (state.tool === "line" ? 2 : 3);

export function finishSketch() {
  if (canFinish()) addShape(state.sketch);
}

function complete(points, pointer) {
  addShape(points);
  // On a phone, the keyboard would cover the row.
  if (state.tool === "row" && isRow(state.selected) && pointer === MOUSE) $("#row-length").select();
}

// A tap on the first corner or the last ends a shape.
function addCorner(at, pointer) {
  const { sketch } = state;
  const shortestSide = Math.min(...sides(sketch).slice(0, -1).map((side) => distance(...side)));
  const reach = Math.min(pointer.reach, MAX_CLOSING_SHARE * shortestSide * view.scale);
  const ends = state.tool === "line" ? [sketch.at(-1)] : [sketch[0], sketch.at(-1)];
  if (canFinish() && ends.some((corner) => distance(toStage(corner), at) <= reach)) return finishSketch();
  if (sketch.some((corner) => distance(corner, pixelAt(at)) === 0)) return finishSketch();
  const points = [...sketch, pixelAt(at)];
  if (hasFourCorners() && points.length === 4) complete(points, pointer);
  else update({ sketch: points, selected: null });
}

// Each gesture may have `drag(at, before)`, `drop(at)` and `tap(at)`, in pixels of the stage.
const panning = { drag: (at, before) => moveView(1, before, at) };

function drawingBox(origin, pointer, finish) {
  const box = (at) => boundingBox([pixelAt(origin), pixelAt(at)]);
  // A swipe is nearly straight.
  const isLargeEnough = ([, , ...size]) => Math.min(...size) >= Math.max(MIN_BOX_SIDE, pointer.tap / view.scale);
  return { drag: (at) => showBoxPreview(box(at)), drop: (at) => isLargeEnough(box(at)) && finish(box(at)) };
}

function drawingLine(origin) {
  const ends = (at) => [pixelAt(origin), pixelAt(at)];
  return { drag: (at) => showPreview(ends(at)), drop: (at) => distance(...ends(at)) >= MIN_BOX_SIDE && addShape(ends(at)) };
}

function moving(origin, corner) {
  const move = mover(corner, Symbol("drag"));
  return { drag: (at) => move(minus(toPicture(at), toPicture(origin)).map(Math.round)) };
}

// The index of the nearest handle in reach. The middle of a small shape moves it whole.
function handleAt(at, pointer) {
  const corners = handles().map(toStage);
  if (!corners.length) return undefined;
  const distances = corners.map((corner) => distance(corner, at));
  const nearest = Math.min(...distances);
  return nearest <= Math.min(pointer.reach, distance(centre(corners), at)) ? distances.indexOf(nearest) : undefined;
}

function pickingAt(origin, place, corner) {
  if (corner !== undefined) return moving(origin, corner);
  const wasSelected = Boolean(place) && includes(state.selected, place);
  // The first tap picks a row, and the next one of its spaces.
  const tap = () => select(wasSelected && state.selected.length > 1 ? place : rowAt(place));
  // An area may fill the view, so it moves only once it is selected.
  const isHeld = wasSelected || place?.owner !== undefined || place?.list === "line";
  if (isHeld && !wasSelected) select(place);
  return { ...(isHeld ? moving(origin) : panning), tap };
}

function gestureAt(origin, place, pointer) {
  const { tool, sketch } = state;
  const corner = handleAt(origin, pointer);
  if (tool === "move") return pickingAt(origin, place, corner);
  const isInMargin = distance(toStage(nearestInPicture(origin)), origin) > pointer.margin + 0.5;
  if (BOX_LISTS.includes(tool)) {
    return { ...(showsBoxes() && !isInMargin ? drawingBox(origin, pointer, addBox) : panning), tap: () => select(rowAt(place)) };
  }
  const tap = (at) => (isInMargin && !sketch.length ? select(null) : addCorner(at, pointer));
  if (corner !== undefined) return { ...moving(origin, corner), tap };
  if (sketch.length || isInMargin) return { ...panning, tap };
  return { ...(tool === "line" ? drawingLine(origin) : drawingBox(origin, pointer, (box) => complete(cornersOfBox(box), pointer))), tap };
}

stage.onpointerdown = (event) => {
  const [origin, pointer, { place }] = [onStage(event), event.pointerType === "touch" ? FINGER : MOUSE, event.target];
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, origin);
  document.activeElement?.blur();
  // A second finger turns whatever the first began into a pinch.
  const handlers = pointers.size > 1 || event.button > 0 ? panning : gestureAt(origin, place, pointer);
  gesture = { ...handlers, origin, pointer, hasMoved: pointers.size > 1 };
};

stage.onpointermove = (event) => {
  const [before, at] = [pointers.get(event.pointerId), onStage(event)];
  if (!before) return showPreview(state.sketch.length ? [state.sketch.at(-1), pixelAt(at)] : []);
  pointers.set(event.pointerId, at);
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  if (other) return moveView(distance(at, other) / distance(before, other) || 1, centre([before, other]), centre([at, other]));
  gesture.hasMoved ||= distance(at, gesture.origin) > gesture.pointer.tap;
  if (gesture.hasMoved) gesture.drag(at, before);
};

stage.onpointerup = stage.onpointercancel = (event) => {
  if (pointers.delete(event.pointerId) && event.type === "pointerup") {
    gesture[gesture.hasMoved ? "drop" : "tap"]?.(onStage(event));
  }
  showPreview();
};

// Otherwise the browser treats a quick drag as a fling, and swallows the next tap.
stage.addEventListener("touchstart", (event) => event.preventDefault(), { passive: false });
stage.oncontextmenu = (event) => event.preventDefault();
stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  moveView(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), onStage(event));
}, { passive: false });
