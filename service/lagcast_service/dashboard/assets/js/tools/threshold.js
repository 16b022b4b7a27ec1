// A line on the chart, with the chance that the series passes it, and when.

import { useAnswer } from "../answers.js";
import { NUMBER_ADVICE, count, parseNumber, percent } from "../format.js";
import { LENGTH_ADVICE, lengthLabel, parseLength } from "../lengths.js";
import { Figure, Pending } from "../parts/basics.js";
import { ParsedField, SelectField } from "../parts/fields.js";
import { instantOf, needsYears, timeLabel } from "../times.js";
import { html } from "../ui.js";
import { adjust, oneOf } from "../view.js";

export const SIDES = { above: "Goes above", below: "Goes below", sum: "Adds up past" };

/** No forecast is certain, however its samples fell. */
export const chance = (share) =>
  share < 0.01 ? "under 1%" : share > 0.99 ? "over 99%" : percent(share);

/** What `/crossing` is asked. A running sum cannot be asked to last. */
export const passing = (side, level, lasting) =>
  side === "sum" ? { above: level, cumulative: true } : { [side]: level, lasting };

function Crossing({ crossing, future, side, level, lasting, step }) {
  const year = needsYears(future[0], future.at(-1).time);
  const when = (time) => timeLabel(time, step, { year });
  const end = when(future.at(-1).time);
  const already = { above: crossing.last_value > level, below: crossing.last_value < level }[side];
  const event =
    side === "sum"
      ? `that it adds up to over ${count(level)}`
      : `that it is ${side} ${count(level)} ${lasting ? `for ${lengthLabel(lasting)} on end` : "at least once"}`;
  const by = (name, time) =>
    html`<div>
      <dt>${name}</dt>
      <dd>${time == null ? "later, if at all" : `by ${when(time)}`}</dd>
    </div>`;
  return html`
    <dl class="figures single">
      <${Figure} name="Chance by ${end}" value=${chance(crossing.p_crossing)} detail=${event} />
    </dl>
    ${
      crossing.time_q10 != null &&
      html`
        <h3>${lasting ? "When it has lasted so long" : "When it first does"}</h3>
        <dl class="pairs">
          ${by("1 chance in 10", crossing.time_q10)}
          ${by("Even odds", crossing.time_q50)}
          ${by("9 chances in 10", crossing.time_q90)}
        </dl>
      `
    }
    ${already && html`<p class="hint">The last reading is already ${side} it.</p>`}
  `;
}

/** A running sum has no line on a chart of single steps, so there only its time is marked. */
function overlayOf(side, level, { crossing, chances }) {
  const [lined, likely] = [side !== "sum", crossing?.time_q50];
  const layers = ({ x, y, left, right, top, bottom }) => {
    const [height, at] = [y(level), likely != null && x(instantOf(likely))];
    return html`
      ${lined && html`<line class="threshold" x1=${left} x2=${right} y1=${height} y2=${height} />`}
      ${at && html`<line class="crossing" x1=${at} x2=${at} y1=${top} y2=${bottom} />`}
    `;
  };
  return {
    layers,
    values: lined ? [level] : [],
    lines: ({ time }) =>
      chances?.has(time) ? [[`Chance ${side} ${count(level)}`, chance(chances.get(time))]] : [],
    legend: [
      lined && ["threshold", "Threshold"],
      likely != null && ["crossing", "Even odds of passing"],
    ],
  };
}

export function useThreshold({ stream, view, location, variable, horizon }, fan) {
  const [side, level] = [oneOf(view.side, SIDES), parseNumber(view.threshold)];
  const lasting = side === "sum" ? null : parseLength(view.lasting ?? "");
  const series = { location, variable, horizon };
  const query = { ...series, ...passing(side, level, lasting) };
  const answer = useAnswer(stream, Boolean(fan) && level != null && query, async (get) => {
    const [[crossing], steps] = await Promise.all([
      get("/crossing", query),
      side === "sum" ? [] : get("/forecast", { ...series, [side]: level }),
    ]);
    return { crossing, chances: new Map(steps.map((row) => [row.time, row[`p_${side}`]])) };
  });
  if (!fan) return null;
  const panel = html`
    <div class="pair">
      <${SelectField}
        label="When it"
        choices=${SIDES}
        value=${side}
        onChoose=${(side) => adjust({ side })}
      />
      <${ParsedField}
        label="Level"
        value=${level}
        parse=${parseNumber}
        advice=${NUMBER_ADVICE}
        onCommit=${(threshold) => adjust({ threshold, variable })}
      />
      ${
        side !== "sum" &&
        html`<${ParsedField}
          label="For at least"
          kind="whole"
          value=${lasting}
          spell=${lengthLabel}
          parse=${parseLength}
          advice=${LENGTH_ADVICE}
          placeholder=${lengthLabel(stream.step)}
          onCommit=${(lasting) => adjust({ lasting })}
        />`
      }
    </div>
    ${
      level == null
        ? html`<p class="hint">
            Give a level, such as a capacity or the stock in hand, to see how likely this series is
            to pass it, and when.
          </p>`
        : answer.data
          ? html`<${Crossing}
              crossing=${answer.data.crossing}
              future=${fan.future}
              step=${stream.step}
              ...${{ side, level, lasting }}
            />`
          : html`<${Pending} answer=${answer} />`
    }
  `;
  return { panel, overlay: level == null ? null : overlayOf(side, level, answer.data ?? {}) };
}
