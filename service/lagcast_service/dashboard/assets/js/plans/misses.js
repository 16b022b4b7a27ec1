// How far off a plan was, beside its rivals; and when, where and why it missed.

import { useModelAnswer } from "../answers.js";
import { Legend, TimeChart } from "../charts/time-chart.js";
import { Downloads } from "../downloads.js";
import { amountLabel, count, percent, plural, share, spelling } from "../format.js";
import { usualLength } from "../lengths.js";
import { Aside, Bar, Hint, Message, Pending, Table, usePages } from "../parts/basics.js";
import { Select, SelectField, named } from "../parts/fields.js";
import { VariablePicker } from "../parts/pickers.js";
import { FILTER, conditions, filtersOf, scopeLabel, timeText } from "../scopes.js";
import { periodLabel, periodsFor, placed, rangeLabel, timeLabel } from "../times.js";
import { simpleRule } from "../trust.js";
import { html } from "../ui.js";
import { changed, go, oneOf } from "../view.js";
import { Causes } from "./causes.js";

const ROWS_A_PAGE = 10;
const NO_RIVAL = "-";
const [OWN, NAIVE] = ["lagcast", "seasonal_naive"];

/** The rows of /accuracy by their key, each with its plan's scores and the `others` by name. */
function byKey(rows, key, plan) {
  return d3.groups(rows, (row) => row[key] ?? row.group ?? null).map(([value, all]) => {
    const others = new Map(all.map((row) => [row.plan, row]));
    return { ...others.get(plan), key: value, others };
  });
}

const useScores = ({ stream }, query, key) =>
  useModelAnswer(stream, query, async (get) =>
    byKey(await get("/accuracy", query), key, query.plan[0]),
  );

/** In the variable's own unit: a few overrides are lost in a percentage of everything. */
function overridesVerdict({ overridden, wape, original_wape: before, mae, count, actual }) {
  if (!overridden || wape == null) return null;
  const change = (wape - before) * (wape ? (mae * count) / wape : Math.abs(actual));
  const [amount, values] = [amountLabel(Math.abs(change), mae), plural(overridden, "value")];
  if (!/[1-9]/.test(amount)) return { tone: "plain", text: "The overrides made no difference." };
  return change < 0
    ? { tone: "good", text: `The overrides helped: on ${values}, they took ${amount} off the misses.` }
    : { tone: "bad", text: `The overrides did harm: on ${values}, they added ${amount} to the misses.` };
}

function Scoreboard({ context, scores, query }) {
  const rule = simpleRule(context.stream).replace("repeating the", "The");
  const names = { [OWN]: "lagcast alone", [NAIVE]: rule };
  const rows = d3.sort(scores.others.values(), (row) => row.wape);
  const worst = d3.max(rows, (row) => row.wape);
  const name = ({ plan }) =>
    plan === scores.plan ? html`<strong>${plan}</strong>` : (names[plan] ?? plan);
  const columns = [
    { name: "Forecast", kind: "text", cell: name },
    { name: "Off by", cell: (row) => share(row.wape) },
    { name: "", kind: "extra gauge", cell: (row) => html`<${Bar} share=${row.wape / worst} />` },
    { name: "Bias", cell: (row) => share(row.bias, "+") },
    { name: "In 80% range", cell: (row) => percent(row.coverage) },
  ];
  const verdict = overridesVerdict(scores);
  const answer = { route: "/accuracy", query: { ...query, by: ["location", "time"] } };
  return html`
    <section id="scoreboard" class="card" aria-label="How far off">
      <header>
        <h2>How far off<${Aside} text="on the same ${count(scores.count)} values" /></h2>
        <${Downloads}
          stream=${context.stream}
          answer=${{ ...answer, name: [scores.plan, "misses"] }}
          formats=${["xlsx"]}
        />
      </header>
      <${Table} columns=${columns} rows=${rows} />
      ${verdict && html`<p class="verdict"><i class="dot ${verdict.tone}"></i>${verdict.text}</p>`}
      <${Hint}
        text=${[
          "“Off by” is WAPE: all misses added up, as a share of what happened.",
          "A bias with a plus is a forecast that was too high.",
        ]}
      />
    </section>
  `;
}

