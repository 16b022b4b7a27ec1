// Puts locations, coasts and borders on one flat plane that fits the canvas.

const MARGIN = 20;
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

/** The usual distance between the distinct values, and how many there are. */
function spacing(values) {
  const distinct = d3.sort(new Set(values.map((value) => Math.round(value * 100) / 100)));
  return [d3.median(d3.pairs(distinct, (a, b) => b - a)), distinct.length];
}

/** The size of a cell when the points fill a regular grid, otherwise null. */
function latticeCell(points) {
  const [[w, columns], [h, rows]] = ["x", "y"].map((axis) => spacing(points.map((p) => p[axis])));
  return Math.min(columns, rows) >= 3 && columns * rows <= 2.5 * points.length ? [w, h] : null;
}

/** `places` are rows of /locations. Longitudes may run to 180 or to 360, and across either. */
export function layOut(places, world, width, height) {
  const coordinates = places.map((place) => [place.longitude, place.latitude]);
  const cloud = { type: "MultiPoint", coordinates };
  const [[west, south], [east, north]] = d3.geoBounds(cloud);
  const span = (((east - west) % 360) + 360) % 360;
  const latitude = (south + north) / 2;
  // Plain longitude and latitude keep a grid's cells rectangles; this keeps shapes true mid-map.
  const squeeze = Math.max(0.2, Math.cos((latitude * Math.PI) / 180));
  const pixelsADegree = Math.min(
    (width - 2 * MARGIN) / (squeeze * Math.max(span, LEAST_SPAN)),
    (height - 2 * MARGIN) / Math.max(north - south, LEAST_SPAN),
  );
  const projection = d3
    .geoProjection((x, y) => [x * squeeze, y])
    .rotate([-(west + span / 2), 0])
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
  const points = places.map(({ location }, at) => {
    const [x, y] = projection(coordinates[at]);
    return { location, x, y };
  });
  return {
    points,
    cell: latticeCell(points),
    land: trace(world?.land),
    lines: trace(world?.lines),
  };
}
