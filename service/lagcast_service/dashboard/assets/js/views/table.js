// All series of a variable in one table: searched, filtered, sorted and totalled.

import { useAnswer } from "../answers.js";
import { getJson, streamPath } from "../api.js";
import { matcher, seriesRow } from "../catalog.js";
import { Sparkline } from "../charts/sparkline.js";
import { saveAnswer } from "../downloads.js";
import { plural } from "../format.js";
import { DAY, usualLength } from "../lengths.js";
import { ActionButton, Aside, Hint, Message, Pending, Table, usePages } from "../parts/basics.js";
import { SelectField, TextField, named } from "../parts/fields.js";
import { HorizonPicker, VariablePicker } from "../parts/pickers.js";
import { isStepNumber } from "../times.js";
import { html, useMemo, useState } from "../ui.js";
import { adjust, go, oneOf } from "../view.js";
import {
  AGGREGATES,
  FILTER,
  amount,
  figureColumns,
  groupColumns,
  loadFigures,
  saveTable,
  seriesColumns,
  sortLines,
  sortable,
  sortsByFigure,
} from "./table-columns.js";

const ROWS_A_PAGE = 25;
const SPARK_STEPS = 42;
// An attribute with more values than this is no list to choose from; the search finds them.
const MOST_CHOICES = 500;
const PERIODS = { "1d": "Day", "1w": "Week", "1mo": "Month", "3mo": "Quarter", "1y": "Year" };

function periodChoices({ origin, step }) {
  const fits = ([period]) =>
    !isStepNumber(origin) && usualLength(period) + DAY / 2 >= usualLength(step);
  return { "": "Nothing", ...Object.fromEntries(Object.entries(PERIODS).filter(fits)) };
}

/** What the view asks for, less what this stream does not have. */
function askedOf({ stream, view, catalog, variable, horizon }) {
  const filters = [...catalog.attributes]
    .map(([name, values]) => [name, values.find((value) => value === view[FILTER + name])])
    .filter(([, value]) => value != null);
  const period = oneOf(view.period, periodChoices(stream)) || null;
  const groups = [...new Set([view.group, view.then])].filter((name) =>
    catalog.attributes.has(name),
  );
  const aggregate = oneOf(view.aggregate, AGGREGATES);
  const where = filters.map(([name, value]) => `${name}:${value}`);
  const query = {
    variable,
    horizon,
    where,
    aggregate,
    ...(period ? { period } : { over_steps: true }),
  };
  return { filters: new Map(filters), period, groups, aggregate, query };
}

/** The lines that the filters and the search leave. Series come from the catalog, at no cost. */
function findLines({ catalog, variable }, { groups, filters }, figures, typed) {
  const detail = (id, name) => catalog.places.get(id)?.[name];
  const passes = (id) =>
    seriesRow(catalog, id, variable) &&
    [...filters].every(([name, value]) => detail(id, name) === value);
  const lines = groups.length
    ? (figures?.lines ?? [])
    : catalog.locations.filter(passes).map((id) => ({ keys: [id] }));
  const searched = groups.length ? [] : [...catalog.attributes.keys()];
  const textOf = ({ keys }) =>
    [...keys, ...searched.map((name) => detail(keys[0], name))].join(" ");
  const matches = matcher(typed);
  return typed ? lines.filter((line) => matches(textOf(line))) : lines;
}

function useSparklineColumn({ stream, variable, horizon }, location) {
  const byLocation = (rows) => d3.group(rows, (row) => row.location);
  const load = (get) =>
    Promise.all([
      get("/history", { location, variable, steps: SPARK_STEPS }).then(byLocation),
      get("/forecast", { location, variable, horizon }).then(byLocation),
    ]);
  const [past, future] =
    useAnswer(stream, location.length > 0 && [variable, horizon], load, location).data ?? [];
  const cell = ({ keys: [id] }) =>
    html`<${Sparkline} past=${past?.get(id)} future=${future?.get(id)} />`;
  return location.length ? [{ name: "Recent and forecast", kind: "extra spark", cell }] : [];
}

