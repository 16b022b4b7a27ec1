// The series that drive the chosen one, and its forecast split into terms.

import { $, bar, el, figure, fill, message, table } from "../dom.js";
import { number, signed } from "../format.js";
import { timeLabel } from "../times.js";
import { chosenStep, seriesLink } from "../view.js";
import { feed } from "./feed.js";
import { panel } from "./panel.js";

const LIMIT = 20;
const TERMS = { own_history: "Own past", other_series: "Others", correction: "Correction" };
const card = $("#influences");

const load = ({ location, variable, view }, get) =>
  Promise.all([
    get("/influences", { location, variable, limit: LIMIT }),
    get("/explain", { location, variable, horizon: view.horizon }),
  ]);

function drawTerms(split, step) {
  const terms = Object.keys(TERMS).map((term) => Math.abs(split[term]));
  const spread = 3 * d3.max(terms);
  const when = timeLabel(split.time, step);
  const figures = Object.entries(TERMS).map(([term, name]) =>
    figure(name, signed(split[term], spread)),
  );
  fill(
    $(".terms", card),
    el(
      "p",
      { className: "hint" },
      `The forecast of ${number(split.mean, spread)} for ${when} is made of`,
    ),
    el("dl", {}, figure("Baseline", number(split.baseline, spread)), ...figures),
  );
}

function draw([drivers, splits], context) {
  drawTerms(splits[chosenStep(context.view, splits.length) - 1], context.stream.step);
  const strongest = d3.max(drivers, (row) => Math.abs(row.strength));
  const rows = drivers.map((row) => [
    seriesLink(context, row.source_location, row.source_variable),
    row.last_lag > row.lag ? `${row.lag}–${row.last_lag}` : String(row.lag),
    signed(row.weight),
    bar(row.strength / strongest, row.weight < 0 ? "warn" : ""),
  ]);
  fill(
    $(".scroll", card),
    rows.length
      ? table(["Series", "Lag", "Weight", "Strength"], rows)
      : message("No other series helps to predict this one."),
  );
}

const inputs = ({ location, variable, view }) => [location, variable, view.horizon];

export const influences = panel(card, feed({ inputs, load, needsModel: true }), draw);
