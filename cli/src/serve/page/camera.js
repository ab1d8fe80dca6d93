// Fetches the plot, and shows its values under the pointer. The choices are in the address.
const RANGES = { hour: 3600, day: 86_400, week: 7 * 86_400, month: 30 * 86_400 };
/** The plot is fetched again once it has moved by this share of its range. */
const STALE_SHARE = 1 / 1500;

const byId = (id) => document.getElementById(id);
const [plot, cursor, tooltip, subject] = ["plot", "cursor", "tooltip", "subject"].map(byId);
const address = new URLSearchParams(location.search);
const now = () => Math.floor(Date.now() / 1000);
const range = () => (Object.hasOwn(RANGES, address.get("range")) ? address.get("range") : "hour");

let readings = [];
let readingIndex = null;
let request = { time: 0, isDone: true };

function chosen(...keys) {
  return Object.fromEntries([...address].filter(([key]) => keys.includes(key)));
}

async function fetchPlot(parameters) {
  const response = await fetch(`plot?${new URLSearchParams(parameters)}`, { signal: AbortSignal.timeout(30_000) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function draw() {
  const camera = byId("camera").dataset.name;
  const [seconds, to] = [RANGES[range()], Number(address.get("to")) || now()];
  const offset = -60 * new Date(1000 * to).getTimezoneOffset();
  const mine = { time: now(), isDone: false };
  request = mine;
  byId("export").href = `history.csv?${new URLSearchParams({ camera, ...chosen("zone", "to"), from: to - seconds })}`;
  byId("export").download = `${camera}.csv`;
  const parameters = { camera, ...chosen("zone", "line", "to"), range: seconds, width: plot.clientWidth, offset };
  const answer = await fetchPlot(parameters).catch((error) => ({ error }));
  mine.isDone = true;
  if (request !== mine) return;
  if (answer.error) mine.time = 0;
  byId("drawing").innerHTML = answer.svg ?? "";
  byId("period").textContent = answer.period ?? "";
  byId("summary").textContent = answer.summary ?? "";
  byId("earlier").disabled = !answer.has_earlier;
  byId("notice").hidden = !answer.error && !answer.is_empty;
  byId("notice").textContent = answer.error ? `No plot: ${answer.error.message}` : "No counts in this time";
  readings = answer.is_empty ? [] : (answer.readings ?? []);
  show(readingIndex);
}

/** A change to `null` removes a choice. */
function choose(changes) {
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) address.delete(key);
    else address.set(key, value);
  }
  history.replaceState(null, "", `?${address}`);
  showChoices();
  show(null);
  draw();
}

function showChoices() {
  for (const button of byId("ranges").children) button.ariaPressed = button.dataset.range === range();
  const value = Object.entries(chosen("zone", "line"))[0]?.join(":") ?? "";
  if (subject.value !== value && document.activeElement !== subject) subject.value = value;
  byId("later").disabled = !address.has("to");
}

function shift(direction) {
  const seconds = RANGES[range()];
  const to = (Number(address.get("to")) || now()) + direction * seconds;
  choose({ to: to > now() - seconds / 2 ? null : to });
}

function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

function show(index) {
  const reading = readings[index];
  readingIndex = reading ? index : null;
  cursor.hidden = tooltip.hidden = !reading;
  if (!reading) return;
  const rows = reading.values.flatMap(([label, value]) => [element("span", label), element("b", value)]);
  tooltip.replaceChildren(element("p", reading.time), ...rows);
  const left = reading.x > plot.clientWidth / 2 ? reading.x - tooltip.offsetWidth - 12 : reading.x + 12;
  tooltip.style.left = `${Math.max(0, Math.min(left, plot.clientWidth - tooltip.offsetWidth))}px`;
  cursor.style.left = `${reading.x}px`;
}

function point(event) {
  const x = event.clientX - plot.getBoundingClientRect().left;
  const distances = readings.map((reading) => Math.abs(reading.x - x));
  show(distances.indexOf(Math.min(...distances)));
}

plot.addEventListener("pointerdown", point);
plot.addEventListener("pointermove", point);
// A finger leaves as it lifts, and its reading stays until the next tap.
plot.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && show(null));
plot.addEventListener("blur", () => show(null));
plot.addEventListener("keydown", (event) => {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (step) show(Math.max(0, Math.min((readingIndex ?? readings.length) + step, readings.length - 1)));
});
for (const button of byId("ranges").children) {
  button.addEventListener("click", () => choose({ range: button.dataset.range, to: null }));
}
byId("earlier").addEventListener("click", () => shift(-1));
byId("later").addEventListener("click", () => shift(1));
subject.addEventListener("change", () => {
  const [kind, ...name] = subject.value.split(":");
  choose({ zone: null, line: null, ...(kind && { [kind]: name.join(":") }) });
});
document.addEventListener("updated", () => {
  showChoices();
  const isOld = !address.has("to") && now() - request.time >= STALE_SHARE * RANGES[range()];
  if (request.isDone && (isOld || request.time === 0)) draw();
});

let drawnWidth = null;
new ResizeObserver(() => {
  if (drawnWidth !== plot.clientWidth) draw();
  drawnWidth = plot.clientWidth;
}).observe(plot);
showChoices();
