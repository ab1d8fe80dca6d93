// Takes frames from the input, and makes another frame the scene's picture.

import { count, pointsOf, recount } from "./count.js";
import { $, notify, sentence, showText } from "./dom.js";
import { NoAnswer, request } from "./request.js";
import { boxPlaces, config, edit, hasBoxes, itemAt, listOf, onRender, render, start, state, update } from "./state.js";

// In milliseconds.
const [MIN_RETRY_DELAY, MAX_RETRY_DELAY] = [1000, 10000];
// A point this near the edge of a box, as a share of its side, may be that of a neighbour.
const BOX_EDGE = 0.1;

const frames = new Map(start.frames.map((frame) => [frame.id, frame]));
const input = { failure: null, pending: 0, latest: 0, retry: null, seeking: null };
const frameFrom = (source) => [...frames.values()].find((frame) => frame.source === source);

export function showFrame(id) {
  recount();
  update({ frame: id, report: null, problem: null, warnings: [], selected: null, adoption: null });
}

// Tries again until the camera is back, but not with a wrong password, which may lock its account.
async function fetchFrame(seconds, delay = MIN_RETRY_DELAY) {
  clearTimeout(input.retry);
  try {
    const { frame, command } = await request("frames", seconds);
    state.command = command;
    frames.set(frame.id, frame);
    if (input.failure && config.isRemote) notify("The camera is back.");
    input.failure = null;
    return frame;
  } catch (error) {
    if (!(error instanceof NoAnswer)) input.failure = error.message;
    clearTimeout(input.retry);
    if (config.isRemote && !/password|authori[sz]/i.test(error.message)) {
      input.retry = setTimeout(() => fetchFrame(0, Math.min(2 * delay, MAX_RETRY_DELAY)).then(render), delay);
    }
    return null;
  }
}

export async function takeFrame(seconds) {
  const serial = ++input.latest;
  input.pending++;
  render();
  const frame = await fetchFrame(seconds);
  input.pending--;
  if (serial === input.latest) input.seeking = null;
  if (frame && serial === input.latest) showFrame(frame.id);
  else render();
}

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  const [hours, minutes] = [Math.floor(tenths / 36000), Math.floor(tenths / 600) % 60];
  const rest = ((tenths % 600) / 10).toFixed(1).padStart(4, "0");
  return hours ? `${hours}:${String(minutes).padStart(2, "0")}:${rest}` : `${minutes}:${rest}`;
}

onRender(() => {
  const [{ source, time }, video] = [frames.get(state.frame), frameFrom("video")];
  const position = input.seeking ?? (source === "video" ? time : null);
  Object.assign($("#time"), { hidden: !video, max: video?.duration ?? 0, value: position ?? 0 });
  $("#time").classList.toggle("unknown-time", position === null);
  const words = { saved: "The scene's picture", camera: `Taken at ${new Date(time).toLocaleTimeString()}` };
  showText($("#clock"), position === null ? words[source] : clock(position));
  const label = frameFrom("still") ? "Show this picture" : "Take a new frame";
  Object.assign($("#take"), { textContent: label, hidden: Boolean(video) || source === "still", disabled: input.pending > 0 });
  showText($("#input-failure"), input.failure && sentence(input.failure));
});

Object.assign($("#input"), { textContent: config.isRemote ? config.input : config.input.split("/").at(-1), title: config.input });
$("#time").oninput = (event) => {
  input.seeking = event.target.valueAsNumber;
  render();
};
$("#time").onchange = (event) => takeFrame(event.target.valueAsNumber);
// While the time is not known, the slider rests at the start, and a click there changes nothing.
$("#time").onclick = () => input.seeking === null && frames.get(state.frame).source !== "video" && takeFrame(0);
// The command has not asked a camera that it did not need.
if (start.frames.every((frame) => frame.source === "saved")) fetchFrame(0).then(render);

// An exemplar needs an object of its class in it, and a negative one needs none.
function fits(place, points) {
  const box = itemAt(place);
  const isInside = (at) => at.every((value, axis) => Math.abs((value - box[axis]) / box[axis + 2] - 0.5) <= 0.5 - BOX_EDGE);
  return points.some(({ at, owner }) => owner === place.owner && isInside(at)) === (place.list === "exemplars");
}

// Makes this frame the scene's picture, without the boxes at `places`.
export function adopt(places = []) {
  edit((draft) => {
    draft.picture = state.frame;
    for (const place of places.toReversed()) listOf(place).splice(place.index, 1);
  });
}

// Asks first, if the count on this frame shows that boxes would lose their objects.
export async function checkAndAdopt() {
  if (!hasBoxes()) return adopt();
  const adoption = {};
  update({ adoption, selected: null });
  const { report } = await count({ wholeFrame: true });
  if (state.adoption === adoption) {
    const [points, isKnown] = [pointsOf(report ?? null), Number.isInteger(report?.count)];
    Object.assign(adoption, { isKnown, doubtful: boxPlaces().filter((place) => !isKnown || !fits(place, points)) });
    if (!adoption.doubtful.length) return adopt();
  }
  // The check has cancelled any other count.
  if (state.isCounting) recount();
  render();
}
