// Puts locations, coasts and borders on one flat plane that fits the canvas.

import { findLattice } from "./lattice.js";

const LEAST_SPAN = 0.02;

/** Coasts and borders, fetched when a map first needs them. */
export async function loadWorld() {
  const response = await fetch(
    new URL("../../vendor/world-atlas/countries-50m.json", import.meta.url),
  );
  const atlas = await response.json();
  return {
    land: topojson.feature(atlas, atlas.objects.land),
    lines: topojson.mesh(atlas, atlas.objects.countries),
  };
}

/** The western end and the width of the least span that holds all the longitudes. */
function narrowestArc(longitudes) {
  const sorted = d3.sort(longitudes.map((degrees) => (degrees + 360) % 360));
  const [from, to] = d3.greatest(d3.pairs([...sorted, sorted[0] + 360]), ([a, b]) => b - a);
  return [to % 360, 360 - (to - from)];
}

/** `places` are rows of /locations. Longitudes may run to 180 or to 360, and across either. */
export function layOut(places, world, width, height) {
  const [west, span] = narrowestArc(places.map((place) => place.longitude));
  const [south, north] = d3.extent(places, (place) => place.latitude);
  const [middle, latitude] = [west + span / 2, (south + north) / 2];
  // Plain longitude and latitude keep a grid's cells rectangles; this keeps shapes true mid-map.
  const squeeze = Math.max(0.2, Math.cos((latitude * Math.PI) / 180));
  // A few locations get more of their surroundings.
  const margin = 14 + Math.min(width, height) * Math.min(0.15, 0.8 / Math.sqrt(places.length));
  const pixelsADegree = Math.min(
    (width - 2 * margin) / (squeeze * Math.max(span, LEAST_SPAN)),
    (height - 2 * margin) / Math.max(north - south, LEAST_SPAN),
  );
  const projection = d3
    .geoProjection((x, y) => [x * squeeze, y])
    .rotate([-middle, 0])
    .center([0, latitude])
    .scale((pixelsADegree * 180) / Math.PI)
    .translate([width / 2, height / 2])
    .precision(0)
    .clipExtent([
      [-2 * width, -2 * height],
      [3 * width, 3 * height],
    ]);
  const trace = (shape) => {
    const path = new Path2D();
    if (shape) d3.geoPath(projection, path)(shape);
    return path;
  };
  function pointOf(place) {
    const [x, y] = projection([place.longitude, place.latitude]);
    return { location: place.location, x, y };
  }
  const points = places.map(pointOf);
  return {
    points,
    pointOf,
    longitude: d3.scaleLinear(
      [middle, middle + 1],
      [width / 2, width / 2 + squeeze * pixelsADegree],
    ),
    latitude: d3.scaleLinear([latitude, latitude + 1], [height / 2, height / 2 - pixelsADegree]),
    lattice: findLattice(points),
    land: trace(world?.land),
    lines: trace(world?.lines),
  };
}
