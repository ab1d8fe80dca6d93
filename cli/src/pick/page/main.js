// Wires up the buttons and keys, and starts.

const timesOfFrames = new Map();

function showTime(seconds) {
  $("#time").value = seconds;
  $("#clock").value = `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(1).padStart(4, "0")}`;
}

function showFrame(id) {
  state.frame = id;
  state.report = null;
  showTime(timesOfFrames.get(id) ?? 0);
  recount();
  render();
}

let latestFrameRequest = 0;

async function takeFrame(seconds) {
  const serial = ++latestFrameRequest;
  $("#take").disabled = true;
  try {
    const id = await request("frames", seconds);
    timesOfFrames.set(id, seconds);
    if (serial === latestFrameRequest) showFrame(id);
  } catch (error) {
    notify(error.message, "bad");
  }
  $("#take").disabled = false;
}

function chooseTool(tool) {
  Object.assign(state, { tool, sketch: [] });
  render();
}

async function save() {
  if (state.sketch.length) return notify("Not saved: finish the outline that you have begun, or cancel it.", "bad");
  const { draft, frame } = state;
  const lacking = draft.class.length > 1 && draft.class.find((entry) => !entry.exemplars.length);
  if (lacking) return notify(`Not saved: draw an example of “${lacking.name}”, or remove that class.`, "bad");
  draft.picture ??= frame;
  const saved = JSON.stringify(draft);
  if ($("#save").disabled) return;
  $("#save").disabled = true;
  try {
    const image = await request("save", { draft, frame, revision: edits.revision });
    Object.assign(edits, { saved, run: null, revision: edits.revision + 1 });
    notify(`Saved ${config.file}, with ${image}.`);
  } catch (error) {
    notify(`Not saved: ${error.message}`, "bad");
  }
  $("#save").disabled = false;
  render();
}

function addClass() {
  Object.assign(state, { activeClass: state.draft.class.length, selected: null, tool: "exemplars", sketch: [] });
  edit((draft) => draft.class.push({ name: unusedName(draft.class, "class"), exemplars: [], "negative-exemplars": [] }));
}

function cancel() {
  state.sketch = [];
  select(null);
}

const ZOOM_STEP = 1.5;
const actions = {
  undo: () => stepHistory(edits.past, edits.future),
  redo: () => stepHistory(edits.future, edits.past),
  save,
  fit,
  cancel,
  finish: finishSketch,
  delete: removeSelected,
  "zoom-in": () => moveView(ZOOM_STEP),
  "zoom-out": () => moveView(1 / ZOOM_STEP),
  "go-back": () => showFrame(state.draft.picture),
  adopt: () => edit((draft) => (draft.picture = state.frame)),
  take: () => takeFrame(0),
  "add-class": addClass,
  copy: () => navigator.clipboard.writeText(config.command).then(() => notify("Copied."), (error) => notify(error.message, "bad")),
  notice: () => ($("#notice").hidden = true),
};
for (const [id, action] of Object.entries(actions)) $(`#${id}`).onclick = action;
for (const button of $("#tools").children) button.onclick = () => chooseTool(button.dataset.tool);

const SHORTCUTS = { s: "save", z: "undo", y: "redo" };
const KEYS = { enter: "finish", escape: "cancel", delete: "delete", backspace: "delete", "+": "zoom-in", "-": "zoom-out", 0: "fit" };

document.onkeydown = (event) => {
  const key = event.key.toLowerCase();
  if (pointers.size) return;
  if (event.ctrlKey || event.metaKey) {
    if (!SHORTCUTS[key]) return;
    event.preventDefault();
    actions[key === "z" && event.shiftKey ? "redo" : SHORTCUTS[key]]();
  } else if (!event.target.matches(".name, .capacity")) {
    actions[KEYS[key]]?.();
    [...$("#tools").children].find((button) => button.title.toLowerCase() === key)?.click();
  }
};

window.onbeforeunload = (event) => {
  if (state.sketch.length || (edits.past.length && !isSaved())) event.preventDefault();
};

$("#file").textContent = config.file;
$("#input").textContent = config.input;
$("#command").textContent = config.command;
$("#frame").setAttribute("width", config.size[0]);
$("#frame").setAttribute("height", config.size[1]);
$("#time").hidden = $("#clock").hidden = !config.duration;
$("#time").max = config.duration;
$("#time").oninput = (event) => showTime(event.target.valueAsNumber);
$("#time").onchange = (event) => takeFrame(event.target.valueAsNumber);
$("#take").hidden = Boolean(config.duration) || (config.isStill && state.frame !== 0);
if (config.isStill) $("#take").textContent = "Show this picture";
new ResizeObserver(() => view.isFitted && fit()).observe($("#view"));
showFrame(state.frame);
