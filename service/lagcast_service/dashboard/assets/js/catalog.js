// The series that a stream has.

/** Which locations have which variables, from the rows of /series. */
export function buildCatalog(series) {
  const order = new Intl.Collator(undefined, { numeric: true }).compare;
  const byLocation = d3.group(series, (row) => row.location);
  const sorted = (ids) => [...new Set(ids)].sort(order);
  return {
    byLocation,
    locations: sorted(byLocation.keys()),
    variables: sorted(series.map((row) => row.variable)),
  };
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
