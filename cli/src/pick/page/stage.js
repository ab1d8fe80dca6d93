// Draws the frame and its shapes, and over them the marks that keep their size at any zoom.

import { faultAt, pointsOf, zoneCounts } from "./count.js";
import { $, svg } from "./dom.js";
import { area, boundingBox, centre, cornersOfBox, direction, distance, plus, sides, times } from "./geometry.js";
import { LabelPlacer, spaceAnchors, textWidth, zoneAnchors } from "./labels.js";
import { cornersOf, handlesOf, isSpace, numberOf } from "./shapes.js";
import { boxPlaces, colourOf, config, includes, itemAt, onRender, placesIn, showsBoxes, start, state, thresholdOf } from "./state.js";
import { fit, stage, stageSize, toStage, view } from "./view.js";

const LABEL_FONT = "600 12px system-ui, sans-serif";
// In pixels of the stage.
const ARROW_LENGTH = 26;
const MIN_LABELLED_SIDE = 12;

for (const [name, colour] of Object.entries(config.colours)) document.body.style.setProperty(`--${name}`, colour);

// The points by which the tool can reshape the selected shape.
export function handles() {
  const { selected, tool, sketch } = state;
  return selected && !sketch.length && ["move", "row"].includes(tool) ? handlesOf(selected) : [];
}

function drawShapes() {
  const countOf = zoneCounts();
  const classes = (place, ...kinds) => [...kinds, faultAt(place), includes(state.selected, place) ? "selected" : ""].join(" ");
  const polygon = (place, kind, attributes) => svg("polygon", { points: cornersOf(place), class: classes(place, kind), ...attributes }, { place });
  const zone = (place) => polygon(place, `${isSpace(itemAt(place)) ? "space" : "area"} ${countOf(itemAt(place)).occupancy}`);
  const box = (place) => (place.list === "exemplars" ? polygon(place, "box", { stroke: colourOf(place.owner) }) : polygon(place, "box negative"));
  const line = (place) => ["line-edge", classes(place, "line"), "line-reach"].map((kind) => svg("polyline", { points: cornersOf(place), class: kind }, { place }));
  const ghost = (place) => {
    const isDoubtful = state.adoption.doubtful?.some((other) => includes(other, place));
    return svg("polygon", { points: cornersOf(place), class: isDoubtful ? "ghost error" : "ghost" });
  };
  // Small areas lie on large ones, so that each can be picked.
  const areas = [...placesIn("zone"), ...placesIn("ignore")].map((place) => [area(cornersOf(place)), place]).sort(([a], [b]) => b - a);
  const polygons = [
    ...areas.map(([, place]) => (place.list === "zone" ? zone(place) : polygon(place, "area ignore"))),
    ...start.spaces.map((space) => svg("polygon", { points: space.points, class: `space imported ${countOf(space).occupancy}` })),
  ];
  $("#shapes").replaceChildren(
    // A free space keeps its whole outline between taken ones.
    ...polygons.filter((shape) => !shape.matches(".space.free")),
    ...polygons.filter((shape) => shape.matches(".space.free")),
    ...placesIn("line").flatMap(line),
    ...(showsBoxes() ? boxPlaces().map(box) : state.adoption ? boxPlaces().map(ghost) : []),
  );
}

const circle = ([cx, cy], r, attributes) => svg("circle", { cx, cy, r, ...attributes });
const text = ([x, y], textContent, kind) => svg("text", { x, y, class: kind }, { textContent });

function points() {
  // A higher threshold shows before the count is in.
  const isShown = ({ owner, score }) => owner >= 0 && !(state.isCounting && score < thresholdOf(state.draft.class[owner]));
  const radius = Math.min(Math.max((view.scale * Math.hypot(...state.draft.size)) / 260, 2.5), 5);
  return pointsOf().filter(isShown).map(({ at, owner }) => circle(toStage(at), radius, { fill: colourOf(owner), class: "point" }));
}

// On the longest stretch. For a line from left to right, in is downwards.
function arrow(corners, placer) {
  const [from, to] = sides(corners).slice(0, -1).sort((a, b) => distance(...b) - distance(...a))[0];
  const [middle, along] = [centre([from, to]), direction(from, to)];
  const at = (inwards, sideways = 0) => plus(middle, plus(times([-along[1], along[0]], inwards), times(along, sideways)));
  const path = `M${at(-ARROW_LENGTH / 2)}L${at(ARROW_LENGTH)}M${at(ARROW_LENGTH - 8, -6)}L${at(ARROW_LENGTH)}L${at(ARROW_LENGTH - 8, 6)}`;
  const words = [["in", at(ARROW_LENGTH + 11)], ["out", at(-ARROW_LENGTH / 2 - 14)]];
  for (const [, place] of words) placer.claim(place, [24, 14]);
  return [...["line-edge", "line"].map((kind) => svg("path", { d: path, class: kind })), ...words.map(([word, place]) => text(place, word, `label ${word}`))];
}

