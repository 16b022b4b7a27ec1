// Locations on a map, coloured by their forecast, with the flow's arrows on top.

import { el } from "../ui.js";
import { faded } from "../theme.js";
import { flowArrows } from "./flow-arrows.js";
import { layOut, loadWorld } from "./geography.js";
import { drawGraticule } from "./graticule.js";
import { drawLattice } from "./lattice.js";
import { outline, surface } from "./surface.js";

const CLICK_REACH = 12; // pixels; a click that is further from every station asks for that point

let world, worldAsked;

/** Returns the function that shows a scene on the map. */
export function geoMap(host) {
  const { root, canvas, repaint, show } = surface(host, "Map of the forecast", paint, choosePoint);
  let layout, layoutKey, shownZoom, zoomedFor, onZoom, onPoint, moving;

  /** To as many decimals as tell one pixel from the next. */
  function choosePoint(x, y) {
    const view = d3.zoomTransform(canvas);
    const latitude = layout.latitude.invert(view.invertY(y));
    const east = layout.longitude.invert(view.invertX(x));
    const longitude = east - 360 * Math.round(east / 360);
    const pixelsADegree = view.k * (layout.latitude(0) - layout.latitude(1));
    const decimals = d3.precisionFixed(Math.min(1, 1 / pixelsADegree));
    if (Math.abs(latitude) <= 90) onPoint?.(latitude.toFixed(decimals), longitude.toFixed(decimals));
  }

  function paint(pen, scene, width, height) {
    const key = [scene.placesKey, width, height, Boolean(world)].join();
    if (key !== layoutKey) [layout, layoutKey] = [layOut(scene.places, world, width, height), key];
    const { colours, step } = scene;
    ({ onZoom, onPoint } = scene);
    if (scene.zoom !== shownZoom || key !== zoomedFor) moveTo(scene.zoom, width, height);
    zoomedFor = key;
    const view = d3.zoomTransform(canvas);
    const zoomed = (path) => {
      const moved = new Path2D();
      moved.addPath(path, new DOMMatrix([view.k, 0, 0, view.k, view.x, view.y]));
      return moved;
    };
    const reach = layout.lattice ? Math.max(6, layout.lattice.y.gap * view.k) : CLICK_REACH;
    const markOf = ({ location, x, y }) => {
      const chosen = location === scene.location;
      return { location, step, chosen, reach, x: view.applyX(x), y: view.applyY(y) };
    };
    const marks = layout.points.map(markOf);
    const sites = scene.sites.map(layout.pointOf).map(markOf);
    const lines = zoomed(layout.lines);

    pen.fillStyle = colours.sea;
    pen.fillRect(0, 0, width, height);
    pen.fillStyle = colours.land;
    pen.fill(zoomed(layout.land));
    [pen.strokeStyle, pen.lineWidth] = [faded(colours.muted, 0.5), 0.7];
    pen.stroke(lines);
    drawGraticule(pen, layout, view, width, height, colours);
    const room = Math.sqrt((width * height * view.k) / marks.length);
    const radius = Math.max(1.5, Math.min(8, room / 6));
    if (layout.lattice) {
      drawLattice(pen, layout.lattice, marks.map(scene.colourAt), view);
      [pen.strokeStyle, pen.lineWidth] = [faded("#101828", 0.35), 0.8];
      pen.stroke(lines);
    } else {
      [pen.strokeStyle, pen.lineWidth] = [faded(colours.ink, 0.3), 0.75];
      for (const mark of marks) {
        pen.beginPath();
        pen.arc(mark.x, mark.y, radius, 0, 2 * Math.PI);
        pen.fillStyle = scene.colourAt(mark);
        pen.fill();
        if (radius > 3) pen.stroke();
      }
    }
    // On a field, the marks lie on its colours rather than the theme's.
    const [ink, halo] = layout.lattice ? ["#ffffff", "#101828"] : [colours.ink, colours.card];
    outline(pen, flowArrows(marks, scene.flow), ink, faded(halo, 0.4), 1.4);
    const diamonds = new Path2D();
    for (const { x, y } of sites) diamonds.addPath(new Path2D(`M${x - 5},${y}l5,-5l5,5l-5,5z`));
    outline(pen, diamonds, ink, halo, 1.5);
    const ring = new Path2D();
    const chosen = [...marks, ...sites].find((mark) => mark.chosen);
    if (chosen) ring.arc(chosen.x, chosen.y, (sites.includes(chosen) ? 7 : radius) + 3.5, 0, 2 * Math.PI);
    outline(pen, ring, ink, halo, 2.5);
    return [...marks, ...sites];
  }

  // A plain wheel or one finger scrolls the page; with Ctrl, or two fingers, it moves the map.
  const movesMap = (event) =>
    event.type === "wheel" ? event.ctrlKey : (event.touches?.length ?? 2) > 1 && !event.button;
  const zoom = d3.zoom().scaleExtent([0.25, 200]).filter(movesMap);
  zoom.on("zoom", () => moving || repaint()).on("end", () => moving || tellZoom());

  // The address has the zoom and the map's centre, as shares of its whole, for any size of window.
  function tellZoom() {
    const [view, size] = [d3.zoomTransform(canvas), Math.min(root.clientWidth, root.clientHeight)];
    const middle = [root.clientWidth / 2, root.clientHeight / 2];
    const centre = view.invert(middle).map((at, axis) => (at - middle[axis]) / size);
    const text = [view.k, ...centre].map((part) => +part.toFixed(5)).join("_");
    const zoomed = text === "1_0_0" ? undefined : text;
    if (zoomed !== shownZoom) onZoom((shownZoom = zoomed));
  }
  function moveTo(text, width, height) {
    const [k, x, y] = /^[\d.]+(_-?[\d.]+){2}$/.test(text) ? text.split("_").map(Number) : [1, 0, 0];
    const size = Math.min(width, height);
    const view = d3.zoomIdentity.translate(width / 2, height / 2).scale(k || 1);
    [shownZoom, moving] = [text, true];
    target.call(zoom.transform, view.translate(-width / 2 - x * size, -height / 2 - y * size));
    moving = false;
  }
  const target = d3.select(canvas).call(zoom).style("touch-action", "pan-y");
  const button = (sign, ariaLabel, factor) => {
    const onclick = () => target.call(zoom.scaleBy, factor);
    return el("button", { className: "small", ariaLabel, onclick }, sign);
  };
  root.append(
    el("div", { className: "zoom" }, button("+", "Zoom in", 2), button("−", "Zoom out", 0.5)),
  );

  return (scene) => {
    show(scene);
    if (!scene) return;
    if (world) return;
    worldAsked ??= loadWorld().then(
      (loaded) => (world = loaded),
      () => (worldAsked = null),
    );
    worldAsked.then(repaint);
  };
}
