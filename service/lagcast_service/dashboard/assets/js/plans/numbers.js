// A plan's newest edition: its total, its table, and its overrides.

import { useAnswer } from "../answers.js";
import { amountLabel } from "../format.js";
import { Figure } from "../parts/basics.js";
import { conditions, filtersOf, scopeLabel } from "../scopes.js";
import { rangeLabel, timeLabel } from "../times.js";
import { html, useState } from "../ui.js";
import { SeriesTable, aggregateOf } from "../views/table.js";
import { Overrides, Overriding } from "./overrides.js";

function Summary({ context, current: { plan, origin, source }, where }) {
  const { stream, variable } = context;
  const query = { plan, variable, where, over_steps: true, aggregate: aggregateOf(context, plan) };
  const total = useAnswer(stream, query, async (get) => (await get("/total", query))[0]).data;
  if (!total) return null;
  const { time, until, mean, q10, q90, original } = total;
  const spell = (value) => amountLabel(value, mean);
  const made = origin != null && `from the data up to ${timeLabel(origin, stream.step)}`;
  return html`
    <section id="plan-total" class="card" aria-label="In all">
      <dl class="figures stacked">
        <${Figure}
          name="${scopeLabel({ where })}, ${rangeLabel(time, until, stream.step)}"
          value=${spell(mean)}
          detail=${q10 != null && `80% range: ${spell(q10)} to ${spell(q90)}`}
        />
        <${Figure}
          name=${source === "published" ? "As lagcast forecast it" : "As it was uploaded"}
          value=${spell(original)}
          detail=${mean === original ? made : `overrides: ${amountLabel(mean - original, mean, "+")}`}
        />
      </dl>
    </section>
  `;
}

export function Numbers({ context, current }) {
  const [cell, setCell] = useState(null);
  const where = conditions(filtersOf(context));
  const onAdd = () => setCell({ scope: { where }, from: current.time, to: current.until });
  const onDismiss = () => setCell(null);
  const side = html`
    <div class="side">
      <${Summary} ...${{ context, current, where }} />
      <${Overrides} ...${{ context, current, onAdd }} />
    </div>
  `;
  return html`
    <${SeriesTable}
      key=${current.plan}
      ...${{ context, side }}
      plan=${current}
      onCell=${context.app.mayWrite && setCell}
    />
    ${cell && html`<${Overriding} ...${{ context, cell, onDismiss }} plan=${current.plan} />`}
  `;
}
