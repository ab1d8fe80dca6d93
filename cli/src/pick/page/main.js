// Wires up the buttons and keys, and starts.

import "./panel.js";
import "./toolbar.js";
import { $, hideNotice, notify } from "./dom.js";
import { adopt, checkAndAdopt, showFrame, takeFrame } from "./frames.js";
import { finishSketch, isGesturing } from "./gestures.js";
import { discardRestored, reload, save } from "./saving.js";
import { addClass, duplicate, mover, remove, renumber, setRowLength, turn } from "./shapes.js";
import { config, redo, state, undo, update } from "./state.js";
import { fit, moveView } from "./view.js";

const ZOOM_STEP = 1.5;
const cancel = () => update({ sketch: [], selected: null, adoption: null });
const [zoomIn, zoomOut] = [ZOOM_STEP, 1 / ZOOM_STEP].map((factor) => () => moveView(factor));
const nudge = (shift) => () => state.selected && mover(undefined, state.selected)(shift);

const BUTTONS = {
  undo,
  redo,
  save,
  fit,
  cancel,
  duplicate,
  renumber,
  reload,
  finish: finishSketch,
  delete: remove,
  transpose: turn,
  reverse: turn,
  discard: discardRestored,
  "fewer-spaces": () => setRowLength(state.selected.length - 1),
  "more-spaces": () => setRowLength(state.selected.length + 1),
  "zoom-in": zoomIn,
  "zoom-out": zoomOut,
  "go-back": () => showFrame(state.draft.picture),
  adopt: checkAndAdopt,
  "adopt-fitting": () => adopt(state.adoption.doubtful),
  "adopt-all": adopt,
  take: () => takeFrame(0),
  "add-class": addClass,
  copy: () => navigator.clipboard.writeText(state.command).then(() => notify("Copied."), (error) => notify(error.message, "bad")),
  notice: hideNotice,
};
for (const [id, action] of Object.entries(BUTTONS)) $(`#${id}`).onclick = () => action();

const WITH_CONTROL = { s: save, z: undo, y: redo, d: duplicate };
const KEYS = { escape: cancel, "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: fit, d: duplicate, t: turn };
const removeLast = () => (state.sketch.length ? undo() : remove());
// Fields and sliders use these keys themselves.
const SHAPE_KEYS = {
  delete: removeLast,
  backspace: removeLast,
  arrowleft: nudge([-1, 0]),
  arrowright: nudge([1, 0]),
  arrowup: nudge([0, -1]),
  arrowdown: nudge([0, 1]),
};

function actionFor({ target, key, ctrlKey, metaKey, shiftKey, altKey }) {
  const name = key.toLowerCase();
  if (altKey) return undefined;
  if (ctrlKey || metaKey) return name === "z" && shiftKey ? redo : WITH_CONTROL[name];
  if (target.matches("input:not([type])")) return ["enter", "escape"].includes(name) ? () => target.blur() : undefined;
  if (name === "enter") return target.matches("button, input") ? undefined : finishSketch;
  if (name in SHAPE_KEYS) return target.matches("input") || !(state.selected || state.sketch.length) ? undefined : SHAPE_KEYS[name];
  const tool = [...$("#tools").children].find((button) => button.ariaKeyShortcuts.toLowerCase() === name);
  return KEYS[name] ?? (tool && (() => tool.click()));
}

document.onkeydown = (event) => {
  const action = !isGesturing() && !$("#offline").open && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
};

for (const button of $("#tools").children) button.title = `${button.textContent} (${button.ariaKeyShortcuts})`;
$("#file").textContent = $("#file").title = config.file;
document.title = `${config.file} – codi pick`;
showFrame(state.frame);
