// Why a plan missed: its overrides, the inputs that turned out otherwise, and the rest.

import { useModelAnswer } from "../answers.js";
import { amountLabel } from "../format.js";
import { Hint, Pending } from "../parts/basics.js";
import { instantOf } from "../times.js";
import { html } from "../ui.js";
import { planRoute } from "./requests.js";

const MISS = "miss_";
// Each edition is forecast again for every input, so a long report is not explained unasked.
const MOST_CELLS = 20_000;

/** The parts of the miss over these steps, each of which is the newest edition's before it. */
async function loadCauses(get, plan, { location, where, variable }, steps) {
  const editions = await get(planRoute(plan));
  const madeFor = ({ time }) => editions.findLast(({ origin }) => instantOf(origin) < instantOf(time));
  const rows = [];
  for (const [{ origin }, own] of d3.groups(steps, madeFor)) {
    const times = { origin, from: own[0].time, to: own.at(-1).time };
    const query = { plan, location, where, variable, ...times };
    rows.push(...(await get("/explain", { ...query, group_by: "variable", over_steps: true })));
  }
  const sum = (name) => d3.sum(rows, (row) => row[name]);
  const inputs = Object.keys(rows[0]).filter((name) => name.startsWith(MISS));
  return {
    size: sum("actual"),
    miss: sum("miss"),
    parts: [
      ["The overrides", sum("override")],
      ...inputs.map((name) => [`${name.slice(MISS.length)} turned out otherwise`, sum(name)]),
    ],
    rest: sum("rest"),
  };
}

function Parts({ causes: { size, miss, parts, rest }, hasInputs }) {
  const spell = (value) => amountLabel(value, size, "+");
  const noticeable = parts.filter(([, value]) => /[1-9]/.test(spell(value)));
  const line = (name, value) =>
    html`<div>
      <dt>${name}</dt>
      <dd>${spell(value)}</dd>
    </div>`;
  const asPlanned = hasInputs && noticeable.every((part) => part === parts[0]);
  return html`
    <dl class="sum">
      ${noticeable.map((part) => line(...part))}
      ${line(noticeable.length ? "The rest" : "The forecast itself", rest)}
      ${line("Over or under", miss)}
    </dl>
    ${asPlanned && html`<${Hint} text="No input that turned out otherwise had an effect." />`}
  `;
}

export function Causes({ context: { stream, catalog }, current, query, steps }) {
  const tooMany = !query.from && d3.sum(steps, (row) => row.count) > MOST_CELLS;
  const wanted = current.source === "published" && steps.length > 0;
  const answer = useModelAnswer(stream, wanted && !tooMany && [query, steps.length], (get) =>
    loadCauses(get, current.plan, query, steps),
  );
  if (!wanted) return null;
  return html`
    <section id="causes" class="card" aria-label="Why it missed">
      <header><h2>Why</h2></header>
      ${
        tooMany
          ? html`<${Hint} text="Choose a period or a part of the locations to see what made the miss." />`
          : answer.data
            ? html`<${Parts} causes=${answer.data} hasInputs=${catalog.inputs.length > 0} />`
            : html`<${Pending} answer=${answer} />`
      }
    </section>
  `;
}
