// Renders the tools, and the hint and the actions for what is being done.

import { $, counted, sentence } from "./dom.js";
import { canFinish } from "./gestures.js";
import { MAX_ROW_LENGTH, isRow, setRowLength } from "./shapes.js";
import { BOX_LISTS, boxPlaces, chooseTool, config, edits, hasBoxes, isOnPicture, onRender, render, showsBoxes, state } from "./state.js";

const HINTS = {
  move: "Pick a shape to move, reshape or duplicate it. Drag elsewhere to pan.",
  exemplars: `Drag a tight box around two or three typical objects${config.kinds.length ? ", or choose a built-in kind under Classes" : ""}.`,
  "negative-exemplars": "Drag a box around something that is wrongly counted.",
  row: "Click the four corners of a row of spaces, starting at its first space.",
  space: "Click the four corners of one space.",
  zone: "Drag a rectangle, or click each corner. Only what is in a zone counts.",
  line: "Drag a line across the way that objects take, or click each of its points.",
  ignore: "Drag a rectangle, or click each corner, around an area to leave out.",
};

function adoptionHint({ doubtful, isKnown }) {
  if (!doubtful) return "Checking the boxes on this frame…";
  if (!isKnown) return "This frame cannot be counted, so the boxes may be on nothing.";
  const examples = doubtful.filter(({ list }) => list === "exemplars").length;
  const all = boxPlaces().filter(({ list }) => list === "exemplars").length;
  return [
    examples ? `${examples} of ${counted(all, "example")} would be on no object here.` : "",
    examples < doubtful.length ? "A “Not this” box would be on an object." : "",
  ].join(" ");
}

function hint() {
  const { adoption, sketch, selected, tool } = state;
  if (adoption) return adoptionHint(adoption);
  if (sketch.length && ["row", "space"].includes(tool)) return `${counted(4 - sketch.length, "more corner")}.`;
  if (canFinish()) return `Go on, or click the ${tool === "line" ? "last point" : "first corner"} again to finish.`;
  // The panel's own message may be scrolled out of sight.
  if (state.problem) return sentence(state.problem.text);
  if (selected?.length > 1) return tool === "row" ? "Give the number of spaces. The middle handles put them on their lines." : "Drag the handles, or click a space to pick it alone.";
  if (selected?.list === "line") return "The arrow points the way that counts as in.";
  return showsBoxes() || !BOX_LISTS.includes(tool) ? HINTS[tool] : "The examples are on another frame.";
}

onRender(() => {
  const { adoption, sketch, selected, tool } = state;
  const isElsewhere = !isOnPicture() && !adoption && !sketch.length && !selected;
  for (const button of $("#tools").children) button.ariaPressed = button.dataset.tool === tool;
  Object.assign($("#hint"), { textContent: hint(), className: adoption?.doubtful || (state.problem && !sketch.length) ? "warning" : "faint" });
  $("#undo").disabled = !edits.past.length && !sketch.length;
  $("#redo").disabled = !edits.future.length;
  $("#adopt").textContent = hasBoxes() ? "Move them to this one" : "Use this frame";
  $("#go-back").textContent = hasBoxes() ? "Show the examples' frame" : "Show the scene's picture";
  const shown = {
    finish: canFinish(),
    cancel: sketch.length || adoption,
    "row-controls": isRow(selected),
    transpose: isRow(selected) && selected.length > 1,
    reverse: selected?.list === "line",
    duplicate: selected,
    delete: selected,
    "go-back": isElsewhere,
    adopt: isElsewhere,
    "adopt-fitting": adoption?.doubtful,
    "adopt-all": adoption?.doubtful,
  };
  for (const [id, isShown] of Object.entries(shown)) $(`#${id}`).hidden = !isShown;
  if (isRow(selected) && document.activeElement !== $("#row-length")) $("#row-length").value = selected.length;
});

for (const button of $("#tools").children) button.onclick = () => chooseTool(button.dataset.tool);

const length = $("#row-length");
length.oninput = () => {
  const number = /^\s*\d+\s*$/.test(length.value) ? Number(length.value) : NaN;
  length.ariaInvalid = !(number >= 1 && number <= MAX_ROW_LENGTH);
  setRowLength(number, length);
};
length.onfocus = length.onclick = () => length.select();
length.onblur = () => {
  length.ariaInvalid = false;
  edits.run = null;
  // Not at once, since hiding the field in a render blurs it.
  queueMicrotask(render);
};
length.title = `From 1 to ${MAX_ROW_LENGTH}`;