function Course({ context: { stream }, answer, query: { plan } }) {
  if (!answer.data) return html`<${Pending} answer=${answer} />`;
  const rows = placed(answer.data).map((row) => ({
    ...row,
    rival: row.others.get(plan[1])?.forecast,
  }));
  const values = rows.flatMap((row) => [row.actual, row.forecast, row.rival]);
  const spell = spelling(values);
  const series = [
    ["observed", "What happened", "actual"],
    ["mean", plan[0], "forecast"],
    plan[1] && ["rival", plan[1], "rival"],
  ].filter(Boolean);
  const layers = ({ line }) =>
    series.map(([kind, , key]) => html`<path class=${kind} d=${line(rows, key)} />`).reverse();
  const describe = (row) => [
    timeLabel(row.time, stream.step, { year: true }),
    series.map(([, name, key]) => [name, spell(row[key])]),
  ];
  return html`
    <${TimeChart}
      label="The plan against what happened"
      range=${{ rows }}
      start=${rows.at(-1)?.x}
      ...${{ values, layers, describe }}
    />
    <${Legend} entries=${series} />
  `;
}

/** `first` is the column that names a row. */
function Breakdown({ answer, first, query: { plan }, order }) {
  const all = order(answer.data ?? []);
  const [rows, pager] = usePages(all, ROWS_A_PAGE, JSON.stringify(all.map((row) => row.key)));
  if (!answer.data) return html`<${Pending} answer=${answer} />`;
  const size = d3.median(all, (row) => Math.abs(row.actual));
  const spell = (value, sign) => amountLabel(value, size, sign);
  const rival = plan[1] ?? OWN;
  const columns = [
    { kind: "text", ...first },
    { name: "Actual", kind: "extra", cell: (row) => spell(row.actual) },
    { name: "Plan", kind: "extra", cell: (row) => spell(row.forecast) },
    { name: "Over or under", cell: (row) => spell(row.forecast - row.actual, "+") },
    { name: "Off by", cell: (row) => share(row.wape) },
    { name: `${rival} off by`, kind: "extra soft rival", cell: (row) => share(row.others.get(rival)?.wape) },
  ];
  return html`<${Table} columns=${columns} rows=${rows} />${pager}`;
}

const link = (changes, text) => html`<a href=${changed(changes)}>${text}${"\u00A0"}›</a>`;

/** By period, and within one period step by step. */
function When({ context, query, steps }) {
  const { stream } = context;
  const longer = (length) => usualLength(length) >= 3 * usualLength(stream.step);
  const period = !query.from && Object.keys(periodsFor(stream)).find(longer);
  const periods = useScores(context, period && { ...query, by: "time", period }, "time");
  function name({ time }, rows) {
    const next = rows?.find((row) => Date.parse(row.time) > Date.parse(time))?.time;
    const within = ({ time: step }) => !next || Date.parse(step) < Date.parse(next);
    const last = steps.data?.findLast(within)?.time ?? time;
    const span = { from: timeText(time, stream), to: timeText(last, stream) };
    return link(span, periodLabel(time, period));
  }
  const first = period
    ? { name: periodsFor(stream)[period], cell: (row) => name(row, periods.data) }
    : { name: "Time", cell: (row) => timeLabel(row.time, stream.step) };
  return html`
    <section id="when" class="card" aria-label="When it missed">
      <header><h2>When</h2></header>
      <${Breakdown}
        answer=${period ? periods : steps}
        order=${(rows) => (period ? rows.toReversed() : rows)}
        ...${{ first, query }}
      />
    </section>
  `;
}

