// The table of all series: its figures, and the columns that show, sort and download them.
// A line of it is a series or a group, known by its `keys`: a location, or its attributes' values.

import { BasisBadge } from "../basis.js";
import { seriesRow } from "../catalog.js";
import { saveRows } from "../downloads.js";
import { amountLabel, byName, count, number, plural } from "../format.js";
import { Badge } from "../parts/basics.js";
import { FILTER, conditions } from "../scopes.js";
import { needsYears, periodLabel, rangeLabel, timeLabel } from "../times.js";
import { html } from "../ui.js";
import { adjust, changed } from "../view.js";

const SUMS = { sum: "Sum", mean: "Average" };
export const AGGREGATES = { ...SUMS, max: "Maximum", min: "Minimum" };

/** A plan keeps no sample paths, and so has no peaks. */
export const aggregatesOf = (plan) => (plan ? SUMS : AGGREGATES);

// An attribute with one of these names comes back in the column `group`.
const ANSWER_COLUMNS =
  /^(origin|time|until|variable|locations|observed|estimated|gaps|mean|(time_)?q\d\d|simple|basis|step|original)$/;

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
    lines: lines.sort((a, b) => byName(a.keys.join(" "), b.keys.join(" "))),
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
export function seriesColumns({ catalog, variable }, plan) {
  const known = ({ keys }) => seriesRow(catalog, keys[0], variable) ?? { live: true };
  const cell = (line) => html`
    ${opening({ tab: null, location: line.keys[0], variable, plan }, line.keys[0])}
    ${
      known(line).subtotal &&
      html`<${Badge} tone="plain" label="A total" title="It is the sum of others, so totals leave it out" />`
    }
    ${!known(line).live && html`<${Badge} tone="plain" label="Silent" />`}
  `;
  return [
    { id: "name", name: "Location", kind: "text", value: (line) => line.keys[0], cell },
    ...(plan ? [] : [numberColumn("last", "Last observed", (line) => known(line).last_value, number)]),
  ];
}

