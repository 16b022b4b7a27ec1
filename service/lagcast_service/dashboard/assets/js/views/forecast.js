// One series: its history and forecast, with the tools that question it.

import { useAnswer, useModelAnswer } from "../answers.js";
import { BasisBadges } from "../basis.js";
import { seriesRow } from "../catalog.js";
import { FanChart, fanQuery, hasEstimates, useFan } from "../charts/fan.js";
import { Legend, RangeControls, rangeOf } from "../charts/time-chart.js";
import { Downloads } from "../downloads.js";
import { lengthLabel } from "../lengths.js";
import { Figure, Loading, Pending, SeriesName } from "../parts/basics.js";
import { Segments } from "../parts/fields.js";
import { HorizonPicker, SeriesPickers } from "../parts/pickers.js";
import { instantOf, needsYears, placed, timeLabel } from "../times.js";
import { useExclude, useExclusions } from "../tools/exclude.js";
import { useThreshold } from "../tools/threshold.js";
import { useWhatIf } from "../tools/what-if.js";
import { useWhy } from "../tools/why.js";
import { ShortVerdict } from "../trust.js";
import { html, useLayoutEffect, useMemo, useRef } from "../ui.js";
import { adjust, go, oneOf } from "../view.js";

const TOOLS = { why: "Why", threshold: "Threshold", "what-if": "What if", exclude: "Exclude" };
// Judging readings costs the service far more than sending them.
const MOST_JUDGED_STEPS = 1000;

/** The readings on the chart that belong to an incident, by time. */
function useFlagged({ stream, location, variable }, range) {
  const seen = range?.rows.filter((row) => row.value !== undefined).slice(-MOST_JUDGED_STEPS) ?? [];
  const query = { location, variable, from: seen[0]?.time, to: seen.at(-1)?.time };
  async function load(get) {
    const rows = await get("/anomalies", query);
    return rows.filter((row) => row.kind !== "silent");
  }
  const found = useModelAnswer(stream, seen.length > 0 && [location, variable], load, query).data;
  // What was expected is known for an incident's first reading only.
  const readings = ({ time, until, expected }) => {
    const [first, last] = [instantOf(time), until == null ? Infinity : instantOf(until)];
    return seen
      .filter(({ x }) => first <= x && x <= last)
      .map((row) => [row.time, row.x === first ? { expected } : {}]);
  };
  return found && new Map(found.flatMap(readings));
}

/** The rows of the plan that the address names, if it has this series. */
function usePlanned({ stream, view: { plan }, location, variable }) {
  const query = { plan, location, variable };
  return useAnswer(stream, plan && query, async (get) => placed(await get("/forecast", query))).data;
}

function Headlines({ fan, context: { stream, catalog, location, variable } }) {
  const { future, spell } = fan;
  const known = seriesRow(catalog, location, variable);
  const year = !known.live || needsYears(stream, future.at(-1).time);
  const when = (time) => timeLabel(time, stream.step, { year });
  const last = fan.last ?? {
    time: known.last_time,
    value: known.last_value,
  };
  const ahead = ({ time, mean, q10, q90 }) => html`
    <${Figure}
      name=${when(time)}
      value=${spell(mean)}
      detail="80%: ${spell(q10)} to ${spell(q90)}"
    />
  `;
  return html`
    <dl class="figures">
      <${Figure} name="Last observed" value=${spell(last.value)} detail=${when(last.time)} />
      ${ahead(future[0])}${future.length > 1 && ahead(future.at(-1))}
    </dl>
  `;
}

export function Forecast({ context }) {
  const { stream, view, location, variable } = context;
  const answer = useFan(context);
  const fan = answer.data;
  const range = useMemo(
    () => fan && rangeOf(fan.rows, context, fan.usualStart, adjust),
    [fan, view.from, view.to],
  );
  const flagged = useFlagged(context, range);
  const [exclusions, planned] = [useExclusions(context), usePlanned(context)];
  const chosen = oneOf(view.tool, TOOLS);
  // Each gives its `panel`, the `overlay` that it lays on the chart, and perhaps its own `download`.
  const tool = {
    why: useWhy(context, chosen === "why" && fan),
    threshold: useThreshold(context, chosen === "threshold" && fan),
    "what-if": useWhatIf(context, chosen === "what-if" && fan),
    exclude: useExclude(context, chosen === "exclude" && fan, exclusions),
  }[chosen];

  const card = useRef();
  useLayoutEffect(() => {
    // The chart, and not its card, which may be taller than the window.
    if (view.at && fan) card.current.querySelector(".chart").scrollIntoView({ block: "nearest" });
  }, [view.at, Boolean(fan)]);

  const download = tool?.download ?? {
    route: "/forecast",
    query: fanQuery(context),
    name: [location, variable, "forecast"],
  };
  const shown = range && [range.rows[0]?.x, range.rows.at(-1)?.x];
  const excluded = shown && exclusions.some(({ span }) => span[0] < shown[1] && shown[0] < span[1]);
  const longerStep = fan?.future.findLast((row) => row.step && row.step !== stream.step)?.step;
  const legend = [
    ["observed", "Observed"],
    range && hasEstimates(range.rows) && ["filled", "Estimated in a gap, with its 80% range"],
    ["mean", longerStep ? `Forecast, later in steps of ${lengthLabel(longerStep)}` : "Forecast"],
    ["band", "50, 80 and 95% ranges"],
    flagged?.size > 0 && ["flagged", "Anomaly"],
    excluded && ["excluded", "Excluded"],
    planned && ["plan", `The plan “${view.plan}”`],
    ...(tool?.overlay?.legend ?? []),
  ];
  return html`
    <${SeriesPickers} context=${context}><${HorizonPicker} ...${context} /><//>
    <div class="split">
      <section id="forecast" ref=${card} class="card tall" aria-label="Forecast">
        <header>
          <h2><${SeriesName} ...${context} /></h2>
          ${fan && html`<${BasisBadges} rows=${fan.future} step=${stream.step} />`}
          <${Downloads} stream=${stream} answer=${download} />
        </header>
        ${
          fan
            ? html`
                <div class="above">
                  <${Headlines} fan=${fan} context=${context} />
                  <${RangeControls} range=${range} context=${context} />
                </div>
                <${FanChart}
                  ...${{ fan, range, flagged, exclusions, planned }}
                  step=${stream.step}
                  ringed=${view.at}
                  busy=${answer.busy}
                  overlay=${tool.overlay}
                  onPick=${tool.onPick}
                />
                <${Legend} entries=${legend} />
              `
            : html`<${Pending} answer=${answer} />`
        }
      </section>
      <div class="side">
        <${ShortVerdict} context=${context} future=${fan?.future} />
        <section id="tool" class="card" aria-label=${TOOLS[chosen]}>
          <${Segments}
            label="Tool"
            choices=${TOOLS}
            value=${chosen}
            onChoose=${(tool) => go({ tool })}
          />
          ${fan ? tool.panel : !answer.error && html`<${Loading} />`}
        </section>
      </div>
    </div>
  `;
}