function Controls({ context, asked: { filters, groups, period, aggregate }, typed, onType }) {
  const { stream, catalog } = context;
  const attributes = [...catalog.attributes].filter(([, values]) => values.length > 1);
  const names = attributes.map(([name]) => name);
  const periods = periodChoices(stream);
  const filter = ([name, values]) =>
    values.length <= MOST_CHOICES &&
    html`<${SelectField}
      label=${name}
      choices=${[["", "All"], ...named(values)]}
      value=${filters.get(name)}
      onChoose=${(value) => go({ [FILTER + name]: value })}
    />`;
  return html`
    <div class="controls">
      <${TextField}
        label="Search"
        type="search"
        kind="wide"
        value=${typed}
        onType=${onType}
        onChange=${({ target }) => adjust({ search: target.value })}
      />
      <${VariablePicker} ...${context} anywhere />
      ${attributes.map(filter)}
      ${
        names.length > 0 &&
        html`
          <${SelectField}
            label="Group by"
            kind="apart"
            choices=${[["", "Nothing"], ...named(names)]}
            value=${groups[0]}
            onChoose=${(group) => go({ group, then: null })}
          />
        `
      }
      ${
        groups.length > 0 &&
        names.length > 1 &&
        html`
          <${SelectField}
            label="Then by"
            choices=${[["", "Nothing"], ...named(names.filter((name) => name !== groups[0]))]}
            value=${groups[1]}
            onChoose=${(then) => go({ then })}
          />
        `
      }
      ${
        Object.keys(periods).length > 1 &&
        html`
          <${SelectField}
            label="Split by"
            choices=${periods}
            value=${period}
            onChoose=${(period) => go({ period })}
          />
        `
      }
      <${SelectField}
        label="Show the"
        choices=${AGGREGATES}
        value=${aggregate}
        onChoose=${(aggregate) => go({ aggregate })}
      />
      <${HorizonPicker} ...${context} />
    </div>
  `;
}

function Total({ context: { stream }, query, columns: [, ...columns] }) {
  const rows = useAnswer(stream, query, (get) => get("/total", query)).data;
  const cell = ({ kind, time }) =>
    html`<td class=${kind}>${amount(rows.find((row) => row.time === time))}</td>`;
  if (!rows?.length) return null;
  return html`
    <tfoot>
      <tr>
        <td class="text">All ${plural(rows[0].locations, "live location")}</td>
        ${columns.map(cell)}
      </tr>
    </tfoot>
  `;
}

export function AllSeries({ context }) {
  const { stream, view, catalog, variable, horizon } = context;
  const [typed, setTyped] = useState(view.search ?? "");
  const asked = askedOf(context);
  const { query, groups, period, aggregate } = asked;
  const grouped = groups.length > 0;
  const naming = grouped ? groupColumns(groups) : seriesColumns(context);

  // The ranges of thousands of series take seconds, so only a page's are asked for where that does.
  const subject = JSON.stringify([query, groups]);
  const needsAll = grouped || sortsByFigure(view.sort);
  const all = useAnswer(stream, needsAll && subject, (get) => loadFigures(get, asked));
  const listed = useMemo(() => {
    const columns = [...naming, ...figureColumns(all.data, asked, stream.step)];
    return sortLines(findLines(context, asked, all.data, typed), columns, view.sort);
  }, [all.data, catalog, subject, typed, view.sort]);
  const [rows, pager] = usePages(listed, ROWS_A_PAGE, [subject, typed, view.sort].join());
  const ids = grouped ? [] : rows.map(({ keys }) => keys[0]);
  const some = useAnswer(
    stream,
    ids.length > 0 && subject,
    (get) => loadFigures(get, asked, ids),
    ids,
  );
  const sparklines = useSparklineColumn(context, period ? [] : ids);

  function contents() {
    const [figures, error] = [all.data ?? some.data, all.error ?? some.error];
    if (!error && !listed.length && !all.busy) return html`<${Message}>No match.<//>`;
    if (error || !figures) return html`<${Pending} answer=${{ error }} />`;
    const [first, ...others] = [...naming, ...figureColumns(figures, asked, stream.step)].map(
      (column) => sortable(column, view.sort),
    );
    const columns = [first, ...sparklines, ...others];
    // It is the total of what the filters leave, whatever the search.
    const totalled = !typed && listed.length > 1;
    const notes = [
      `Each figure is the forecast ${AGGREGATES[aggregate].toLowerCase()}, with its 80% range.`,
      period && "A period that has begun includes what was observed.",
    ];
    return html`
      <${Table} columns=${columns} rows=${rows} busy=${all.busy}>
        ${totalled && html`<${Total} ...${{ context, query, columns }} />`}
      <//>
      ${pager}
      <${Hint} text=${notes} />
    `;
  }

  async function saveThis() {
    const get = (route, query) => getJson(streamPath(stream.name, route), query);
    const figures = all.data ?? (await loadFigures(get, asked));
    saveTable(context, asked, naming, figures, listed);
  }
  const saveAll = () => saveAnswer(stream, "/forecast", { horizon }, ["all-forecasts"]);
  const size = listed.length > 0 && plural(listed.length, grouped ? "group" : "series");
  return html`
    <${Controls} context=${context} asked=${asked} typed=${typed} onType=${setTyped} />
    <section id="table" class="card" aria-label="All series">
      <header>
        <h2>${variable}<${Aside} text=${size} /></h2>
        ${size && html`<${ActionButton} key=${subject} small work=${saveThis}>Download this table<//>`}
        <${ActionButton} key=${horizon} small work=${saveAll}>Download every forecast<//>
      </header>
      ${contents()}
    </section>
  `;
}
