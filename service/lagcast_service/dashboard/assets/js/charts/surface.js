// A canvas of locations that can be pointed at, clicked, and walked through with the arrow keys.

import { el } from "../ui.js";
import { CANVAS_FONT } from "../theme.js";
import { showTip } from "./tip.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const REACH = 24;

/** The nearest mark in a direction, preferring those straight ahead. */
function neighbour(marks, from, [dx, dy]) {
  const along = (mark) => (mark.x - from.x) * dx + (mark.y - from.y) * dy;
  const across = (mark) => Math.abs((mark.x - from.x) * dy - (mark.y - from.y) * dx);
  const ahead = marks.filter((mark) => along(mark) > 0.01);
  return d3.least(ahead, (mark) => along(mark) + 3 * across(mark));
}

/**
 * `paint(pen, scene, width, height)` draws, and returns marks `{x, y, location, step, chosen}`.
 * The scene's `describe(mark)` gives a tip's title and lines, and `choose(mark)` acts on a mark.
 * A click that is near no mark goes to `onMiss(x, y)`.
 */
export function surface(host, name, paint, onMiss) {
  const ariaLabel = `${name}. The arrow keys move between locations.`;
  const canvas = el("canvas", { tabIndex: 0, role: "application", ariaLabel });
  const tip = el("div", { className: "tip", role: "status", hidden: true });
  const root = host.appendChild(el("div", { className: "surface", hidden: true }, canvas, tip));
  let scene, pointed;
  let marks = [];

  function repaint() {
    const { clientWidth: width, clientHeight: height } = root;
    if (!scene || !width) return;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = CANVAS_FONT;
    marks = paint(pen, scene, width, height);
    if (!pointed) return;
    const same = marks.filter((mark) => mark.location === pointed.location);
    point(same.find((mark) => mark.step === pointed.step) ?? same[0]);
  }

  function under(event) {
    const distance = ({ x, y }) => Math.hypot(x - event.offsetX, y - event.offsetY);
    const nearest = d3.least(marks, distance);
    return nearest && distance(nearest) <= (nearest.reach ?? REACH) ? nearest : null;
  }

  function point(mark) {
    pointed = mark;
    canvas.style.cursor = mark ? "pointer" : "";
    if (mark) showTip(tip, [mark.x, mark.y], ...scene.describe(mark));
    else tip.hidden = true;
  }

  function choose(mark) {
    point(mark);
    if (mark) scene.choose(mark);
  }

  canvas.onmousemove = (event) => point(under(event));
  canvas.onmouseleave = canvas.onblur = () => point(null);
  canvas.onclick = (event) => {
    const mark = under(event);
    choose(mark);
    if (!mark) onMiss?.(event.offsetX, event.offsetY);
  };
  canvas.onkeydown = (event) => {
    if (!DIRECTIONS[event.key]) return;
    event.preventDefault();
    const from = marks.find((mark) => mark.chosen);
    choose(from ? neighbour(marks, from, DIRECTIONS[event.key]) : marks[0]);
  };
  new ResizeObserver(repaint).observe(root);

  function show(next) {
    scene = next;
    root.hidden = !scene;
    repaint();
  }
  return { root, canvas, repaint, show };
}

/** Strokes a path so that it stands out on any colour. */
export function outline(pen, path, colour, halo, width) {
  pen.lineJoin = pen.lineCap = "round";
  for (const [style, extra] of [
    [halo, 2],
    [colour, 0],
  ]) {
    [pen.strokeStyle, pen.lineWidth] = [style, width + extra];
    pen.stroke(path);
  }
}
