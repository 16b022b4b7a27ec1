// A series' history running into its forecast bands.

import { useAnswer } from "../answers.js";
import { ApiError } from "../api.js";
import { basisLines } from "../basis.js";
import { spelling } from "../format.js";
import { usualLength } from "../lengths.js";
import { boundsOf, instantOf, placed, stepsBackTo, timeLabel } from "../times.js";
import { ExcludedBands, exclusionLines } from "../tools/exclude.js";
import { html } from "../ui.js";
import { TimeChart } from "./time-chart.js";

const LEVELS = [0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975];
const BANDS = [
  { name: "50% range", low: "q25", high: "q75" },
  { name: "80% range", low: "q10", high: "q90" },
  { name: "95% range", low: "q02.5", high: "q97.5" },
];
const RECENT_HORIZONS = 3;
const [LEAST_RECENT_STEPS, MOST_RECENT_STEPS] = [42, 5000];
const MOST_NEAR_STEPS = 1000; // that can be explained, changed by a what-if or mapped

export const fanQuery = ({ location, variable, horizon }) => ({
  location,
  variable,
  horizon,
  quantile: LEVELS,
});

/** Rows with a `value`, which is null in a gap. There they may have an `estimate`, `low` and `high`. */
async function loadHistory(get, query) {
  const rows = await get("/history", { ...query, fill: true }).catch((error) => {
    // The readings are still worth a chart if estimating the gaps is past a limit.
    if (error instanceof ApiError && error.status === 413) return get("/history", query);
    throw error;
  });
  const apart = ({ time, value, filled, q10, q90 }) =>
    filled ? { time, value: null, estimate: value, low: q10, high: q90 } : { time, value };
  return placed(rows.map(apart));
}

/** The estimates, and the readings on either side of each gap, so that their lines meet. */
function bridges(rows) {
  const besideGap = (at) => rows[at - 1]?.estimate != null || rows[at + 1]?.estimate != null;
  return rows.map(({ value, ...row }, at) =>
    value != null && besideGap(at) ? { x: row.x, estimate: value, low: value, high: value } : row,
  );
}

export const hasEstimates = (rows) => rows.some((row) => row.estimate != null);

/** The chosen series' forecast, and its history back to the view's `from`. */
export function useFan(context, from = boundsOf(context.view, context.stream).from) {
  const { stream, location, variable } = context;
  async function load(get) {
    const future = placed(await get("/forecast", fanQuery(context)));
    // A far horizon comes in longer steps than the history's.
    const ahead =
      d3.sum(future, (row) => usualLength(row.step ?? stream.step)) / usualLength(stream.step);
    const recent = Math.max(
      LEAST_RECENT_STEPS,
      Math.min(Math.round(RECENT_HORIZONS * ahead), MOST_RECENT_STEPS),
    );
    const steps = Math.max(recent, from == null ? 0 : stepsBackTo(from, stream));
    const history = await loadHistory(get, { location, variable, steps });
    // A step may have come between the two answers.
    const past = history.filter((row) => row.x <= instantOf(future[0].origin));
    const usual = past.slice(-recent);
    const values = [
      ...usual.map((row) => row.value ?? row.estimate),
      ...future.flatMap((row) => [row.q10, row.q90]),
    ];
    const rows = [...past, ...future];
    const last = history.findLast((row) => row.value != null);
    return {
      past,
      future,
      near: future.slice(0, MOST_NEAR_STEPS),
      rows,
      last,
      usualStart: (usual[0] ?? future[0]).wall,
      spell: spelling(values),
    };
  }
  return useAnswer(stream, fanQuery(context), load, String(from));
}

/** Rows of a forecast, led by the last step of the past so that their lines set out from it. */
export function opened({ past }, future) {
  const last = past.at(-1);
  const value = last?.value ?? last?.estimate;
  if (value == null) return future;
  const keys = ["mean", ...BANDS.flatMap(({ low, high }) => [low, high])];
  return [{ x: last.x, ...Object.fromEntries(keys.map((key) => [key, value])) }, ...future];
}

