// The forecast if an input, or a variable of the same location, took another value.

import { useAnswer } from "../answers.js";
import { ApiError, withJson } from "../api.js";
import { BasisBadges } from "../basis.js";
import { variablesAt } from "../catalog.js";
import { opened } from "../charts/fan.js";
import { NUMBER_ADVICE, number, parseNumber, signed } from "../format.js";
import { Figure, Hint, Pending, Table } from "../parts/basics.js";
import { ParsedField, SelectField, named } from "../parts/fields.js";
import { timeText } from "../scopes.js";
import { placed, rangeLabel, wallOf } from "../times.js";
import { html } from "../ui.js";
import { adjust, stepAt } from "../view.js";
import { stepChoices } from "./why.js";

const EVERY_LOCATION = "*";
const INVITATION = "Give a value to see both forecasts.";
const NO_INPUTS = "To try a price or a promotion, add it as an input known ahead.";
const LEARNT = "The model goes by what went together in the past.";
const NO_MODEL = "Inputs have an effect once a model is fitted.";
const OVER = "The times of this what-if have passed.";
const NO_EFFECT = "The model has learnt no effect of this change.";

/** What the view assumes: that `input` is `value` from the step `first` to `last`. */
function assumptionOf({ view, catalog, location, variable }, future) {
  const others = variablesAt(catalog, location).filter((name) => name !== variable);
  const inputs = [...catalog.inputs, ...others, variable];
  const input = inputs.includes(view.if) ? view.if : inputs[0];
  const first = stepAt(view.if_from, future);
  // Assuming the series itself throughout would leave nothing to forecast.
  const last = stepAt(view.if_to, future, input === variable ? first : future.length);
  const labels = catalog.labels.get(input);
  const given = labels ? labels.find((label) => label === view.is) : parseNumber(view.is);
  // Its times have come since it was made.
  const isOver = wallOf(view.if_to ?? "") < future[0].wall || Number(view.if_to) < future[0].time;
  const value = input === view.if && !isOver ? given : null;
  return { inputs, input, labels, value, first, last: Math.max(first, last), isOver };
}

/** The values that the forecast now takes for `input` at these times. */
async function loadExpected(get, { catalog, location, horizon }, input, times) {
  if (!catalog.inputs.includes(input)) {
    const rows = await get("/forecast", { location, variable: input, horizon });
    return rows.filter((row) => times.includes(row.time)).map((row) => row.mean);
  }
  const query = {
    location: [location, EVERY_LOCATION],
    variable: input,
    from: times[0],
    to: times.at(-1),
  };
  const rows = d3.sort(await get("/observations", query), (row) => row.location === location);
  return [...new Map(rows.map((row) => [row.time, row.label ?? row.value])).values()];
}

function expectedNote(values, planned) {
  if (!values) return "\u00A0";
  if (!values.length) return "No plan is given";
  if (typeof values[0] === "string") return `Planned: ${[...new Set(values)].join(", ")}`;
  const ends = [...new Set(d3.extent(values).map((value) => number(value)))];
  return `${planned ? "Planned" : "Forecast"}: ${ends.join(" to ")}`;
}

function changeOf(before, after) {
  const [was, is] = [before, after].map((rows) => d3.sum(rows, (row) => row.mean));
  if (Math.abs(is - was) <= 1e-6 * Math.abs(was)) return null;
  return was > 0 && is >= 0 ? d3.format("+,.1%")(is / was - 1) : signed((is - was) / before.length);
}

/** Over the steps that are `assumed` for, and then over all, as an effect may come later. */
function Comparison({ forecast, scenario, assumed, spell, step }) {
  const [before, after] = [forecast, scenario].map((rows) => rows.slice(...assumed));
  const [was, is] = [before, after].map((rows) => d3.sum(rows, (row) => row.mean));
  const spread = Math.max(10 * Math.abs(is - was), Math.abs(was) / 100);
  const rows = [
    ["Sum", was, is, (value) => number(value, spread)],
    ["Average", was / before.length, is / after.length, spell],
  ];
  const columns = [
    { name: "", kind: "left", cell: ([name]) => name },
    { name: "Forecast", cell: ([, was, , spell]) => spell(was) },
    { name: "What if", cell: ([, , is, spell]) => spell(is) },
  ];
  const noEffect = before[0].simple ? NO_MODEL : NO_EFFECT;
  const overall = changeOf(forecast, scenario);
  const span = (rows) => rangeLabel(rows[0].time, rows.at(-1).time, step);
  return html`
    <dl class="figures single">
      <${Figure}
        name="Change, ${span(before)}"
        value=${changeOf(before, after) ?? "None"}
        detail=${before.length < forecast.length && overall && `${overall} over all of ${span(forecast)}`}
      />
    </dl>
    <div class="chips"><${BasisBadges} rows=${after} step=${step} /></div>
    <${Table} columns=${columns} rows=${rows} />
    <${Hint} text=${[overall ? LEARNT : noEffect, "Nothing is stored."]} />
  `;
}

