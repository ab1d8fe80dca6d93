// Points are [x, y], boxes are [x, y, width, height], and a quad is four corners in order.

export const plus = (a, b) => [a[0] + b[0], a[1] + b[1]];
export const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
export const times = ([x, y], factor) => [x * factor, y * factor];
export const distance = (a, b) => Math.hypot(...minus(a, b));
export const direction = (from, to) => times(minus(to, from), 1 / (distance(from, to) || 1));
export const centre = (points) => times(points.reduce(plus), 1 / points.length);
export const sides = (points) => points.map((point, index) => [point, points[(index + 1) % points.length]]);
const cross = (a, b) => a[0] * b[1] - a[1] * b[0];
export const area = (points) => Math.abs(sides(points).reduce((sum, [a, b]) => sum + cross(a, b), 0)) / 2;
export const cornersOfBox = ([x, y, width, height]) => [[x, y], [x + width, y], [x + width, y + height], [x, y + height]];

export function boundingBox(points) {
  const [low, high] = [Math.min, Math.max].map((extreme) => points.reduce((a, b) => [extreme(a[0], b[0]), extreme(a[1], b[1])]));
  return [...low, ...minus(high, low)];
}

// For a convex polygon.
export function contains(points, at) {
  const turns = sides(points).map(([a, b]) => cross(minus(b, a), minus(at, a)));
  return turns.every((turn) => turn > 0) || turns.every((turn) => turn < 0);
}

export function isConvex(points) {
  const edges = sides(points).map(([a, b]) => minus(b, a));
  const turns = sides(edges).map(([a, b]) => cross(a, b));
  return turns.every((turn) => turn > 0) || turns.every((turn) => turn < 0);
}

// Four corners that were given in any order, as a quad that begins at the first.
export function quadOf([first, ...others]) {
  const orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2]];
  return orders.map((order) => [first, ...order.map((index) => others[index])]).find(isConvex);
}

// The same quad, from the same corner in the other direction.
export const transposed = ([a, b, c, d]) => [a, d, c, b];
export const isLongestFirst = ([a, b, c, d]) => distance(a, b) + distance(d, c) >= distance(a, d) + distance(b, c);

// The homography from the unit square to a convex quad. A point beyond the horizon is NaN.
function projection([a, b, c, d]) {
  const [skew, toB, toD] = [minus(plus(a, c), plus(b, d)), minus(b, c), minus(d, c)];
  const [g, h] = [cross(skew, toD) / cross(toB, toD), cross(toB, skew) / cross(toB, toD)];
  const [along, across] = [minus(times(b, 1 + g), a), minus(times(d, 1 + h), a)];
  return ([u, v]) => {
    const depth = 1 + g * u + h * v;
    return times(plus(a, plus(times(along, u), times(across, v))), depth > 0 ? 1 / depth : NaN);
  };
}

// The two ends of the middle divider of at least two quads in a row.
export const middleDivider = (quads) => [0, 3].map((corner) => quads[Math.floor(quads.length / 2)][corner]);

// Quads that are equal on the ground, along the first side. Neighbours share their corners.
// `offsets` move the ends of the middle divider, and the others follow on a parabola: to first order,
// that is what both a change of perspective and a lens's distortion do.
export function split(quad, count, offsets = [[0, 0], [0, 0]]) {
  const project = projection(quad);
  const parabola = (index, v) => {
    const at = project([index / count, v]);
    return distance(at, project([0, v])) * distance(at, project([1, v]));
  };
  const corner = ([index, v]) => {
    const weight = count > 1 ? parabola(index, v) / parabola(Math.floor(count / 2), v) : 0;
    return plus(project([index / count, v]), times(offsets[v], weight)).map(Math.round);
  };
  return Array.from({ length: count }, (_, index) => cornersOfBox([index, 0, 1, 1]).map(corner));
}

// The quad that is as large on the ground, and that many of its lengths and widths away.
export const neighbour = (quad, step) => cornersOfBox([...step, 1, 1]).map(projection(quad)).map((point) => point.map(Math.round));
