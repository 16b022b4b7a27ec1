// The series that a stream has.

import { getJson, streamPath, unlessRefused } from "./api.js";

// Series can be swapped for others without their number changing.
const RECHECK_MILLISECONDS = 30_000;

let known = {};

/** Which locations have which variables, from the rows of /series. */
function build(series) {
  const order = new Intl.Collator(undefined, { numeric: true }).compare;
  const byLocation = d3.group(series, (row) => row.location);
  const sorted = (ids) => [...new Set(ids)].sort(order);
  return {
    byLocation,
    locations: sorted(byLocation.keys()),
    variables: sorted(series.map((row) => row.variable)),
  };
}

/** The stream's catalog, or null until it has come. `onLoaded` runs when a newer one arrives. */
export function catalogOf({ name, version, series, live_series }, onLoaded) {
  const size = JSON.stringify([name, series, live_series]);
  const due = version !== known.version && performance.now() > known.at + RECHECK_MILLISECONDS;
  if (size !== known.size || due) {
    const catalog = name === known.name ? known.catalog : null;
    const entry = (known = { name, version, size, catalog, at: performance.now() });
    unlessRefused(getJson(streamPath(name, "/series")), []).then(
      (rows) => {
        entry.catalog = rows.length ? build(rows) : null;
        onLoaded();
      },
      () => (entry.size = null),
    );
  }
  return known.catalog;
}

/** The series that a view names, or else the nearest live one that exists. */
export function chooseSeries(catalog, view) {
  const asked = catalog.byLocation.get(view.location);
  const rows = asked ?? catalog.locations.flatMap((id) => catalog.byLocation.get(id));
  const merit = (row) => 2 * (row.variable === view.variable) + row.live;
  const { location, variable } = d3.greatest(rows, merit);
  return { location, variable };
}

export const isLive = (catalog, location, variable) =>
  catalog.byLocation.get(location)?.some((row) => row.variable === variable && row.live) ?? true;
