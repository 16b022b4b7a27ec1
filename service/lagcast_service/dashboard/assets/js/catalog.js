// What a stream holds: its series, what is known about their locations, and its inputs.

import { byName } from "./format.js";

const COORDINATES = ["latitude", "longitude"];

// A sum of levels, such as temperatures or the space used on disks, means nothing. An average is
// never wrong, so that is shown unless a variable is known to be an amount.
const AMOUNTS = new RegExp(
  "^(sales?|sold|units?|qty|quantity|demand|orders?|revenue|turnover|spend|costs?|amount|volume|" +
    "count|customers|guests|visit(or)?s|calls|trips|rides|rentals|passengers|tickets|bookings|" +
    "shipments|cases|views|requests|kwh|mwh|energy|consumption|rain(fall)?|umsatz|absatz|menge)$",
);
const RATIOS = /^(price|per|rate|share|pct|percent|avg|average|mean|index|stock|inventory)$/;

function namesAnAmount(variable) {
  const words = wordsOf(variable.replace(/(\p{Ll})(\p{Lu})/gu, "$1 $2"));
  return words.some((word) => AMOUNTS.test(word)) && !words.some((word) => RATIOS.test(word));
}

const sorted = (ids) => [...new Set(ids)].sort(byName);

export async function loadCatalog(get) {
  const [series, places, { settings, input_labels }] = await Promise.all([
    get("/series"),
    get("/locations"),
    get(""),
  ]);
  const byLocation = d3.group(series, (row) => row.location);
  const present = places.filter((place) => byLocation.has(place.location));
  const isMapped = (place) => COORDINATES.every((name) => place[name] != null);
  const attributes = Object.keys(present[0] ?? {})
    .filter((name) => name !== "location" && !COORDINATES.includes(name))
    .map((name) => [name, sorted(present.flatMap((place) => place[name] ?? []))])
    .filter(([, values]) => values.length);
  return {
    byLocation,
    locations: sorted(byLocation.keys()),
    variables: sorted(series.map((row) => row.variable)),
    places: new Map(present.map((place) => [place.location, place])),
    mapped: present.filter(isMapped),
    sites: places.filter((place) => !byLocation.has(place.location) && isMapped(place)),
    attributes: new Map(attributes),
    inputs: settings.known_ahead ?? [],
    labels: new Map(Object.entries(input_labels)),
    horizon: settings.horizon,
    addsUp: (variable) => settings.aggregate === "sum" || namesAnAmount(variable),
  };
}

export const seriesRow = (catalog, location, variable) =>
  catalog.byLocation.get(location)?.find((row) => row.variable === variable);

export const variablesAt = (catalog, location) =>
  sorted(catalog.byLocation.get(location).map((row) => row.variable));

/** The series that a view names, or else the nearest live one that exists. */
export function chooseSeries(catalog, view) {
  const asked = catalog.byLocation.get(view.location);
  const rows = asked ?? catalog.locations.flatMap((id) => catalog.byLocation.get(id));
  const merit = (row) => 2 * (row.variable === view.variable) + row.live;
  const { location, variable } = d3.greatest(rows, merit);
  return { location, variable };
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const wordsOf = (text) => folded(text).match(/[\p{L}\p{N}]+/gu) ?? [];

/** A test for texts that hold every word typed, in any order, case or accent. */
export function matcher(typed) {
  const words = wordsOf(typed);
  const parts = words.length ? words : [folded(typed.trim())];
  return (text) => {
    const plain = folded(text);
    return parts.every((part) => plain.includes(part));
  };
}

/** "camden tea" finds "Camden/tea". An exact match comes first, then those with the very words. */
export function search(ids, typed) {
  const words = wordsOf(typed);
  const found = ids.filter(matcher(typed));
  const closeness = (id) => {
    const own = wordsOf(id);
    return id === typed
      ? Infinity
      : words.filter((word) => own.includes(word)).length / (own.length || 1);
  };
  return typed ? d3.sort(found, (id) => -closeness(id)) : found;
}
