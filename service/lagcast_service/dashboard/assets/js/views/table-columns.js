// The table of all series: its figures, and the columns that show, sort and download them.
// A line of it is a series or a group, known by its `keys`: a location, or its attributes' values.

import { BasisBadge } from "../basis.js";
import { seriesRow } from "../catalog.js";
import { saveRows } from "../downloads.js";
import { byName, count, number } from "../format.js";
import { Badge } from "../parts/basics.js";
import { timeLabel } from "../times.js";
import { html } from "../ui.js";
import { adjust, changed } from "../view.js";

export const AGGREGATES = { sum: "Sum", mean: "Average" };
export const FILTER = "where.";
// An attribute with one of these names comes back in the column `group`.
const ANSWER_COLUMNS =
  /^(origin|time|until|variable|locations|observed|gaps|mean|q\d\d|simple|basis|step)$/;

/** Of all lines, or of some locations: the `periods`, the `lines`, and each line's row in each. */
export async function loadFigures(get, { groups, query }, location) {
  const rows = await (groups.length
    ? get("/total", { ...query, group_by: groups })
    : get("/forecast", { ...query, location }));
  const column = (row, name) => (ANSWER_COLUMNS.test(name) && "group" in row ? "group" : name);
  const keysOf = (row) =>
    groups.length ? groups.map((name) => row[column(row, name)]) : [row.location];
  const byLine = d3.group(rows, (row) => JSON.stringify(keysOf(row)));
  const lines = [...byLine.values()].map(([row]) => ({ keys: keysOf(row), size: row.locations }));
  return {
    periods: d3.sort(new Map(rows.map((row) => [row.time, row])).values(), (row) => row.time),
    lines: groups.length ? lines.sort((a, b) => byName(a.keys.join(" "), b.keys.join(" "))) : lines,
    rowOf: ({ keys }, time) => byLine.get(JSON.stringify(keys))?.find((row) => row.time === time),
  };
}

const opening = (changes, text) => html`<a href=${changed(changes)}>${text}</a>`;

const numberColumn = (id, name, value, spell) => ({
  id,
  name,
  value,
  kind: "extra",
  cell: (line) => spell(value(line)),
});

/** Besides what a table needs, a column has an `id` and a `value(line)` to sort and download. */
export function seriesColumns({ catalog, variable }) {
  const known = ({ keys }) => seriesRow(catalog, keys[0], variable);
  const cell = (line) => html`
    ${opening({ tab: null, location: line.keys[0], variable }, line.keys[0])}
    ${
      known(line).subtotal &&
      html`<${Badge} tone="plain" label="A total" title="It is the sum of others, so totals leave it out" />`
    }
    ${!known(line).live && html`<${Badge} tone="plain" label="Silent" />`}
  `;
  return [
    { id: "name", name: "Location", kind: "text", value: (line) => line.keys[0], cell },
    numberColumn("last", "Last observed", (line) => known(line).last_value, number),
  ];
}

/** A group's name leads to its members. */
export function groupColumns(groups) {
  const members = (keys) => ({
    ...Object.fromEntries(groups.map((name, at) => [FILTER + name, keys[at]])),
    group: null,
    then: null,
  });
  const named = (name, at) => ({
    id: `group${at}`,
    name,
    kind: "text",
    value: ({ keys }) => keys[at],
    cell: ({ keys }) =>
      keys.includes(null) ? (keys[at] ?? "None") : opening(members(keys), keys[at]),
  });
  return [...groups.map(named), numberColumn("size", "Locations", (line) => line.size, count)];
}

function periodName({ time, until }, period, step) {
  if (!period) return [...new Set([time, until])].map((end) => timeLabel(end, step)).join(" to ");
  if (period === "1w") return `Week of ${timeLabel(time, "1w").replace(/ \d+$/, "")}`;
  if (period === "3mo") return `Q${Math.ceil(time.slice(5, 7) / 3)} ${time.slice(0, 4)}`;
  return timeLabel(time, period);
}

/** A forecast with its 80% range below, or nothing while it is on its way. */
export function amount(row) {
  if (!row) return null;
  const { mean, q10, q90, basis } = row;
  const spell = (value) => number(value, Math.max(Math.abs(mean), q90 - q10));
  return [
    spell(mean),
    mean != null && html`<small>${spell(q10)} to ${spell(q90)}</small>`,
    // A silent series has its badge beside its name.
    basis !== "silent" && html`<small><${BasisBadge} basis=${basis} /></small>`,
  ];
}

export function figureColumns(figures, { period, aggregate }, step) {
  const column = (each, at) => ({
    id: String(at),
    name: `${period ? "" : `${AGGREGATES[aggregate]}, `}${periodName(each, period, step)}`,
    kind: "amount",
    time: each.time,
    value: (line) => figures.rowOf(line, each.time)?.mean,
    cell: (line) => amount(figures.rowOf(line, each.time)),
  });
  return figures?.periods.map(column) ?? [];
}

export const sortsByFigure = (sort) => /^-?\d+$/.test(sort);

/** `sort` is a column's id, after a minus for descending. Lines without a value come last. */
export function sortLines(lines, columns, sort) {
  const column = columns.find(({ id }) => id === sort?.replace(/^-/, ""));
  if (!column) return lines;
  const compare = column.kind === "text" ? byName : d3.ascending;
  const sign = sort.startsWith("-") ? -1 : 1;
  const valued = lines.map((line) => ({ line, value: column.value(line) }));
  const known = valued.filter(({ value }) => value != null);
  known.sort((a, b) => sign * compare(a.value, b.value));
  return [...known, ...valued.filter(({ value }) => value == null)].map(({ line }) => line);
}

export function sortable(column, sort) {
  const order = { [column.id]: "ascending", [`-${column.id}`]: "descending" }[sort];
  const descends = order ? order === "ascending" : column.kind !== "text";
  const name = html`<button
    class="sort"
    onClick=${() => adjust({ sort: `${descends ? "-" : ""}${column.id}` })}
  >
    ${column.name}
  </button>`;
  return { ...column, name, order };
}

export function saveTable({ stream, catalog, variable }, asked, naming, figures, lines) {
  const { groups, aggregate } = asked;
  const attributes = groups.length ? [] : [...catalog.attributes.keys()];
  const periods = figureColumns(figures, asked, stream.step);
  const heading = [
    ...naming.map(({ name }) => name),
    ...attributes,
    ...periods.flatMap(({ name }) => [name, `${name}, 80% from`, `${name}, 80% to`]),
  ];
  const cells = (line) => [
    ...naming.map(({ value }) => value(line)),
    ...attributes.map((name) => catalog.places.get(line.keys[0])?.[name]),
    ...periods
      .map(({ time }) => figures.rowOf(line, time))
      .flatMap((row) => [row?.mean, row?.q10, row?.q90]),
  ];
  const nameParts = [variable, ...groups.map((name) => `by-${name}`), aggregate];
  saveRows(stream, [heading, ...lines.map(cells)], nameParts);
}