/** A group's name leads to its members. */
export function groupColumns(groups) {
  const members = (keys) => ({
    ...Object.fromEntries(groups.map((name, at) => [FILTER + name, keys[at]])),
    group: null,
    search: null,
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

/** A plan may end within a period, so its columns say which steps they have. */
function periodName({ time, until }, { period, aggregate, query }, stream) {
  const options = { year: needsYears(stream, until) };
  if (query.plan) return rangeLabel(time, until, stream.step, options);
  if (period) return periodLabel(time, period, options);
  const ends = [...new Set([time, until])].map((end) => timeLabel(end, stream.step, options));
  return `${AGGREGATES[aggregate]}, ${ends.join(" to ")}`;
}

/** Says so if a figure rests on estimates of missing readings. */
function gapsBadge({ gaps, estimated, mean }, aggregate) {
  const label = aggregate === "sum" ? `${amountLabel(estimated, mean)} estimated` : "Gaps estimated";
  const title = `It includes estimates of ${plural(gaps, "missing reading")}`;
  return gaps > 0 && html`<small><${Badge} tone="plain" ...${{ label, title }} /></small>`;
}

/** A forecast with its 80% range below, or nothing while it is on its way. */
export function amount(row, aggregate, stream) {
  if (!row) return null;
  const { mean, q10, q90, time_q50, basis } = row;
  const spell = (value) => number(value, Math.max(Math.abs(mean), q90 - q10));
  return [
    spell(mean),
    mean != null && html`<small>${spell(q10)} to ${spell(q90)}</small>`,
    time_q50 != null && html`<small>around ${timeLabel(time_q50, stream.step)}</small>`,
    gapsBadge(row, aggregate),
    // A silent series has its badge beside its name.
    basis !== "silent" && html`<small><${BasisBadge} basis=${basis} /></small>`,
  ];
}

/** A plan's figure, with what it was before any override. It is a button if it can be overridden. */
export function planned(row, scope, onCell) {
  if (!row) return null;
  const { time: from, until: to, mean, original, basis } = row;
  const [now, before] = [mean, original].map((value) => amountLabel(value, Math.abs(original) || mean));
  const figure = [now, now !== before && html`<small>was ${before}</small>`];
  const kind = `cell ${now === before ? "" : "overridden"}`;
  return [
    onCell && scope
      ? html`<button class=${kind} title="Override" onClick=${() => onCell({ scope, from, to })}>
          ${figure}
        </button>`
      : html`<span class=${kind}>${figure}</span>`,
    basis !== "silent" && html`<small><${BasisBadge} basis=${basis} /></small>`,
  ];
}

export function figureColumns(figures, asked, stream, onCell) {
  const { groups, query } = asked;
  // A group of the locations that lack an attribute cannot be named in an override.
  const scopeOf = ({ keys }) =>
    groups.length
      ? !keys.includes(null) && { where: [...new Set([...query.where, ...conditions(d3.zip(groups, keys))])] }
      : { location: keys[0] };
  const spell = (line, row) =>
    query.plan ? planned(row, scopeOf(line), onCell) : amount(row, query.aggregate, stream);
  const column = (each, at) => ({
    id: String(at),
    name: periodName(each, asked, stream),
    kind: "amount",
    time: each.time,
    value: (line) => figures.rowOf(line, each.time)?.mean,
    cell: (line) => spell(line, figures.rowOf(line, each.time)),
  });
  return figures?.periods.map(column) ?? [];
}

export const sortsByFigure = (sort) => /^-?\d+$/.test(sort);

/**
 * `sort` is a column's id, after a minus for descending. Lines without a value come last. A column
 * with a `rank(line)` is sorted by that.
 */
export function sortLines(lines, columns, sort) {
  const column = columns.find(({ id }) => id === sort?.replace(/^-/, ""));
  if (!column) return lines;
  const compare = column.kind === "text" ? byName : d3.ascending;
  const sign = sort.startsWith("-") ? -1 : 1;
  const valued = lines.map((line) => ({ line, value: (column.rank ?? column.value)(line) }));
  const known = valued.filter(({ value }) => value != null);
  known.sort((a, b) => sign * compare(a.value, b.value));
  return [...known, ...valued.filter(({ value }) => value == null)].map(({ line }) => line);
}

export function sortable(column, sort) {
  const order = { [column.id]: "ascending", [`-${column.id}`]: "descending" }[sort];
  const descends = order ? order === "ascending" : column.kind !== "text" && !column.rank;
  const name = html`<button
    class="sort"
    onClick=${() => adjust({ sort: `${descends ? "-" : ""}${column.id}` })}
  >
    ${column.name}
  </button>`;
  return { ...column, name, order };
}

/** Each column adds up to its total, so a series that totals leave out has no forecast here. */
export function saveTable({ stream, catalog, variable }, asked, naming, figures, lines) {
  const { groups, aggregate } = asked;
  const attributes = groups.length ? [] : [...catalog.attributes.keys()];
  const periods = figureColumns(figures, asked, stream);
  const heading = [
    ...naming.map(({ name }) => name),
    ...attributes,
    ...periods.flatMap(({ name }) => [name, `${name}, 80% from`, `${name}, 80% to`]),
  ];
  const known = (line) => !groups.length && seriesRow(catalog, line.keys[0], variable);
  const leftOut = (line) => (known(line)?.subtotal ? "a total" : known(line)?.live === false && "silent");
  const noted = lines.some(leftOut);
  const numbers = (line, row) =>
    leftOut(line)
      ? [leftOut(line) === "silent" && aggregate === "sum" ? row?.observed : null, null, null]
      : [row?.mean, row?.q10, row?.q90];
  const cells = (line) => [
    ...naming.map(({ value }) => value(line)),
    ...attributes.map((name) => catalog.places.get(line.keys[0])?.[name]),
    ...periods.flatMap(({ time }) => numbers(line, figures.rowOf(line, time))),
    ...(noted ? [leftOut(line) || null] : []),
  ];
  const nameParts = [variable, ...groups.map((name) => `by-${name}`), aggregate];
  if (noted) heading.push("Not in the total, as it is");
  saveRows(stream, [heading, ...lines.map(cells)], nameParts);
}
