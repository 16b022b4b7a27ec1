// A series' past forecasts, drawn against what happened.

import { useAnswer, useModelAnswer } from "../answers.js";
import { spelling } from "../format.js";
import { Message, Pending } from "../parts/basics.js";
import { boundsOf, instantOf, placed, stepsBackTo, timeLabel } from "../times.js";
import { ExcludedBands, exclusionLines, useExclusions } from "../tools/exclude.js";
import { html, useMemo } from "../ui.js";
import { adjust } from "../view.js";
import { Legend, RangeControls, TimeChart, rangeOf } from "./time-chart.js";

const MOST_ORIGINS = 200;
const RECENT_FORECASTS = 4;
const LEAST_RECENT_STEPS = 42;
const LEAD_IN = 0.15; // of the recent forecasts' span: the history that is shown before them
const SOURCES = { served: "Forecast on", revised: "Forecast on", replayed: "Replayed from" };

/** Forecasts whose outcomes have come, oldest first. Each is cut off where the next begins. */
function runsOf(rows) {
  const known = placed(rows).filter((row) => row.actual != null);
  const runs = d3.sort(d3.group(known, (row) => row.origin).values(), ([first]) =>
    instantOf(first.origin),
  );
  return runs
    .map((run, at) =>
      run.filter((row) => !(row.x > instantOf(runs[at + 1]?.[0].origin ?? Infinity))),
    )
    .filter((run) => run.length);
}

function usePast({ stream, view, location, variable }) {
  const series = { location, variable };
  const past = useModelAnswer(stream, series, async (get) =>
    runsOf(await get("/past", { ...series, limit: MOST_ORIGINS })),
  );
  const runs = past.data;
  const lastFew = d3.sum(runs?.slice(-RECENT_FORECASTS) ?? [], (run) => run.length);
  const recent = runs?.flat().slice(-Math.max(lastFew, LEAST_RECENT_STEPS));
  const usualStart =
    recent?.length && recent[0].wall - LEAD_IN * (recent.at(-1).wall - recent[0].wall);
  const steps = recent?.length && stepsBackTo(boundsOf(view, stream).from ?? usualStart, stream);
  const history = useAnswer(
    stream,
    steps && series,
    async (get) => placed(await get("/history", { ...series, steps })),
    steps,
  );
  return {
    runs,
    usualStart,
    history: history.data,
    busy: history.busy,
    error: past.error ?? history.error,
  };
}

export function PastChart({ context }) {
  const { stream, view } = context;
  const { runs, usualStart, history, busy, error } = usePast(context);
  const exclusions = useExclusions(context);
  const range = useMemo(
    () => history && rangeOf(history, context, usualStart, adjust),
    [history, usualStart, view.from, view.to],
  );
  if (runs?.length === 0)
    return html`<${Message}>No forecast of this series has met its outcome yet.<//>`;
  if (!range || error) return html`<${Pending} answer=${{ error }} />`;

  const forecasts = new Map(runs.flat().map((row) => [row.x, row]));
  const values = range.rows.flatMap(({ x, value }) => [
    value,
    forecasts.get(x)?.q10,
    forecasts.get(x)?.q90,
  ]);
  const spell = spelling(values);
  const when = (time) => timeLabel(time, stream.step, { year: true });
  const within = ({ x }) => range.rows[0].x <= x && x <= range.rows.at(-1).x;
  function layers(frame) {
    const { x, y, line, band } = frame;
    function draw(run) {
      const [rows, [first]] = [run.filter(within), run];
      return html`
        <g class="past">
          <path class="band" d=${band(rows, "q10", "q90")} />
          <path class="mean" d=${line(rows, "mean")} />
          ${within(first) && html`<circle class="step" cx=${x(first.x)} cy=${y(first.mean)} r="4" />`}
        </g>
      `;
    }
    return html`
      <${ExcludedBands} exclusions=${exclusions} frame=${frame} />
      ${runs.map(draw)}
      <path class="observed" d=${line(range.rows, "value")} />
    `;
  }
  function describe({ x, time, value }) {
    const lines = [["Observed", spell(value)], ...exclusionLines(exclusions, { x })];
    const made = forecasts.get(x);
    if (made) {
      lines.push(
        ["Forecast", spell(made.mean)],
        ["80% range", `${spell(made.q10)} to ${spell(made.q90)}`],
      );
      lines.push([SOURCES[made.source], when(made.origin)]);
    }
    return [when(time), lines];
  }
  const legend = [
    ["observed", "What happened"],
    ["mean", "Past forecasts"],
    ["band", "80% range"],
    ["start", "Start of a forecast"],
    exclusions.length > 0 && ["excluded", "Excluded"],
  ];
  return html`
    <div class="above">
      <p class="soft">Past forecasts against what happened</p>
      <${RangeControls} range=${range} context=${context} />
    </div>
    <${TimeChart}
      label="Past forecasts and outcomes"
      start=${range.rows.at(-1)?.x}
      ...${{ range, values, layers, describe, busy }}
    />
    <${Legend} entries=${legend} />
  `;
}
