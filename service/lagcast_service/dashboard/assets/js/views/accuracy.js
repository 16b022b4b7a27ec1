// How one series' past forecasts turned out, and how the rest of the stream compares.

import { hasModel, useModelAnswer } from "../answers.js";
import { PastChart } from "../charts/past.js";
import { count, number, percent, plural } from "../format.js";
import { lengthLabel } from "../lengths.js";
import {
  Bar,
  Figure,
  Hint,
  Message,
  Pending,
  SeriesName,
  Table,
  usePages,
} from "../parts/basics.js";
import { Select } from "../parts/fields.js";
import { SeriesPickers } from "../parts/pickers.js";
import { LEAST_COUNT, VerdictTitle, pooled, simpleRule, useScore, verdict } from "../trust.js";
import { html } from "../ui.js";
import { adjust, changed, oneOf } from "../view.js";
import { Outcomes } from "./outcomes.js";

const ROWS_A_PAGE = 15;
const HEADINGS = { horizon: "Time ahead", location: "Location", variable: "Variable" };

/** Without the ratios, when too few forecasts stand behind them. */
const sound = (score) =>
  score.count < LEAST_COUNT ? { ...score, coverage: null, skill: null } : score;

function Basis({ score: { count: all, served } }) {
  const replayed = served ? count(all - served) : "All";
  const kinds = [
    served > 0 && `${count(served)} were served before their outcomes came.`,
    served < all && `${replayed} were replayed, by a model that had not seen the outcome.`,
  ];
  return all > 0 && html`<${Hint} text=${kinds} />`;
}

function WholeStream({ score: { count: all, skill, coverage } }) {
  const scores = `a skill of ${percent(skill, "+")} and ${percent(coverage)} in range`;
  const text = `All locations together have ${scores}, over ${plural(all, "forecast")}.`;
  return all >= LEAST_COUNT && html`<${Hint} text=${text} />`;
}

function Verdict({ context: { stream, catalog, location, variable } }) {
  const own = useScore(stream, { location, variable });
  const all = useScore(stream, catalog.locations.length > 1 && { variable }).data;
  if (!own.data) return html`<${Pending} answer=${own} />`;
  const [score, found] = [sound(own.data), verdict(own.data, stream)];
  return html`
    <${VerdictTitle} ...${found} />
    <p>${found.evidence} ${found.advice}</p>
    <dl class="figures stacked">
      <${Figure}
        name="Average miss"
        value=${number(score.mae)}
        detail="in this series' own units, over ${plural(score.count, "forecast")}"
      />
      <${Figure}
        name="Skill"
        value=${percent(score.skill, "+")}
        detail="how much smaller its misses are than those from ${simpleRule(stream)}"
      />
      <${Figure}
        name="In the 80% range"
        value=${percent(score.coverage)}
        detail="of outcomes; 80% is ideal, and small counts give more"
      />
    </dl>
    <${Basis} score=${score} />
    ${all && html`<${WholeStream} score=${all} />`}
  `;
}

function Breakdown({ context: { stream, view, catalog, location, variable } }) {
  const several = catalog.locations.length > 1;
  const choices = {
    own: "This series, by time ahead",
    ...(several && {
      horizon: "All locations, by time ahead",
      location: "By location, worst first",
    }),
    ...(catalog.variables.length > 1 && { variable: "By variable, worst first" }),
  };
  const chosen = oneOf(view.by, choices);
  const query = { own: { by: "horizon", location, variable }, variable: { by: "variable" } }[
    chosen
  ] ?? { by: chosen, variable };
  const { by } = query;
  const answer = useModelAnswer(stream, query, async (get) => {
    const groups = d3.groups(await get("/accuracy", query), (row) => row[by]);
    const scores = groups.map(([key, rows]) => ({ key, ...sound(pooled(rows)) }));
    return d3.sort(
      scores,
      (row) => (by === "horizon" ? row.key : (row.skill ?? 1)),
      (row) => -row.mae,
    );
  });
  const [rows, pager] = usePages(answer.data ?? [], ROWS_A_PAGE, JSON.stringify(query));
  const link = (key) => changed({ location: null, variable, [by]: key });
  const showChart = () => document.querySelector("#past").scrollIntoView({ block: "nearest" });
  const name = ({ key }) =>
    by === "horizon"
      ? lengthLabel(stream.step, key)
      : html`<a href=${link(key)} onClick=${showChart}>${key}</a>`;
  const columns = [
    { name: HEADINGS[by], kind: "text", cell: name },
    { name: "Forecasts", cell: (row) => count(row.count) },
    { name: "Miss", cell: (row) => number(row.mae) },
    { name: "In range", cell: (row) => percent(row.coverage) },
    { name: "Skill", cell: (row) => percent(row.skill, "+") },
    {
      name: "",
      kind: "extra gauge",
      cell: ({ skill }) => html`<${Bar} share=${skill} tone=${skill < 0 ? "bad" : "good"} />`,
    },
  ];
  return html`
    <section id="breakdown" class="card" aria-label="In detail">
      <header>
        <h2>In detail</h2>
        <${Select}
          class="small"
          aria-label="Break down"
          choices=${choices}
          value=${chosen}
          onChoose=${(by) => adjust({ by })}
        />
      </header>
      ${
        !answer.data
          ? html`<${Pending} answer=${answer} />`
          : rows.length
            ? html`<${Table} columns=${columns} rows=${rows} />${pager}`
            : html`<${Message}>Scores appear once forecasts can be checked.<//>`
      }
      ${
        rows.some((row) => row.count < LEAST_COUNT) &&
        html`<p class="hint">
          A row with fewer than ${LEAST_COUNT} forecasts shows only its miss.
        </p>`
      }
    </section>
  `;
}

const Record = ({ context }) => html`
  <${SeriesPickers} context=${context} />
  <div class="split verdict-first">
    <section id="past" class="card tall" aria-label="Past forecasts">
      <header>
        <h2><${SeriesName} ...${context} /></h2>
      </header>
      <${PastChart} context=${context} />
    </section>
    <section id="verdict" class="card" aria-label="How far to trust it">
      <${Verdict} context=${context} />
    </section>
  </div>
  <${Outcomes} context=${context} />
  <${Breakdown} context=${context} />
`;

export const Accuracy = ({ context }) =>
  hasModel(context.stream)
    ? html`<${Record} context=${context} />`
    : html`<div class="card"><${Message}>Past forecasts appear once a model is fitted.<//></div>`;
