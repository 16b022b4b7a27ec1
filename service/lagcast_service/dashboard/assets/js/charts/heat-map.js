// Locations without coordinates: a row each over the horizon, or a tile each when they are many.

import { outline, surface } from "./surface.js";

const LEAST_ROW_HEIGHT = 9.5;
const AXIS_HEIGHT = 18;

/** The nearest whole device pixel. Cells that end between pixels leave seams. */
const snap = (value) => Math.round(value * devicePixelRatio) / devicePixelRatio;

/** Labels within `width`, cut wherever that leaves the most of them distinct. */
export function shortened(pen, texts, width) {
  const cut = (text, headShare) => {
    const letters = [...text];
    let label = text;
    for (let kept = letters.length - 1; kept > 0 && pen.measureText(label).width > width; kept--) {
      const head = Math.round(kept * headShare);
      label = [...letters.slice(0, head), "…", ...letters.slice(letters.length - kept + head)].join(
        "",
      );
    }
    return label;
  };
  let best = [];
  for (const headShare of [0.5, 0.25, 0.75, 0, 1]) {
    const labels = texts.map((text) => cut(text, headShare));
    if (new Set(labels).size > new Set(best).size) best = labels;
    if (new Set(best).size === texts.length) break;
  }
  return best;
}

function rows(pen, scene, width, height) {
  const { locations, steps, colours } = scene;
  const h = Math.min(44, (height - AXIS_HEIGHT) / locations.length);
  if (h < 12) pen.font = pen.font.replace("11px", "9px");
  const left =
    Math.min(
      width * 0.45,
      d3.max(locations, (id) => pen.measureText(id).width),
    ) + 9;
  const w = (width - left - 2) / steps.length;
  [pen.textAlign, pen.textBaseline] = ["right", "middle"];
  const labels = shortened(pen, locations, left - 8);
  locations.forEach((id, row) => {
    pen.fillStyle = id === scene.location ? colours.accent : colours.muted;
    pen.fillText(labels[row], left - 8, (row + 0.5) * h + 1);
  });
  [pen.textAlign, pen.fillStyle] = ["center", colours.muted];
  const every = Math.ceil(40 / w);
  steps.forEach((step, column) => {
    const [x, y] = [left + (column + 0.5) * w, locations.length * h + 12];
    if (column % every === 0 && x < width - 10) pen.fillText(`+${step}`, x, y);
  });
  return locations.flatMap((location, row) =>
    steps.map((step, at) => ({ location, step, left: left + at * w, top: row * h + 1, w, h })),
  );
}

function tiles({ locations, step }, width, height) {
  const across = Math.ceil(Math.sqrt((locations.length * width) / height));
  const [w, h] = [(width - 2) / across, (height - 2) / Math.ceil(locations.length / across)];
  return locations.map((location, at) => {
    const [left, top] = [1 + (at % across) * w, 1 + Math.floor(at / across) * h];
    return { location, step, left, top, w, h };
  });
}

function paint(pen, scene, width, height) {
  const roomy = scene.locations.length * LEAST_ROW_HEIGHT <= height - AXIS_HEIGHT;
  const cells = roomy ? rows(pen, scene, width, height) : tiles(scene, width, height);
  const chosen = new Path2D();
  for (const cell of cells) {
    const { left, top, w, h } = cell;
    const gap = Math.min(w, h) > 6 ? 1 : 0;
    pen.fillStyle = scene.colourAt(cell);
    const [x, y] = [snap(left), snap(top)];
    pen.fillRect(x, y, snap(left + w) - x - gap, snap(top + h) - y - gap);
    Object.assign(cell, { x: left + w / 2, y: top + h / 2, reach: Math.hypot(w, h) / 2 });
    cell.chosen = cell.location === scene.location && cell.step === scene.step;
    if (cell.chosen) chosen.rect(left, top, w - gap, h - gap);
  }
  outline(pen, chosen, scene.colours.ink, scene.colours.card, 2);
  return cells;
}

export const heatMap = (host) => surface(host, "Heat map of the forecast", paint).show;
