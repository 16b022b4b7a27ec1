// All series of a variable in one table: searched, filtered, sorted and totalled.

import { useAnswer } from "../answers.js";
import { getJson, streamPath } from "../api.js";
import { matcher, seriesRow } from "../catalog.js";
import { Sparkline } from "../charts/sparkline.js";
import { Downloads, saveAnswer } from "../downloads.js";
import { amountLabel, plural } from "../format.js";
import { usualLength } from "../lengths.js";
import {
  ActionButton,
  Aside,
  Hint,
  Message,
  Pending,
  Problem,
  Table,
  causeOf,
  usePages,
} from "../parts/basics.js";
import { SelectField, TextField, named } from "../parts/fields.js";
import { HorizonPicker, VariablePicker } from "../parts/pickers.js";
import { FILTER, conditions, filtersOf } from "../scopes.js";
import { isStepNumber, periodsFor, wallOf } from "../times.js";
import { html, useEffect, useMemo, useState } from "../ui.js";
import { adjust, go, oneOf } from "../view.js";
import {
  AGGREGATES,
  aggregatesOf,
  amount,
  figureColumns,
  groupColumns,
  loadFigures,
  planned,
  saveTable,
  seriesColumns,
  sortLines,
  sortable,
  sortsByFigure,
} from "./table-columns.js";
import { ThresholdFields, useCrossingColumn } from "./table-crossings.js";

const ROWS_A_PAGE = 25;
const SPARK_STEPS = 42;
// An attribute with more values than this is no list to choose from; the search finds them.
const MOST_CHOICES = 500;
const WHOLE = "none";
const MONTHS_OFFERED = 13;
const MOST_PLAN_COLUMNS = 7;

export function aggregateOf({ view, catalog, variable }, plan) {
  const usual = catalog.addsUp(variable) ? "sum" : "mean";
  return Object.hasOwn(aggregatesOf(plan), view.aggregate) ? view.aggregate : usual;
}

/** The months from the one that has the next step, as the API names them. */
function monthChoices({ origin, step }) {
  if (isStepNumber(origin) || usualLength(step) > usualLength("1mo")) return {};
  const first = d3.utcMonth(wallOf(origin) + 1.02 * usualLength(step));
  const months = d3.utcMonths(first, d3.utcMonth.offset(first, MONTHS_OFFERED));
  const pairs = months.map((month) => ["%Y-%m", "%B %Y"].map((form) => d3.utcFormat(form)(month)));
  return { "": "The horizon", ...Object.fromEntries(pairs) };
}

/** A plan is split by the shortest period that leaves it a few columns. */
function usualPeriod(stream, plan) {
  const few = (period) => wallOf(plan.until) - wallOf(plan.time) < MOST_PLAN_COLUMNS * usualLength(period);
  return plan && Object.keys(periodsFor(stream)).find(few);
}

const periodChoices = (stream) => ({ [WHOLE]: "Nothing", ...periodsFor(stream) });

/** What the view asks for, less what this stream does not have. */
function askedOf(context, plan) {
  const { stream, view, catalog, variable, horizon } = context;
  const filters = filtersOf(context);
  const split = oneOf(view.period ?? usualPeriod(stream, plan), periodChoices(stream));
  const period = split === WHOLE ? null : split;
  const month = (!plan && oneOf(view.month, monthChoices(stream))) || null;
  const groups = [...new Set([view.group, view.then])].filter((name) =>
    catalog.attributes.has(name),
  );
  const aggregate = aggregateOf(context, plan);
  const steps = month ? { from: month, to: month } : { horizon };
  const query = {
    variable,
    ...(plan ? { plan: plan.plan } : steps),
    where: conditions(filters),
    aggregate,
    ...(period ? { period } : { over_steps: true }),
  };
  return { filters, period, month, groups, aggregate, steps, query };
}