/** A live stream may reach an assumed time before the question does. It is then asked anew. */
function overtaken(error) {
  throw error.field === "time" ? new ApiError(0, "New data has come") : error;
}

export function useWhatIf(context, fan) {
  const { stream, catalog, location, variable } = context;
  const horizon = fan ? fan.near.length : null;
  const { inputs, input, labels, value, first, last, isOver } = fan ? assumptionOf(context, fan.near) : {};
  const times = fan ? fan.near.slice(first - 1, last).map((row) => row.time) : [];
  const query = { location, variable, horizon };
  const subject = Boolean(fan) && [query, input, context.view.if_from, context.view.if_to];
  const expected = useAnswer(
    stream,
    subject,
    (get) => loadExpected(get, { ...context, horizon }, input, times),
    times[0],
  );
  const options = withJson("POST", times.map((time) => ({ time, location, variable: input, value })));
  const load = async (get) => placed(await get("/scenario", query, options).catch(overtaken));
  const answer = useAnswer(stream, value != null && [subject, value], load, times[0]);
  if (!fan) return null;

  const steps = stepChoices(fan.near, stream.step);
  const after = answer.data;
  const timeAt = (step) => timeText(fan.near[step - 1].time, stream);
  // The address has times, so that they stay the same when new data comes.
  const span = { if_from: timeAt(first), if_to: timeAt(isOver ? horizon : last) };
  const hint = expectedNote(expected.data, catalog.inputs.includes(input));
  const were = { key: input, label: "Were", value, hint };
  const assume = (is) => adjust({ if: input, is, ...span });
  const panel = html`
    <div class="pair">
      <${SelectField}
        label="If"
        choices=${named(inputs)}
        value=${input}
        onChoose=${(name) => adjust({ if: name, is: null, if_from: null, if_to: null })}
      />
      ${
        labels
          ? html`<${SelectField}
              ...${were}
              choices=${[["", "As planned"], ...named(labels)]}
              onChoose=${assume}
            />`
          : html`<${ParsedField}
              ...${were}
              parse=${parseNumber}
              advice=${NUMBER_ADVICE}
              onCommit=${assume}
            />`
      }
      <${SelectField}
        label="Starting"
        choices=${steps}
        value=${first}
        onChoose=${(step) => adjust({ if_from: timeAt(step) })}
      />
      <${SelectField}
        label="Until"
        choices=${steps.slice(first - 1)}
        value=${last}
        onChoose=${(step) => adjust({ if_to: timeAt(step) })}
      />
    </div>
    ${
      value == null
        ? html`<${Hint} text=${[isOver && OVER, INVITATION, !catalog.inputs.length && NO_INPUTS]} />`
        : after
          ? html`<${Comparison}
              forecast=${fan.near}
              scenario=${after}
              assumed=${input === variable ? [0] : [first - 1, last]}
              spell=${fan.spell}
              step=${stream.step}
            />`
          : html`<${Pending} answer=${answer.error?.passing ? {} : answer} />`
    }
  `;
  const overlay = after && {
    values: after.map((row) => row.mean),
    layers: ({ line }) => html`<path class="what-if" d=${line(opened(fan, after), "mean")} />`,
    lines: ({ time }) =>
      after.filter((row) => row.time === time).map((row) => ["What if", fan.spell(row.mean)]),
    legend: [["what-if", `If ${input} were ${value}`]],
  };
  const name = [location, variable, `if-${input}-${value}`];
  return { panel, overlay, download: after && { route: "/scenario", query, options, name } };
}
