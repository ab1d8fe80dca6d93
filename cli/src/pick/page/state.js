// The scene under edit, its history, and its count. The files of this folder are one module.

const $ = (selector, parent = document) => parent.querySelector(selector);

async function request(route, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(route, body === undefined ? {} : post).catch(() => {
    throw new Error("codi pick does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error((await response.text()) || "This page belongs to an earlier run of codi pick.");
  return response.json();
}

const BOX_LISTS = ["exemplars", "negative-exemplars"];
const MAX_BOXES = 16;
const MAX_CLASSES = 16;
const start = await request("start");
const { config } = start;

const state = {
  draft: start.draft,
  frame: start.frame,
  tool: "exemplars",
  activeClass: 0,
  // {list, index}, and {owner} too for a box, which is its class's index.
  selected: null,
  // The corners of a polygon that is not finished.
  sketch: [],
  report: null,
  problem: null,
  isCounting: false,
};
if (!state.draft.class.length) state.draft.class.push({ name: "object" });
for (const entry of state.draft.class) {
  for (const list of BOX_LISTS) entry[list] ??= [];
}

const edits = { past: [], future: [], run: null, revision: start.revision, saved: start.exists && JSON.stringify(state.draft) };
const isSaved = () => edits.saved === JSON.stringify(state.draft);
const hasBoxes = () => state.draft.class.some((entry) => BOX_LISTS.some((list) => entry[list].length));
// Boxes belong to the frame that they were drawn on.
const showsBoxes = () => !hasBoxes() || state.draft.picture === state.frame;
const thresholdOf = (entry) => entry.threshold ?? config.threshold;
const classNamed = (name) => state.draft.class.findIndex((entry) => entry.name.trim() === name);

function colourOf(index) {
  const colour = state.draft.class[index].colour;
  return colour ? `#${colour.trim().replace(/^#+/, "")}` : config.colours[index % config.colours.length];
}

function listOf({ list, owner }) {
  return owner === undefined ? state.draft[list] : state.draft.class[owner][list];
}

function unusedName(entries, word) {
  for (let number = entries.length + 1; ; number++) {
    if (!entries.some((entry) => entry.name.trim().toLowerCase() === `${word} ${number}`)) return `${word} ${number}`;
  }
}

// Edits in a row with the same `run`, such as the moves of one drag, are undone as one.
function edit(change, run = null) {
  const before = JSON.stringify(state.draft);
  change(state.draft);
  if (JSON.stringify(state.draft) !== before) {
    if (!run || run !== edits.run) edits.past.push(before);
    Object.assign(edits, { future: [], run });
    $("#notice").hidden = true;
    recount();
  }
  render();
}

function stepHistory(from, to) {
  if (state.sketch.length && from === edits.past) {
    state.sketch.pop();
  } else if (from.length) {
    to.push(JSON.stringify(state.draft));
    state.draft = JSON.parse(from.pop());
    state.activeClass = Math.min(state.activeClass, state.draft.class.length - 1);
    state.selected = edits.run = null;
    recount();
  }
  render();
}

const COUNT_DELAY = 250;
let latestCount = 0;

function recount() {
  const serial = ++latestCount;
  state.isCounting = true;
  setTimeout(async () => {
    if (serial !== latestCount) return;
    // Classes without exemplars are skipped, so that the others are still counted.
    const drawn = state.draft.class.filter((entry) => entry.exemplars.length);
    const draft = { ...state.draft, class: drawn.length ? drawn : state.draft.class.slice(0, 1) };
    const outcome = await request("count", { draft, frame: state.frame }).then(
      (report) => ({ report, problem: null }),
      (error) => ({ report: null, problem: error.message }),
    );
    if (serial !== latestCount) return;
    Object.assign(state, outcome, { isCounting: false });
    render();
  }, COUNT_DELAY);
}