function labels() {
  const [size, countOf] = [stageSize(), zoneCounts()];
  const isInSight = ({ corners }) => {
    const [x, y, width, height] = boundingBox(corners);
    return x < size[0] && y < size[1] && x + width > 0 && y + height > 0;
  };
  const onStage = (entries) => entries.map((entry) => ({ entry, corners: entry.points.map(toStage) })).filter(isInSight);
  const spaces = onStage([...state.draft.zone.filter(isSpace), ...start.spaces]);
  const placer = new LabelPlacer(size, spaces.map(({ corners }) => corners));
  const label = (words, corners, anchors, padding) => {
    const extent = [textWidth(words, LABEL_FONT) + 2 * padding, 12 + 1.5 * padding];
    const at = words && placer.beside(corners, anchors, extent);
    if (!at) return [];
    const [x, y] = plus(at, times(extent, -0.5));
    const plate = svg("rect", { x, y, width: extent[0], height: extent[1], rx: 5, class: "plate" });
    return [...(padding ? [plate] : []), text(at, words, "label")];
  };
  const spaceLabel = ({ entry, corners }) => {
    const isLargeEnough = area(corners) >= MIN_LABELLED_SIDE ** 2;
    return isLargeEnough ? label(numberOf(entry) ?? entry.name, corners, spaceAnchors(corners), 0) : [];
  };
  const zoneLabel = ({ entry, corners }) => {
    const { count, free, capacity } = countOf(entry);
    const figures = Number.isInteger(free) ? `${free} of ${capacity} free` : count;
    return label([entry.name, figures].filter((part) => (part ?? "") !== "").join(" · "), corners, zoneAnchors(corners), 6);
  };
  const lineLabel = ({ entry, corners }) => {
    const quarter = centre([corners[0], centre(corners.slice(0, 2))]);
    return label(entry.name, corners, [corners[0], corners.at(-1), quarter], 6);
  };
  const lines = onStage(state.draft.line);
  return [
    ...lines.flatMap(({ corners }) => arrow(corners, placer)),
    ...spaces.flatMap(spaceLabel),
    ...onStage(state.draft.zone.filter((zone) => !isSpace(zone))).flatMap(zoneLabel),
    ...lines.flatMap(lineLabel),
  ];
}

function faultBadges() {
  const places = [state.problem, ...state.warnings].flatMap((message) => message?.places ?? []);
  return places.filter(({ list, owner }) => list !== "class" && (owner === undefined || showsBoxes())).flatMap((place) => {
    const at = plus(toStage(cornersOf(place)[0]), [-9, -9]);
    return [circle(at, 9, { class: `badge ${faultAt(place)}` }), text(at, "!", "badge-sign")];
  });
}

function drawMarks() {
  const sketch = state.sketch.map(toStage);
  $("#marks").replaceChildren(
    ...points(),
    ...labels(),
    ...faultBadges(),
    svg("polyline", { points: sketch, class: "sketch" }),
    ...[...handles().map(toStage), ...sketch].map((at) => circle(at, 4.5, { class: "handle" })),
  );
}

// What a gesture would draw if it ended now: a line through these points of the picture, or a box.
export const showPreview = (corners = []) => $("#preview").setAttribute("points", corners.map(toStage));
export const showBoxPreview = (box) => showPreview([...cornersOfBox(box), box.slice(0, 2)]);

onRender(() => {
  const [frame, [width, height]] = [$("#frame"), state.draft.size];
  if (frame.getAttribute("href") !== `frames/${state.frame}`) frame.setAttribute("href", `frames/${state.frame}`);
  if (frame.width.baseVal.value !== width || frame.height.baseVal.value !== height) {
    frame.setAttribute("width", width);
    frame.setAttribute("height", height);
    fit();
  }
  stage.dataset.tool = state.tool;
  showPreview();
  drawShapes();
  drawMarks();
});

stage.addEventListener("viewchange", () => {
  showPreview();
  drawMarks();
});