/** By an attribute that is not yet settled, and last by location. The largest miss comes first. */
function Where({ context, query }) {
  const { view, catalog } = context;
  const filters = filtersOf(context);
  const open = [...catalog.attributes].filter(
    ([name, { length }]) => !filters.has(name) && length > 1 && length < catalog.locations.length,
  );
  const choices = Object.fromEntries(
    [...open.map(([name]) => name), "location"].map((name) => [name, `By ${name}`]),
  );
  const by = oneOf(view.across, choices);
  const answer = useScores(context, { ...query, by }, by);
  const narrowed = (key) => ({ [by === "location" ? "series" : FILTER + by]: key, across: null });
  const first = {
    name: by === "location" ? "Location" : by,
    cell: ({ key }) => (key == null ? "None" : link(narrowed(key), key)),
  };
  return html`
    <section id="where" class="card" aria-label="Where it missed">
      <header>
        <h2>Where<${Aside} text="by the sum of its misses" /></h2>
        ${
          open.length > 0 &&
          html`<${Select}
            class="small"
            aria-label="Break down"
            choices=${choices}
            value=${by}
            onChoose=${(across) => go({ across })}
          />`
        }
      </header>
      <${Breakdown}
        order=${(rows) => d3.sort(rows, (row) => -row.mae * row.count)}
        ...${{ answer, first, query }}
      />
    </section>
  `;
}

/** What the report is narrowed to, each with the way to widen it again. */
function Narrowings({ context, query: { location, from, to } }) {
  const chip = (text, changes) =>
    html`<a class="button small chip" href=${changed(changes)} title="Remove this filter">${text} ×</a>`;
  const dated = (text) => (/^-?\d+$/.test(text) ? Number(text) : text);
  const chips = [
    ...[...filtersOf(context)].map((pair) =>
      chip(scopeLabel({ where: conditions([pair]) }), { [FILTER + pair[0]]: null }),
    ),
    location && chip(location, { series: null }),
    from && chip(rangeLabel(dated(from), dated(to ?? from), context.stream.step), { from: null, to: null }),
  ];
  return html`<div class="chips">${chips}</div>`;
}

export function Misses({ context, plans, current }) {
  const { view, catalog, variable } = context;
  const others = d3.sort(
    plans.filter((one) => one !== current),
    ({ source }) => source !== "uploaded",
  );
  const rivals = [...named(others.map(({ plan }) => plan)), [NO_RIVAL, "No other plan"]];
  const rival = (rivals.find(([name]) => name === view.rival) ?? rivals[0])[0];
  const query = {
    plan: rival === NO_RIVAL ? [current.plan] : [current.plan, rival],
    variable,
    where: conditions(filtersOf(context)),
    location: catalog.byLocation.has(view.series) ? view.series : null,
    from: view.from,
    to: view.to,
  };
  const whole = useScores(context, query, "variable");
  const steps = useScores(context, { ...query, by: "time" }, "time");
  const scores = whole.data?.[0];
  const nothing =
    rival === NO_RIVAL
      ? "Misses appear here once you add the data for the times that were planned."
      : `Misses appear here once you add the data for times that both this plan and “${rival}” have.`;
  const report = () => html`
    <div class="even">
      <${Scoreboard} ...${{ context, scores, query }} />
      <section id="course" class="card" aria-label="The plan against what happened">
        <header><h2>${scopeLabel(query)}</h2></header>
        <${Course} answer=${steps} ...${{ context, query }} />
      </section>
      <${When} ...${{ context, query, steps }} />
      <div class="stack">
        ${
          !query.location &&
          catalog.locations.length > 1 &&
          html`<${Where} ...${{ context, query }} />`
        }
        ${steps.data && html`<${Causes} ...${{ context, current, query }} steps=${steps.data} />`}
      </div>
    </div>
  `;
  return html`
    <div class="controls">
      <${VariablePicker} ...${context} anywhere />
      ${
        others.length > 0 &&
        html`<${SelectField}
          label="Compare with"
          kind="wide"
          choices=${rivals}
          value=${rival}
          onChoose=${(rival) => go({ rival })}
        />`
      }
      <${Narrowings} context=${context} query=${query} />
    </div>
    ${
      scores
        ? report()
        : html`<div class="card">
            ${whole.data ? html`<${Message}>${nothing}<//>` : html`<${Pending} answer=${whole} />`}
          </div>`
    }
  `;
}
