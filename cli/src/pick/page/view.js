// Which part of the picture is on the stage.

import { $ } from "./dom.js";
import { boundingBox, centre, cornersOfBox, minus, plus, times } from "./geometry.js";
import { state } from "./state.js";

const MAX_ZOOM = 24;
// In pixels of the stage, as are all lengths here.
const PADDING = 14;
const MIN_VISIBLE = 60;
const MIN_REVEALED_SIDE = 40;

export const stage = $("#stage");
export const view = { origin: [0, 0], scale: 1, isFitted: true };
export const stageSize = () => [stage.clientWidth, stage.clientHeight];
export const toStage = (at) => plus(view.origin, times(at, view.scale));
export const toPicture = (at) => times(minus(at, view.origin), 1 / view.scale);

const fittingScale = () => Math.min(...stageSize().map((side, axis) => Math.max(side - 2 * PADDING, 1) / state.draft.size[axis]));

function place(changes) {
  Object.assign(view, changes);
  $("#world").setAttribute("transform", `translate(${view.origin}) scale(${view.scale})`);
  stage.dispatchEvent(new Event("viewchange"));
}

export function fit() {
  const scale = fittingScale();
  place({ origin: times(minus(stageSize(), times(state.draft.size, scale)), 0.5), scale, isFitted: true });
}

// Zooms by `factor`, and brings what was at `from` on the stage to `to`. The picture stays in sight.
export function moveView(factor, from = times(stageSize(), 0.5), to = from) {
  const scale = Math.min(Math.max(view.scale * factor, fittingScale() / 2), Math.max(MAX_ZOOM, fittingScale()));
  const inSight = (value, axis) => Math.min(Math.max(value, MIN_VISIBLE - scale * state.draft.size[axis]), stageSize()[axis] - MIN_VISIBLE);
  place({ origin: minus(to, times(toPicture(from), scale)).map(inSight), scale, isFitted: false });
}

// Moves the view only if the shape is out of sight, or too small to make out.
export function reveal(corners) {
  const box = boundingBox(corners.map(toStage));
  const isInSight = cornersOfBox(box).every((at) => at.every((value, axis) => value >= 0 && value <= stageSize()[axis]));
  const factor = Math.max(MIN_REVEALED_SIDE / Math.max(box[2], box[3], 1), 1);
  if (!isInSight || factor > 2) moveView(factor, centre(cornersOfBox(box)), times(stageSize(), 0.5));
}

new ResizeObserver(() => (view.isFitted ? fit() : place({}))).observe(stage.parentElement);
