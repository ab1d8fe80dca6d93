// Draws the frame with its shapes and points, at the zoom that was chosen.

const stage = $("#stage");
const MAX_ZOOM = 24;
const view = { x: 0, y: 0, scale: 1, isFitted: true };

function fittingScale() {
  return Math.min(stage.clientWidth / config.size[0], stage.clientHeight / config.size[1]);
}

function fit() {
  const scale = fittingScale();
  const [x, y] = [stage.clientWidth - scale * config.size[0], stage.clientHeight - scale * config.size[1]];
  Object.assign(view, { x: x / 2, y: y / 2, scale, isFitted: true });
  drawStage();
}

// Zooms by `factor`, and brings what was at `from` on the stage to `to`.
function moveView(factor, from = [stage.clientWidth / 2, stage.clientHeight / 2], to = from) {
  const scale = Math.min(Math.max(view.scale * factor, fittingScale() / 2), Math.max(MAX_ZOOM, fittingScale()));
  view.x = to[0] - ((from[0] - view.x) * scale) / view.scale;
  view.y = to[1] - ((from[1] - view.y) * scale) / view.scale;
  Object.assign(view, { scale, isFitted: false });
  drawStage();
}

const cornersOfBox = ([x, y, width, height]) => [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];

function cornersOf(place) {
  const item = listOf(place)[place.index];
  return place.owner === undefined ? item.points : cornersOfBox(item);
}

function drawStage(rubberBand = null) {
  const shapes = [];
  const pixels = (count) => count / view.scale;
  const add = (tag, attributes, properties = {}) => {
    const element = document.createElementNS(stage.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    shapes.push(Object.assign(element, properties));
  };
  const addPlace = (place, kind, attributes = {}) => {
    const isSelected = ["list", "owner", "index"].every((key) => state.selected?.[key] === place[key]);
    add("polygon", { points: cornersOf(place), class: isSelected ? `${kind} selected` : kind, ...attributes }, { place });
  };
  const addHandle = ([cx, cy], properties) => add("circle", { cx, cy, r: pixels(5), class: "handle" }, properties);

  for (const points of config.spaces) add("polygon", { points, class: "space" });
  for (const list of ["zone", "ignore"]) {
    state.draft[list].forEach((_, index) => addPlace({ list, index }, `area ${list}`));
  }
  for (const { name, points } of state.draft.zone) {
    const [x, y] = points.reduce((best, point) => (point[0] + point[1] < best[0] + best[1] ? point : best));
    add("text", { x: x + pixels(6), y: y + pixels(17), "font-size": pixels(13), class: "label" }, { textContent: name });
  }
  for (const [owner, entry] of showsBoxes() ? state.draft.class.entries() : []) {
    entry.exemplars.forEach((_, index) => addPlace({ list: BOX_LISTS[0], owner, index }, "box", { stroke: colourOf(owner) }));
    entry[BOX_LISTS[1]].forEach((_, index) => addPlace({ list: BOX_LISTS[1], owner, index }, "box negative"));
  }
  for (const point of state.report?.points ?? []) {
    const owner = classNamed(point.class);
    // A higher threshold shows before the count is in.
    if (owner < 0 || (state.isCounting && point.score < thresholdOf(state.draft.class[owner]))) continue;
    add("circle", { cx: point.x, cy: point.y, r: pixels(4.5), fill: colourOf(owner), class: "point" });
  }
  if (state.selected && state.tool === "move") {
    cornersOf(state.selected).forEach((at, corner) => addHandle(at, { place: state.selected, corner }));
  }
  add("polyline", { points: state.sketch, class: "sketch" });
  state.sketch.forEach((at, index) => addHandle(at, { endsSketch: index === 0 || index === state.sketch.length - 1 }));
  if (rubberBand) add("polygon", { points: cornersOfBox(rubberBand), class: "sketch" });

  $("#world").setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
  $("#shapes").replaceChildren(...shapes);
}
