// The forecast if an input, or a variable of the same location, took another value.

import { useAnswer } from "../answers.js";
import { withJson } from "../api.js";
import { variablesAt } from "../catalog.js";
import { opened } from "../charts/fan.js";
import { NUMBER_ADVICE, count, number, parseNumber, signed } from "../format.js";
import { Figure, Hint, Pending, Table } from "../parts/basics.js";
import { ParsedField, SelectField, named } from "../parts/fields.js";
import { placed } from "../times.js";
import { html } from "../ui.js";
import { adjust, stepWithin } from "../view.js";
import { stepChoices } from "./why.js";

const EVERY_LOCATION = "*";
const INVITATION = "Give a value to see both forecasts.";
const NO_INPUTS = "To try a price or a promotion, add it as an input known ahead.";
const LEARNT = "The model goes by what went together in the past.";
const NO_MODEL = "Inputs have an effect once a model is fitted.";
const NO_EFFECT = "The model has learnt no effect of this change.";

/** What the view assumes: that `input` is `value` from the step `first` to `last`. */
function assumptionOf({ view, catalog, location, variable }, future) {
  const others = variablesAt(catalog, location).filter((name) => name !== variable);
  const inputs = [...catalog.inputs, ...others, variable];
  const input = inputs.includes(view.if) ? view.if : inputs[0];
  const first = stepWithin(view.if_from, future.length);
  // Assuming the series itself throughout would leave nothing to forecast.
  const last = stepWithin(view.if_to, future.length, input === variable ? first : future.length);
  const labels = catalog.labels.get(input);
  const given = labels ? labels.find((label) => label === view.is) : parseNumber(view.is);
  const value = input === view.if ? given : null;
  return { inputs, input, labels, value, first, last: Math.max(first, last) };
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

function Comparison({ before, after, spell, span }) {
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
  const same = Math.abs(is - was) <= 1e-6 * Math.abs(was);
  const change =
    was > 0 && is >= 0 ? d3.format("+,.1%")(is / was - 1) : signed((is - was) / before.length);
  return html`
    <dl class="figures single">
      <${Figure} name="Change over ${span}" value=${same ? "None" : change} />
    </dl>
    <${Table} columns=${columns} rows=${rows} />
    <${Hint} text=${[same ? noEffect : LEARNT, "Nothing is stored."]} />
  `;
}

export function useWhatIf(context, fan) {
  const { stream, catalog, location, variable } = context;
  const horizon = fan ? fan.near.length : null;
  const { inputs, input, labels, value, first, last } = fan ? assumptionOf(context, fan.near) : {};
  const times = fan ? fan.near.slice(first - 1, last).map((row) => row.time) : [];
  const query = { location, variable, horizon };
  const subject = Boolean(fan) && [query, input, first, last];
  const expected = useAnswer(
    stream,
    subject,
    (get) => loadExpected(get, { ...context, horizon }, input, times),
    times[0],
  );
  const load = async (get) => {
    const assumed = times.map((time) => ({ time, location, variable: input, value }));
    return placed(await get("/scenario", query, withJson("POST", assumed)));
  };
  const answer = useAnswer(stream, value != null && [subject, value], load, times[0]);
  if (!fan) return null;

  const steps = stepChoices(fan.near, stream.step);
  const after = answer.data;
  const span = horizon < fan.future.length ? `the first ${count(horizon)} steps` : "the horizon";
  const hint = expectedNote(expected.data, catalog.inputs.includes(input));
  const were = { key: input, label: "Were", value, hint };
  const assume = (is) => adjust({ if: input, is });
  const panel = html`
    <div class="pair">
      <${SelectField}
        label="If"
        choices=${named(inputs)}
        value=${input}
        onChoose=${(name) => adjust({ if: name, is: null })}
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
        onChoose=${(step) => adjust({ if_from: step })}
      />
      <${SelectField}
        label="Until"
        choices=${steps.slice(first - 1)}
        value=${last}
        onChoose=${(step) => adjust({ if_to: step })}
      />
    </div>
    ${
      value == null
        ? html`<${Hint} text=${[INVITATION, !catalog.inputs.length && NO_INPUTS]} />`
        : after
          ? html`<${Comparison} before=${fan.near} after=${after} spell=${fan.spell} span=${span} />`
          : html`<${Pending} answer=${answer} />`
    }
  `;
  const overlay = after && {
    values: after.map((row) => row.mean),
    layers: ({ line }) => html`<path class="what-if" d=${line(opened(fan, after), "mean")} />`,
    lines: ({ time }) =>
      after.filter((row) => row.time === time).map((row) => ["What if", fan.spell(row.mean)]),
    legend: [["what-if", `If ${input} were ${value}`]],
  };
  return { panel, overlay };
}