/** The lines that the filters and the search leave. Series come from the catalog, at no cost. */
function findLines({ catalog, variable }, { groups, filters, query }, figures, typed) {
  const detail = (id, name) => catalog.places.get(id)?.[name];
  const passes = (id) =>
    seriesRow(catalog, id, variable) &&
    [...filters].every(([name, value]) => detail(id, name) === value);
  const lines = groups.length || query.plan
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

function Controls({ context, asked, typed, onType }) {
  const { filters, groups, period, month, aggregate, query } = asked;
  const { stream, catalog } = context;
  const attributes = [...catalog.attributes].filter(([, values]) => values.length > 1);
  const names = attributes.map(([name]) => name);
  const [periods, months] = [periodChoices(stream), monthChoices(stream)];
  // What was searched for among locations is not among their groups.
  function regroup(changes) {
    onType("");
    go({ ...changes, search: null });
  }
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
            onChoose=${(group) => regroup({ group, then: null })}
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
            value=${period ?? WHOLE}
            onChoose=${(period) => go({ period })}
          />
        `
      }
      <${SelectField}
        label="Show the"
        choices=${aggregatesOf(query.plan)}
        value=${aggregate}
        onChoose=${(aggregate) => go({ aggregate })}
      />
      ${
        !query.plan &&
        Object.keys(months).length > 0 &&
        html`<${SelectField}
          label="Over"
          choices=${months}
          value=${month}
          onChoose=${(month) => go({ month })}
        />`
      }
      ${!query.plan && !month && html`<${HorizonPicker} ...${context} />`}
      ${!query.plan && !groups.length && html`<${ThresholdFields} context=${context} />`}
    </div>
  `;
}

function Total({ context: { stream }, query, columns: [, ...columns], onCell }) {
  const rows = useAnswer(stream, query, (get) => get("/total", query)).data;
  const spell = (row) => [
    query.plan ? planned(row, { where: query.where }, onCell) : amount(row, query.aggregate, stream),
    query.aggregate === "sum" &&
      row?.observed > 0 &&
      html`<small>${amountLabel(row.observed, row.mean)} observed</small>`,
  ];
  const cell = ({ kind, time }) =>
    html`<td class=${kind}>${spell(rows.find((row) => row.time === time))}</td>`;
  if (!rows?.length) return null;
  return html`
    <tfoot>
      <tr>
        <td class="text">All ${plural(rows[0].locations, query.plan ? "location" : "live location")}</td>
        ${columns.map(cell)}
      </tr>
    </tfoot>
  `;
}

/** Of the forecast, or of a `plan`, whose figures lead to `onCell` and which has a `side`. */
export function SeriesTable({ context, plan, onCell, side }) {
  const { stream, view, catalog, variable, horizon } = context;
  const [typed, setTyped] = useState(view.search ?? "");
  useEffect(() => setTyped(view.search ?? ""), [view.search]);
  const asked = askedOf(context, plan);
  const { query, groups, period, aggregate } = asked;
  const grouped = groups.length > 0;
  const crossings = useCrossingColumn(context, !grouped && !plan && { ...asked.steps, where: query.where });
  const naming = grouped
    ? groupColumns(groups)
    : [...seriesColumns(context, plan?.plan), ...(crossings.data ?? [])];

  // The ranges of thousands of series take seconds, so only a page's are asked for where that does.
  const subject = JSON.stringify([query, groups]);
  const needsAll = grouped || Boolean(plan) || sortsByFigure(view.sort);
  const all = useAnswer(stream, needsAll && subject, (get) => loadFigures(get, asked));
  const listed = useMemo(() => {
    const columns = [...naming, ...figureColumns(all.data, asked, stream)];
    return sortLines(findLines(context, asked, all.data, typed), columns, view.sort);
  }, [all.data, crossings.data, catalog, subject, typed, view.sort]);
  const [rows, pager] = usePages(listed, ROWS_A_PAGE, [subject, typed, view.sort].join());
  const ids = grouped || plan ? [] : rows.map(({ keys }) => keys[0]);
  const some = useAnswer(
    stream,
    ids.length > 0 && subject,
    (get) => loadFigures(get, asked, ids),
    ids,
  );
  const sparklines = useSparklineColumn(context, period || asked.month ? [] : ids);

  function contents() {
    const [figures, error] = [all.data ?? some.data, all.error ?? some.error];
    if (!error && !listed.length && !all.busy) return html`<${Message}>No match.<//>`;
    if (error || !figures) return html`<${Pending} answer=${{ error }} />`;
    const [first, ...others] = [...naming, ...figureColumns(figures, asked, stream, onCell)].map(
      (column) => sortable(column, view.sort),
    );
    const columns = [first, ...sparklines, ...others];
    // It is the total of what the filters leave, whatever the search.
    const totalled = !typed && listed.length > 1;
    const notes = [
      plan
        ? `Each figure is the planned ${AGGREGATES[aggregate].toLowerCase()}.`
        : `Each figure is the forecast ${AGGREGATES[aggregate].toLowerCase()}, with its 80% range.`,
      (period || asked.month) && "A period that has begun includes what was observed.",
      crossings.data && "The odds are even that the threshold is passed by the time given; the chance is for all steps.",
    ];
    return html`
      ${crossings.error && html`<${Problem}>${causeOf(crossings.error)}<//>`}
      <${Table} columns=${columns} rows=${rows} busy=${all.busy || crossings.busy}>
        ${totalled && html`<${Total} ...${{ context, query, columns, onCell }} />`}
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
  const saveAll = () =>
    saveAnswer(stream, { route: "/forecast", query: { horizon }, name: ["all-forecasts"] });
  const answer = {
    route: grouped ? "/total" : "/forecast",
    query: { ...query, ...(grouped ? { group_by: groups } : { in_totals: true }) },
    name: [plan?.plan ?? variable, ...groups.map((name) => `by-${name}`), aggregate],
  };
  const size = listed.length > 0 && plural(listed.length, grouped ? "group" : "series");
  const table = html`
    <section id="table" class="card" aria-label=${plan ? "The plan" : "All series"}>
      <header>
        <h2>${variable}<${Aside} text=${size} /></h2>
        ${
          size &&
          !plan &&
          html`<${ActionButton} key=${subject} small work=${saveThis}>Download this table<//>`
        }
        ${size && html`<${Downloads} ...${{ stream, answer }} formats=${plan ? undefined : ["xlsx"]} />`}
        ${!plan && html`<${ActionButton} key=${horizon} small work=${saveAll}>Download every forecast<//>`}
      </header>
      ${contents()}
    </section>
  `;
  return html`
    <${Controls} context=${context} asked=${asked} typed=${typed} onType=${setTyped} />
    ${side ? html`<div class="split side-first">${table}${side}</div>` : table}
  `;
}
