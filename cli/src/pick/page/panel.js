// Renders the controls around the stage.

const HINTS = {
  exemplars: "Drag a tight box around two or three typical objects.",
  "negative-exemplars": "Drag a box around something that is wrongly counted.",
  zone: "Drag a rectangle, or click each corner. Only what is in a zone counts.",
  ignore: "Drag a rectangle, or click each corner, around an area to leave out.",
  move: "Pick a shape to move, reshape or delete it. Drag elsewhere to pan.",
};
const MAX_CAPACITY = 1e6;
const NOTICE_TIME = 8000;
let noticeTimer;

const counted = (count, word) => `${count} ${word}${count === 1 ? "" : "s"}`;
const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function notify(text, kind = "") {
  Object.assign($("#notice"), { textContent: sentence(text), className: `floating ${kind}`, hidden: false });
  clearTimeout(noticeTimer);
  if (!kind) noticeTimer = setTimeout(() => ($("#notice").hidden = true), NOTICE_TIME);
}

// Rows are reused, so that a field keeps its focus while the user types.
function showRows(parent, template, entries, show) {
  while (parent.children.length > entries.length) parent.lastChild.remove();
  while (parent.children.length < entries.length) parent.append(template.content.firstElementChild.cloneNode(true));
  entries.forEach((entry, index) => show(parent.children[index], entry, index));
}

function bind(input, value, change) {
  if (input.value !== String(value)) input.value = value;
  input.oninput = () => edit(() => change(input.value), input);
  input.onchange = () => (edits.run = null);
}

const countIn = (parts, { name }) => parts?.find((part) => part.name === name.trim())?.count ?? "–";

function showClass(row, entry, index) {
  row.classList.toggle("active", index === state.activeClass);
  row.onpointerdown = $(".name", row).onfocus = () => {
    state.activeClass = index;
    render();
  };
  bind($(".name", row), entry.name, (name) => (entry.name = name));
  bind($(".colour", row), colourOf(index), (colour) => (entry.colour = colour));
  bind($(".threshold", row), thresholdOf(entry).toFixed(2), (value) => (entry.threshold = Number(value)));
  $("output", row).value = thresholdOf(entry).toFixed(2);
  $(".count", row).textContent = countIn(state.report?.classes, entry);
  const [examples, negatives] = BOX_LISTS.map((list) => entry[list].length);
  $(".boxes", row).textContent = counted(examples, "example") + (negatives ? `, ${counted(negatives, "negative")}` : "");
  $(".remove", row).disabled = state.draft.class.length === 1;
  $(".remove", row).onclick = () => {
    Object.assign(state, { selected: null, activeClass: 0 });
    edit((draft) => draft.class.splice(index, 1));
  };
}

function showZone(row, entry, index) {
  row.classList.toggle("active", state.selected?.list === "zone" && state.selected.index === index);
  row.onpointerdown = () => select({ list: "zone", index });
  bind($(".name", row), entry.name, (name) => (entry.name = name));
  bind($(".capacity", row), entry.capacity ?? "", (text) => (entry.capacity = text ? Math.min(Math.abs(Math.trunc(text)), MAX_CAPACITY) : undefined));
  $(".count", row).textContent = countIn(state.report?.zones, entry);
  $(".remove", row).onclick = () => {
    state.selected = { list: "zone", index };
    removeSelected();
  };
}

function summary({ report, isCounting }) {
  if (isCounting) return "counting…";
  if (!report) return "";
  if (report.unknown) return `unknown: ${report.reason}`;
  if (report.capacity !== undefined) return `${report.free} of ${report.capacity} free`;
  return hasBoxes() ? "in this frame" : "of the most numerous kind";
}

function render() {
  const { draft, sketch, tool } = state;
  if (!showsBoxes() && state.selected?.owner !== undefined) state.selected = null;
  document.body.classList.toggle("busy", state.isCounting);
  stage.dataset.tool = tool;
  if ($("#frame").href.baseVal !== `frames/${state.frame}`) $("#frame").href.baseVal = `frames/${state.frame}`;
  for (const button of $("#tools").children) button.ariaPressed = button.dataset.tool === tool;
  $("#hint").textContent = showsBoxes() || !BOX_LISTS.includes(tool) ? HINTS[tool] : "The examples are on another frame.";
  $("#undo").disabled = !edits.past.length && !sketch.length;
  $("#redo").disabled = !edits.future.length;
  $("#save").textContent = isSaved() ? "Saved" : "Save";
  $("#save").classList.toggle("primary", !isSaved());
  $("#finish").hidden = sketch.length < 3;
  $("#cancel").hidden = !sketch.length;
  $("#delete").hidden = !state.selected;
  $("#go-back").hidden = $("#adopt").hidden = showsBoxes() || sketch.length > 0;

  $("#total").textContent = state.report?.count ?? "–";
  $("#summary").textContent = summary(state);
  Object.assign($("#problem"), { textContent: sentence(state.problem ?? ""), hidden: !state.problem });
  const warnings = state.report?.warnings ?? [];
  Object.assign($("#warnings"), { textContent: warnings.map(sentence).join("\n"), hidden: !warnings.length });
  $("#add-class").disabled = draft.class.length === MAX_CLASSES;
  showRows($("#classes"), $("#class-row"), draft.class, showClass);
  showRows($("#zones"), $("#zone-row"), draft.zone, showZone);
  $("#zone-note").textContent = config.spaces.length
    ? `${counted(config.spaces.length, "space")} from parking-json`
    : draft.zone.length ? "" : "None, so the whole frame counts.";
  $("#command-note").textContent = [
    isSaved() ? "" : "Save first.",
    config.command.includes("$CAMERA_URI") ? "Set CAMERA_URI to the camera's whole URI." : "",
  ].join(" ");
  drawStage();
}
