// How good past forecasts turned out, by horizon, variable or location.

import { $, bar, choices, figure, fill, message, table } from "../dom.js";
import { count, number, percent } from "../format.js";
import { adjust, link } from "../view.js";
import { feed } from "./feed.js";
import { panel } from "./panel.js";

const LIMIT = 100;
// From fewer forecasts than this, a share or a ratio is noise.
const LEAST_COUNT = 10;
const SOURCES = {
  live: ["Live", "scored against what arrived later"],
  held_out: ["Held out", "scored on history kept out of the fit"],
};
const card = $("#accuracy");

const breakdown = (view) => (["variable", "location"].includes(view.by) ? view.by : "horizon");

async function load({ variable, view }, get) {
  const by = breakdown(view);
  const overall = await get("/accuracy", { by: "variable" });
  const rows = by === "variable" ? overall : await get("/accuracy", { by, variable });
  return { overall: overall.filter((row) => row.variable === variable), rows };
}

function breakdownTable(rows, by) {
  const name = (row) => (by === "horizon" ? `+${row.horizon}` : link({ [by]: row[by] }, row[by]));
  const sound = rows.map((row) =>
    row.count < LEAST_COUNT ? { ...row, coverage: null, skill: null } : row,
  );
  const ordered = d3.sort(
    sound,
    (row) => row.horizon ?? row.skill ?? 1,
    (row) => -row.mae,
  );
  const cells = ordered
    .slice(0, LIMIT)
    .map((row) => [
      name(row),
      number(row.mae),
      percent(row.coverage),
      percent(row.skill, "+"),
      bar(row.skill, row.skill < 0 ? "bad" : "good"),
    ]);
  const heading = { horizon: "Steps ahead", variable: "Variable", location: "Worst first" }[by];
  return table([heading, "Error", "In range", "Skill", ""], cells);
}

function draw({ overall, rows }, { variable, view }) {
  const sources = Object.keys(SOURCES).filter((name) => overall.some((row) => row.source === name));
  const source = sources.includes(view.source) ? view.source : sources[0];
  const score = overall.find((row) => row.source === source);
  const by = breakdown(view);
  choices(
    $("#source"),
    sources.map((name) => [name, SOURCES[name][0]]),
    source,
  );
  $("#source").hidden = !score;
  $("#by").value = by === "horizon" ? "" : by;
  if (!score) {
    fill($(".figures", card));
    fill($(".hint", card));
    return fill($(".scroll", card), message("Scores appear once forecasts can be checked."));
  }
  fill(
    $(".figures", card),
    figure("Skill", percent(score.skill, "+"), "vs seasonal naive"),
    figure("In 80% range", percent(score.coverage), `of ${count(score.count)}`),
    figure("Mean error", number(score.mae), `RMSE ${number(score.rmse)}`),
  );
  fill(
    $(".scroll", card),
    breakdownTable(
      rows.filter((row) => row.source === source),
      by,
    ),
  );
  fill($(".hint", card), `Forecasts of ${variable}, ${SOURCES[source][1]}.`);
}

for (const name of ["source", "by"]) {
  $(`#${name}`).onchange = ({ target }) => adjust({ [name]: target.value });
}

const inputs = ({ variable, view }) => [variable, breakdown(view)];

export const accuracy = panel(card, feed({ inputs, load, needsModel: true }), draw);
