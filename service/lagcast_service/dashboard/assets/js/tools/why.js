// Why a forecast is what it is: its parts, and the other series that lead this one.

import { useAnswer, useModelAnswer } from "../answers.js";
import { number, signed } from "../format.js";
import { lengthLabel } from "../lengths.js";
import { Bar, Hint, Pending, SeriesLink, Table, whenAnswered } from "../parts/basics.js";
import { Select } from "../parts/fields.js";
import { timeLabel } from "../times.js";
import { html } from "../ui.js";
import { adjust, stepWithin } from "../view.js";

const LEADERS = 4;
// The strength that fills a bar, so that the best of some weak series does not look strong.
const STRONG = 0.1;
const EFFECT = "effect_";
const TERMS = {
  own_history: "Its own recent values",
  other_series: "Other series",
  correction: "Its usual errors, and limits",
};

/** The forecast's steps as choices, by how many steps ahead they are. */
export const stepChoices = (future, step) =>
  future.map((row, at) => [at + 1, timeLabel(row.time, step)]);

/** An input's effect, with the value that it is measured from. */
function effectLabel(input, split) {
  const reference = split[`reference_${input}`];
  if (reference == null) return `Effect of ${input === "calendar" ? "the calendar" : input}`;
  return `Effect of ${input}, against ${typeof reference === "number" ? number(reference) : reference}`;
}

function Parts({ split }) {
  // The inputs' effects are a share of the baseline.
  const effects = Object.keys(split)
    .filter((name) => name.startsWith(EFFECT))
    .map((name) => [effectLabel(name.slice(EFFECT.length), split), split[name]]);
  const usual = split.baseline - d3.sum(effects, ([, size]) => size);
  const shifts = [...effects, ...Object.entries(TERMS).map(([term, name]) => [name, split[term]])];
  const largest = d3.max(shifts, ([, size]) => Math.abs(size));
  const spread = Math.max(10 * largest, Math.abs(split.mean) / 100);
  // That an input has no effect at this step is worth a line too.
  const noticeable = shifts.filter(
    ([, size], at) => at < effects.length || /[1-9]/.test(number(size, spread)),
  );
  const line = (name, value) =>
    html`<div>
      <dt>${name}</dt>
      <dd>${value}</dd>
    </div>`;
  return html`
    <dl class="sum">
      ${line("Level, trend and seasons", number(usual, spread))}
      ${noticeable.map(([name, size]) => line(name, signed(size, spread)))}
      ${line("Forecast", number(split.mean, spread))}
    </dl>
  `;
}

function Leaders({ rows, context: { stream, catalog } }) {
  if (!rows.length) return html`<p class="hint">No other series helps to predict this one.</p>`;
  const strongest = Math.max(STRONG, ...rows.map((row) => Math.abs(row.strength)));
  const columns = [
    {
      name: "Series",
      kind: "text",
      cell: (row) =>
        html`<${SeriesLink}
          catalog=${catalog}
          location=${row.source_location}
          variable=${row.source_variable}
        />`,
    },
    { name: "Lag", cell: (row) => lengthLabel(stream.step, row.lag) },
    { name: "Weight", cell: (row) => signed(row.weight) },
    {
      name: "Pull",
      cell: ({ strength, weight }) => html`
        <${Bar} share=${strength / strongest} tone=${weight < 0 ? "warn" : ""} />
      `,
    },
  ];
  const notes = [
    "Lag is how much earlier the other series moves.",
    "Weight is how far this one follows, for each unit.",
    rows.some((row) => row.weight < 0) && "An orange one moves the opposite way.",
    "A series that helps to predict another need not be its cause.",
  ];
  return html`<${Table} columns=${columns} rows=${rows} /><${Hint} text=${notes} />`;
}

function Why({ context, future, step }) {
  const { stream, location, variable } = context;
  const [series, horizon] = [{ location, variable }, future.length];
  const splits = useAnswer(stream, [series, horizon], (get) =>
    get("/explain", { ...series, horizon }),
  );
  const leaders = useModelAnswer(stream, stream.series > 1 && series, (get) =>
    get("/influences", { ...series, limit: LEADERS }),
  );
  const split = splits.data?.[step - 1];
  return html`
    <div class="lead">
      <h3>What makes up</h3>
      <${Select}
        class="small"
        aria-label="Step to explain"
        choices=${stepChoices(future, stream.step)}
        value=${step}
        onChoose=${(step) => adjust({ step })}
      />
    </div>
    ${split ? html`<${Parts} split=${split} />` : html`<${Pending} answer=${splits} />`}
    ${
      stream.series > 1 &&
      html`
        <h3>Series that lead this one</h3>
        ${whenAnswered(leaders, (rows) => html`<${Leaders} rows=${rows} context=${context} />`)}
      `
    }
  `;
}

/** The overlay that marks one step of a forecast. */
export const stepMarker = (row) => ({
  layers: ({ x, y }) => html`<circle class="step" cx=${x(row.x)} cy=${y(row.mean)} r="4.5" />`,
});

export function useWhy(context, fan) {
  if (!fan) return null;
  const future = fan.near;
  const step = stepWithin(context.view.step, future.length);
  return {
    panel: html`<${Why} ...${{ context, future, step }} />`,
    overlay: stepMarker(future[step - 1]),
    onPick: (row) => future.includes(row) && adjust({ step: future.indexOf(row) + 1 }),
  };
}
