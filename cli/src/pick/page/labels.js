// Finds room for labels beside their shapes, clear of the spaces and of each other.

import { area, centre, direction, distance, plus, sides, times } from "./geometry.js";

// In pixels of the stage.
const CELL = 2;
const GAPS = [2, 5, 9];
// A label is put where no other space is this near, if it can be, so that it is clear whose it is.
const CLEARANCES = [10, 20, 35, 50, 70];
// A label with no room beside its shape may cover this share of it.
const MAX_COVERED = 0.08;

const context = document.createElement("canvas").getContext("2d", { willReadFrequently: true });

export function textWidth(text, font) {
  context.font = font;
  return context.measureText(text).width;
}

export class LabelPlacer {
  // `obstacles` are polygons on a stage of this size.
  constructor(size, obstacles) {
    const [width, height] = size.map((side) => Math.max(Math.floor(side / CELL), 1));
    Object.assign(context.canvas, { width, height });
    for (const corners of obstacles) {
      context.beginPath();
      for (const [x, y] of corners) context.lineTo(x / CELL, y / CELL);
      context.fill();
    }
    // Obstacles are in the alpha channel, and labels in the red one.
    Object.assign(this, { width, height, pixels: context.getImageData(0, 0, width, height).data });
  }

  isObstacle(x, y) {
    return x >= 0 && x < this.width && this.pixels[4 * (y * this.width + x) + 3] > 127;
  }

  // Takes the room for a label around `at`, if it is free.
  claim(at, size) {
    const [[left, top], [right, bottom]] = [-0.5, 0.5].map((half) => plus(at, times(size, half)).map((value) => Math.round(value / CELL)));
    if (left < 0 || top < 0 || right > this.width || bottom > this.height) return false;
    const cells = [];
    for (let y = top; y < bottom; y++) {
      for (let x = left; x < right; x++) {
        const red = 4 * (y * this.width + x);
        if (this.isObstacle(x, y) || this.pixels[red]) return false;
        cells.push(red);
      }
    }
    for (const red of cells) this.pixels[red] = 1;
    return true;
  }

  // The centre for a label of this size, next to the first of `anchors` that has room, if any has.
  beside(corners, anchors, size) {
    const middle = centre(corners);
    const from = (anchor, sign, gap) => {
      const way = times(direction(middle, anchor), sign);
      return plus(anchor, times(way, gap + (Math.abs(way[0]) * size[0] + Math.abs(way[1]) * size[1]) / 2));
    };
    const cellBeyond = (anchor, length) => plus(anchor, times(direction(middle, anchor), length)).map((value) => Math.floor(value / CELL));
    const isCrowded = (anchor) => CLEARANCES.some((length) => this.isObstacle(...cellBeyond(anchor, length)));
    const outside = [...anchors.filter((anchor) => !isCrowded(anchor)), ...anchors.filter(isCrowded)].flatMap((anchor) => GAPS.map((gap) => from(anchor, 1, gap)));
    const isSmall = size[0] * size[1] <= MAX_COVERED * area(corners);
    return outside.find((at) => this.claim(at, size)) ?? (isSmall ? from(anchors[0], -1, GAPS[0]) : undefined);
  }
}

export const zoneAnchors = (corners) => [...sides(corners).map(centre).sort((a, b) => a[1] - b[1]), ...corners];

// A space's ends come first, since its long sides have neighbours.
export function spaceAnchors(corners) {
  const middles = sides(corners).map(centre);
  if (middles.length !== 4) return middles;
  // The spaces of a row have their corners in one order, and so their labels on one side.
  const [a, b, c, d] = middles;
  return distance(a, c) >= distance(b, d) ? [a, c, b, d] : [b, d, a, c];
}
