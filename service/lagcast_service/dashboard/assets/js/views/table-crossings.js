// In the table of all series: a threshold, and the column that says when each series passes it.

import { useAnswer } from "../answers.js";
import { count, parseNumber } from "../format.js";
import { ParsedField, SelectField } from "../parts/fields.js";
import { needsYears, timeLabel } from "../times.js";
import { SIDES, chance, passing } from "../tools/threshold.js";
import { html } from "../ui.js";
import { adjust, oneOf } from "../view.js";

const SORT = "crossing";
const ADVICE = "Write a number, or the name of a detail that holds each location's own";

/** A number, or an attribute such as `capacity`. */
function parseLevel(text, { attributes }) {
  const named = (name) => name.toLowerCase() === text?.toLowerCase();
  return parseNumber(text) ?? [...attributes.keys()].find(named) ?? null;
}

export function ThresholdFields({ context: { view, catalog, variable } }) {
  const level = parseLevel(view.threshold, catalog);
  return html`
    ${
      level != null &&
      html`<${SelectField}
        label="When it"
        choices=${SIDES}
        value=${oneOf(view.side, SIDES)}
        onChoose=${(side) => adjust({ side })}
      />`
    }
    <${ParsedField}
      key="threshold"
      label="Threshold"
      value=${level}
      parse=${(text) => parseLevel(text, catalog)}
      advice=${ADVICE}
      onCommit=${(threshold) => adjust({ threshold, variable, sort: threshold == null ? null : SORT })}
    />
  `;
}

/** `{data, error, busy}`, whose data is a list of that one column. `steps` says which are asked. */
export function useCrossingColumn({ stream, view, catalog, variable }, steps) {
  const [side, level] = [oneOf(view.side, SIDES), parseLevel(view.threshold, catalog)];
  const query = { variable, ...steps, ...passing(side, level) };
  return useAnswer(stream, Boolean(steps) && level != null && query, async (get) => {
    const rows = await get("/crossing", query);
    const byLocation = new Map(rows.map((row, rank) => [row.location, { ...row, rank }]));
    const rowOf = ({ keys }) => byLocation.get(keys[0]);
    const when = (time) => timeLabel(time, stream.step, { year: needsYears(stream, time) });
    function cell(line) {
      if (!rowOf(line)) return null;
      const { p_crossing, time_q50 } = rowOf(line);
      return [
        time_q50 == null ? html`<span class="soft">Not likely</span>` : `by ${when(time_q50)}`,
        html`<small>chance ${chance(p_crossing)}</small>`,
      ];
    }
    const name = `${SIDES[side]} ${typeof level === "number" ? count(level) : level}`;
    const [value, rank] = ["time_q50", "rank"].map((key) => (line) => rowOf(line)?.[key]);
    return [{ id: SORT, name, kind: "crossing", value, rank, cell }];
  });
}
