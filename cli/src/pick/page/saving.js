// Saves the scene, has the command keep the draft meanwhile, and watches the file.

import { capacityProblem, recount } from "./count.js";
import { $, notify, sentence, showText } from "./dom.js";
import { showFrame } from "./frames.js";
import { NoAnswer, request } from "./request.js";
import { completed, config, edit, edits, isDefined, onEdit, onRender, render, start, state, update, withGivenThreshold } from "./state.js";

// In milliseconds.
const STATUS_PERIOD = 1500;
const TIMEOUT = 30000;

const client = { tab: crypto.randomUUID(), revision: start.revision };
const file = {
  // As JSON, like `untouched` and `kept`. Null if there is none, or it is not known.
  saved: start.exists ? JSON.stringify(completed(start.saved)) : null,
  // What the page shows before any work is done.
  untouched: JSON.stringify(withGivenThreshold(completed(start.saved))),
  // The draft that the command keeps for this tab. Undefined if that is not known.
  kept: null,
  keepFailure: null,
  // Whether the command keeps another tab's draft in its place.
  isReplaced: false,
  isRestored: Boolean(start.restored),
  refusal: start.refusal,
  conflict: null,
  missing: null,
};

// The draft as JSON, if closing the page could lose any of it.
function unsavedWork() {
  const draft = JSON.stringify(state.draft);
  return draft === file.saved || draft === file.untouched ? null : draft;
}

// One at a time, so that an older draft never replaces a newer one.
let queue = Promise.resolve();
const inTurn = (task) => (queue = queue.then(task));
// A restored draft is an earlier tab's, until this one has sent it.
let inherited = start.restored && JSON.stringify(state.draft);

async function sendDraft() {
  const work = inherited ?? unsavedWork();
  if (work === file.kept) return;
  try {
    await (work ? request("keep", { ...client, draft: JSON.parse(work), frame: state.frame }, TIMEOUT) : request("discard", client, TIMEOUT));
    Object.assign(file, { kept: work, keepFailure: null, isReplaced: false });
    inherited = null;
  } catch (error) {
    // It may have arrived all the same.
    Object.assign(file, { kept: undefined, keepFailure: error.message });
  }
  showSaving();
}

const keepDraft = () => inTurn(sendDraft);

async function checkStatus() {
  const status = await request("status", client, TIMEOUT).catch(() => null);
  if (!status) {
    const isKept = [null, file.kept].includes(unsavedWork());
    $("#offline-draft").textContent = isKept ? "Nothing is lost." : "Your last changes have not reached it, and are only on this page.";
    if (!$("#offline").open) $("#offline").showModal();
    return;
  }
  if ($("#offline").open) {
    $("#offline").close();
    recount();
  }
  Object.assign(file, { conflict: status.conflict, missing: status.missing, isReplaced: !status.holdsDraft });
  await sendDraft();
  showSaving();
}

function obstacle() {
  const { class: classes } = state.draft;
  const lacking = classes.length > 1 && classes.find((entry) => !isDefined(entry));
  if (state.sketch.length) return "finish the shape that you have begun, or cancel it";
  return lacking ? `draw an example of “${lacking.name}”, or remove that class` : capacityProblem()?.text;
}

let latestSave = 0;

export async function save() {
  if (obstacle()) return notify(`Not saved: ${obstacle()}.`, "bad");
  const { draft, frame } = state;
  draft.picture ??= frame;
  const [saved, serial] = [JSON.stringify(draft), ++latestSave];
  const answer = await request("save", { ...client, draft, frame }, TIMEOUT).catch((error) => ({ error }));
  if (serial !== latestSave) return;
  if (answer.error instanceof NoAnswer) {
    file.saved = file.untouched = null;
    notify("The save got no answer, and may not have been made. Save again.", "bad");
  } else if (answer.error) {
    notify(`Not saved: ${answer.error.message}`, "bad");
  } else {
    client.revision = answer.revision;
    Object.assign(file, { saved, untouched: null, kept: undefined, isRestored: false, refusal: null, conflict: null, missing: null });
    notify(`Saved ${config.file}, with ${answer.image}.`);
  }
  inTurn(checkStatus);
  // The next change is undone on its own.
  edits.run = null;
  render();
}

// The command applies the kept draft to the file as it is now.
export async function reload() {
  file.kept = undefined;
  await keepDraft();
  if (!file.keepFailure) location.reload();
}

export function discardRestored() {
  update({ selected: null, activeClass: 0, sketch: [] });
  edit((draft) => Object.assign(draft, withGivenThreshold(completed(start.saved))));
  showFrame(state.draft.picture ?? state.frame);
  notify("Discarded the draft. Undo brings it back.");
}

function showSaving() {
  const isSaved = file.saved === JSON.stringify(state.draft) && !file.missing && !file.conflict;
  const work = unsavedWork();
  $("#save").textContent = isSaved ? "Saved" : "Save";
  $("#save").classList.toggle("primary", !isSaved);
  showText($("#unsaved"), work && "Unsaved changes");
  $("#unsaved").classList.toggle("kept", Boolean(work) && work === file.kept);
  const alert = (id, text) => {
    showText($(`${id} span`), text && sentence(text));
    $(id).hidden = !text;
  };
  const restored = start.isMerged ? "The file has changed, and your unsaved changes were applied to it." : "Your unsaved changes are back.";
  const conflict = file.conflict && `${file.conflict}. Load it before you save${work ? ": your changes are kept" : ""}.`;
  alert("#restored", file.isRestored && work ? restored : null);
  alert("#conflict", file.refusal ? `${file.refusal}. Mend it, and load it again.` : conflict);
  alert("#missing", file.missing && `The file ${file.missing} is missing. Save to write it again.`);
  alert("#unkept", work && file.keepFailure && `Your changes are only on this page: ${file.keepFailure}`);
  showText($("#command"), state.command);
  const cameraNote = state.command.includes("$CAMERA_URI") ? "Set CAMERA_URI to the camera's whole URI." : "";
  showText($("#command-note"), `${isSaved ? "" : "Save first."} ${cameraNote}`.trim());
}

onRender(showSaving);
onEdit(() => {
  file.isRestored = false;
  keepDraft();
});
$("#offline").oncancel = (event) => event.preventDefault();
window.onbeforeunload = (event) => {
  const work = unsavedWork();
  if (state.sketch.length || (work && (work !== file.kept || file.isReplaced))) event.preventDefault();
};

const watch = () => inTurn(checkStatus).then(() => setTimeout(watch, STATUS_PERIOD));
keepDraft();
watch();
