// Locations on a regular grid, drawn as one continuous field.

import { el } from "../ui.js";

const LEAST_POINTS = 16;
const LEAST_FILLED = 0.4;

/** The evenly spaced lines that the values lie on, or null. */
function gridLines(values) {
  const distinct = d3.sort(new Set(values.map((value) => Math.round(value * 100) / 100)));
  const span = distinct.at(-1) - distinct[0];
  const gaps = Math.round(span / d3.median(d3.pairs(distinct, (a, b) => b - a)));
  const [first, gap] = [distinct[0], span / gaps];
  const index = (value) => Math.round((value - first) / gap);
  const even = distinct.every((value) => Math.abs(value - first - gap * index(value)) < gap / 4);
  return gaps >= 2 && even ? { start: first - gap / 2, gap, count: gaps + 1, index } : null;
}

/** The grid that the points mostly fill, or null. */
export function findLattice(points) {
  const [x, y] = ["x", "y"].map((axis) => gridLines(points.map((point) => point[axis])));
  const filled =
    x && y && points.length >= Math.max(LEAST_POINTS, LEAST_FILLED * x.count * y.count);
  return filled
    ? { x, y, cells: points.map((point) => [x.index(point.x), y.index(point.y)]) }
    : null;
}

/** Draws a pixel for each point, in `colours`, and lets the canvas blend between them. */
export function drawLattice(pen, { x, y, cells }, colours, view) {
  const image = el("canvas", { width: x.count, height: y.count });
  const pixels = image.getContext("2d");
  cells.forEach((cell, at) => {
    pixels.fillStyle = colours[at];
    pixels.fillRect(...cell, 1, 1);
  });
  pen.save();
  pen.transform(view.k, 0, 0, view.k, view.x, view.y);
  pen.globalAlpha = 0.92;
  pen.imageSmoothingQuality = "high";
  pen.drawImage(image, x.start, y.start, x.count * x.gap, y.count * y.gap);
  pen.restore();
}