/**
 * `flagged` maps times to their anomalies, and the reading at the time `ringed` stands out.
 * `exclusions` are shaded, and the rows of a plan, `planned`, drawn as a line.
 * An `overlay` adds `values` that must fit, `layers(frame)`, and `lines(row)` for the read-out.
 */
export function FanChart({ fan, range, step, flagged = new Map(), ringed, overlay, ...more }) {
  const { exclusions = [], planned = [], ...chart } = more;
  const plan = new Map(planned.map((row) => [row.x, row.mean]));
  const { past, future, spell } = fan;
  const observed = range.rows.filter((row) => row.value !== undefined);
  const filled = hasEstimates(observed) && bridges(observed);
  const ahead = opened(fan, future);
  // A silence has no reading of its own, so the last one before it stands in.
  const at = past.findIndex((row) => String(row.time) === ringed);
  const marked = past.findLast((row, index) => index <= at && row.value != null);
  const start = (past.at(-1) ?? future[0]).x;
  const values = range.rows.flatMap((row) => [
    row.value,
    row.low,
    row.high,
    row.mean,
    row["q02.5"],
    row["q97.5"],
    plan.get(row.x),
  ]);

  function layers(frame) {
    const { x, y, top, bottom, right } = frame;
    const ring = (kind, radius) => (row) =>
      html`<circle
        class=${kind}
        cx=${x(row.x)}
        cy=${y(row.value)}
        r=${radius}
        data-time=${row.time}
      />`;
    const band = ({ low, high }) => html`<path class="band" d=${frame.band(ahead, low, high)} />`;
    const seen = observed.filter((row) => row.value != null);
    const edge = Math.max(frame.left, x(start));
    return html`
      <${ExcludedBands} exclusions=${exclusions} frame=${frame} />
      ${
        edge < right &&
        html`
          <rect class="ahead" x=${edge} y=${top} width=${right - edge} height=${bottom - top} />
          ${BANDS.map(band)}
          <path class="mean" d=${frame.line(ahead, "mean")} />
        `
      }
      ${plan.size > 0 && html`<path class="plan" d=${frame.line(planned, "mean")} />`}
      ${
        filled &&
        html`
          <path class="filled-band" d=${frame.band(filled, "low", "high")} />
          <path class="filled" d=${frame.line(filled, "estimate")} />
        `
      }
      <path class="observed" d=${frame.line(observed, "value")} />
      ${seen.filter((row) => flagged.has(row.time)).map(ring("flagged", 4))}
      ${seen.filter((row) => row === marked).map(ring("ringed", 9))}
      ${overlay?.layers(frame)}
    `;
  }

  function describe(row) {
    const band = ({ name, low, high }) => [name, `${spell(row[low])} to ${spell(row[high])}`];
    const expected = flagged.get(row.time)?.expected;
    const past =
      row.estimate == null
        ? [[flagged.has(row.time) ? "Anomaly" : "Observed", spell(row.value)]]
        : [["Estimated", spell(row.estimate)], band({ name: "80% range", low: "low", high: "high" })];
    const lines =
      row.value === undefined
        ? [["Forecast", spell(row.mean)], ...(overlay?.lines?.(row) ?? []), ...BANDS.map(band)]
        : past;
    if (plan.has(row.x)) lines.splice(1, 0, ["Plan", spell(plan.get(row.x))]);
    lines.push(...basisLines(row), ...exclusionLines(exclusions, row));
    if (expected != null) lines.push(["Expected", spell(expected)]);
    return [timeLabel(row.time, step, { year: true }), lines];
  }

  return html`
    <${TimeChart}
      label="History and forecast"
      values=${[...values, ...(overlay?.values ?? [])]}
      ...${{ range, layers, describe, start, ...chart }}
    />
  `;
}
