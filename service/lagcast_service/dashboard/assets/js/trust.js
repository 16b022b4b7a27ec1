// How far to trust one series' forecasts, from how its earlier ones turned out.

import { useModelAnswer } from "./answers.js";
import { number, percent, plural } from "./format.js";
import { DAY, lengthLabel, usualLength } from "./lengths.js";
import { causeOf } from "./parts/basics.js";
import { isStepNumber } from "./times.js";
import { html } from "./ui.js";
import { changed } from "./view.js";

// From fewer forecasts than this, a share or a ratio is noise.
export const LEAST_COUNT = 10;
const CLEAR_SKILL = 0.05;
const LEAST_COVERAGE = 0.65;

/** One score from the rows of /accuracy, which come apart for served and replayed forecasts. */
export function pooled(rows) {
  const count = d3.sum(rows, (row) => row.count);
  const mean = (of) => (count ? d3.sum(rows, (row) => row.count * of(row)) / count : null);
  const mae = mean((row) => row.mae);
  // A skill of 1 hides the simple rule's error, and a null one says that it made none.
  const naive = mean(({ mae, skill }) => (skill == null || skill === 1 ? 0 : mae / (1 - skill)));
  return {
    count,
    mae,
    rmse: Math.sqrt(mean((row) => row.rmse ** 2)),
    forecast: mean((row) => row.forecast / row.count),
    actual: mean((row) => row.actual / row.count),
    served: d3.sum(rows, (row) => (row.source === "live" ? row.count : 0)),
    coverage: mean((row) => row.coverage),
    skill: naive > 0 ? 1 - mae / naive : (d3.max(rows, (row) => row.skill) ?? null),
  };
}

/** The forecast that skill is measured against: the shortest cycle that the history holds. */
export function simpleRule({ origin, step, steps }) {
  const cycles = isStepNumber(origin) ? {} : { day: DAY, week: 7 * DAY, year: 365.25 * DAY };
  const fits = (name) => {
    const length = cycles[name] / usualLength(step);
    return length >= 2 && Math.round(length) <= steps;
  };
  const cycle = Object.keys(cycles).find(fits);
  return cycle ? `repeating the ${cycle} before` : "repeating the last value";
}

export function verdict({ count, mae, rmse, forecast, actual, coverage, skill }, stream) {
  if (count < LEAST_COUNT) {
    const checked = count ? `Only ${plural(count, "forecast")}` : "No forecasts";
    const evidence = `${checked} of this series could be checked so far.`;
    return {
      tone: "plain",
      title: "Too early to tell",
      evidence,
      advice: "Go by the stream as a whole for now.",
    };
  }
  const rule = simpleRule(stream);
  const compared =
    skill == null
      ? `where ${rule} made no error`
      : Math.abs(skill) < CLEAR_SKILL
        ? `about as much as ${rule}`
        : `${percent(Math.abs(skill))} ${skill > 0 ? "less" : "more"} than ${rule}`;
  const missed = `missed by ${number(mae)} on average`;
  const evidence = `Over ${plural(count, "past forecast")} it ${missed}, ${compared}.`;
  const held = `The 80% range held ${percent(coverage)} of outcomes.`;
  const judged = (tone, title, advice) => ({ tone, title, evidence, advice: `${held} ${advice}` });
  // A warning must be more than chance: two standard errors, as a share of one outcome's spread.
  const chance = 2 / Math.sqrt(count);
  if (coverage < Math.min(LEAST_COVERAGE, 0.8 - chance * Math.sqrt(0.8 * 0.2))) {
    return judged("warn", "Less sure than it looks", "Leave a wider margin than it shows.");
  }
  if (skill >= CLEAR_SKILL) {
    return judged("good", "A good track record", "It is a fair guide for planning.");
  }
  // Where most steps are zero, as with rain, zeros miss by less than the right average does.
  if (mae > Math.abs(actual) && Math.abs(forecast - actual) <= chance * rmse) {
    return judged("plain", "Too irregular to call step by step", "Plan by its totals.");
  }
  if (skill <= -Math.max(CLEAR_SKILL, chance)) {
    return judged("bad", "Worse than a simple rule", "Check it against what you know.");
  }
  return judged("plain", "No better than a simple rule", "Plan by the range, not by the line.");
}

export const useScore = (stream, query) =>
  useModelAnswer(stream, query, async (get) => pooled(await get("/accuracy", query)));

export const VerdictTitle = ({ tone, title }) =>
  html`<h3 class="verdict"><i class="dot ${tone}"></i>${title}</h3>`;

/** Only forecasts within the stream's own horizon are scored. */
function beyondRecord({ stream: { step }, catalog, horizon }) {
  const asked = usualLength(horizon ?? 1) / (/^\d*$/.test(horizon ?? "") ? 1 : usualLength(step));
  const scored = lengthLabel(step, catalog.horizon);
  return Math.round(asked) > catalog.horizon && `They looked only ${scored} ahead. `;
}

/** The record is of forecasts that knew their inputs. */
const lacksInputs = (future) => future?.some((row) => row.basis === "inputs_forecast");

export function ShortVerdict({ context, future }) {
  const { stream, location, variable } = context;
  const { data, error } = useScore(stream, { location, variable });
  const found = data && verdict(data, stream);
  const sentences = found && [`${found.evidence} `, data.count > 0 && beyondRecord(context)];
  const title = lacksInputs(future) ? { tone: "warn", title: "Its inputs are missing" } : found;
  return html`
    <section id="trust" class="card" aria-label="How far to trust it" aria-busy=${!data && !error}>
      <${VerdictTitle} ...${title ?? { tone: "plain", title: "Track record" }} />
      <p class="soft">
        ${lacksInputs(future) && "Add their values for the times ahead, or it has to guess them. "}
        ${found ? sentences : error && `${causeOf(error)} `}
        ${found && html`<a href=${changed({ tab: "accuracy" })}>Details</a>`}
      </p>
    </section>
  `;
}
