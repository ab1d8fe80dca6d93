// Turns the mouse, a pen and fingers into edits.

// A pointer that moves at most this many pixels is a tap.
const MAX_TAP_DISTANCE = 5;
const MIN_BOX_SIDE = 3;
const pointers = new Map();
let gesture = null;

function onStage(event) {
  const { left, top } = stage.getBoundingClientRect();
  return [event.clientX - left, event.clientY - top];
}

function onFrame([x, y]) {
  const at = [(x - view.x) / view.scale, (y - view.y) / view.scale];
  return at.map((value, axis) => Math.round(Math.min(Math.max(value, 0), config.size[axis])));
}

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const middle = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
const boxBetween = (a, b) => [Math.min(a[0], b[0]), Math.min(a[1], b[1]), Math.abs(a[0] - b[0]), Math.abs(a[1] - b[1])];
const isLargeEnough = (box) => Math.min(box[2], box[3]) >= MIN_BOX_SIDE;

function select(place) {
  state.selected = place ?? null;
  state.activeClass = place?.owner ?? state.activeClass;
  render();
}

function addBox(box) {
  const boxes = state.draft.class[state.activeClass][state.tool];
  if (boxes.length === MAX_BOXES) return notify(`A class takes ${MAX_BOXES} such boxes.`, "bad");
  edit((draft) => {
    draft.picture = state.frame;
    boxes.push(box);
  });
}

function addArea(points) {
  state.sketch = [];
  edit((draft) => draft[state.tool].push(state.tool === "zone" ? { name: unusedName(draft.zone, "zone"), points } : { points }));
}

function finishSketch() {
  if (state.sketch.length >= 3) addArea(state.sketch);
}

function removeSelected() {
  const place = state.selected;
  state.selected = null;
  if (place) edit(() => listOf(place).splice(place.index, 1));
}

// Each gesture may have `drag(at, before)`, `drop(at)` and `tap(at)`, in pixels of the stage.
const panning = { drag: (at, before) => moveView(1, before, at) };

function drawing(origin, finish) {
  const box = (at) => boxBetween(onFrame(origin), onFrame(at));
  return { drag: (at) => drawStage(box(at)), drop: (at) => isLargeEnough(box(at)) && finish(box(at)) };
}

function reshaping(origin, { place, corner }) {
  const [corners, run] = [structuredClone(cornersOf(place)), Symbol()];
  const drag = (at) => {
    // No further out of the frame than it was.
    const shift = onFrame(at).map((value, axis) => {
      const places = corners.filter((_, index) => (corner ?? index) === index).map((point) => point[axis]);
      const [low, high] = [Math.min(-Math.min(...places), 0), Math.max(config.size[axis] - Math.max(...places), 0)];
      return Math.min(Math.max(value - onFrame(origin)[axis], low), high);
    });
    const moved = corners.map(([x, y], index) => ((corner ?? index) === index ? [x + shift[0], y + shift[1]] : [x, y]));
    if (place.owner === undefined) return edit(() => (listOf(place)[place.index].points = moved), run);
    const box = boxBetween(moved[corner ?? 0], moved[((corner ?? 0) + 2) % 4]);
    if (isLargeEnough(box)) edit(() => (listOf(place)[place.index] = box), run);
  };
  return { drag };
}

function gestureAt(origin, { place, corner, endsSketch }) {
  const tap = () => select(place);
  if (state.tool === "move") {
    // An area may fill the view, so it moves only once it is selected.
    const isHeld = place && (place.owner !== undefined || JSON.stringify(place) === JSON.stringify(state.selected));
    if (isHeld) select(place);
    return { ...(isHeld ? reshaping(origin, { place, corner }) : panning), tap };
  }
  if (BOX_LISTS.includes(state.tool)) return { ...(showsBoxes() ? drawing(origin, addBox) : panning), tap };
  const addCorner = (at) => {
    if (endsSketch) return finishSketch();
    state.sketch.push(onFrame(at));
    select(null);
  };
  return { ...(state.sketch.length ? panning : drawing(origin, (box) => addArea(cornersOfBox(box)))), tap: addCorner };
}

stage.onpointerdown = (event) => {
  const origin = onStage(event);
  stage.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, origin);
  document.activeElement?.blur();
  // A second finger turns whatever the first began into a pinch.
  const handlers = pointers.size > 1 || event.button > 0 ? panning : gestureAt(origin, event.target);
  gesture = { ...handlers, origin, hasMoved: pointers.size > 1 };
};

stage.onpointermove = (event) => {
  const [before, at] = [pointers.get(event.pointerId), onStage(event)];
  if (!before) return;
  pointers.set(event.pointerId, at);
  const other = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  if (other) return moveView(distance(at, other) / distance(before, other) || 1, middle(before, other), middle(at, other));
  gesture.hasMoved ||= distance(at, gesture.origin) > MAX_TAP_DISTANCE;
  if (gesture.hasMoved) gesture.drag(at, before);
};

stage.onpointerup = stage.onpointercancel = (event) => {
  if (pointers.delete(event.pointerId) && event.type === "pointerup") {
    gesture[gesture.hasMoved ? "drop" : "tap"]?.(onStage(event));
  }
  drawStage();
};

// Otherwise the browser treats a quick drag as a fling, and swallows the next tap.
stage.addEventListener("touchstart", (event) => event.preventDefault(), { passive: false });
stage.oncontextmenu = (event) => event.preventDefault();
stage.addEventListener("wheel", (event) => {
  event.preventDefault();
  moveView(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.002)), onStage(event));
}, { passive: false });
