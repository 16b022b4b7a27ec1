// One past forecast as a table, beside what happened.

import { useModelAnswer } from "../answers.js";
import { Downloads } from "../downloads.js";
import { amountLabel, share } from "../format.js";
import { Pending, Table, usePages } from "../parts/basics.js";
import { Select } from "../parts/fields.js";
import { instantOf, timeLabel } from "../times.js";
import { html } from "../ui.js";
import { adjust, oneOf } from "../view.js";

const ROWS_A_PAGE = 15;
const MOST_ORIGINS = 200;

export function Outcomes({ context: { stream, view, catalog, location, variable } }) {
  const own = { location, variable };
  const origins = useModelAnswer(stream, own, async (get) => {
    const rows = await get("/past", { ...own, over_steps: true, limit: MOST_ORIGINS });
    return rows.filter(({ origin }) => instantOf(origin) < instantOf(stream.origin)).reverse();
  }).data;
  const origin = (origins?.find((row) => String(row.origin) === view.made) ?? origins?.[0])?.origin;
  const scopes = { own: "This series", ...(catalog.locations.length > 1 && { all: "All locations" }) };
  const scope = oneOf(view.of, scopes);
  const query = { ...(scope === "own" ? own : { variable, group_by: "variable" }), origin };
  const answer = useModelAnswer(stream, origin != null && query, (get) => get("/past", query));
  const [rows, pager] = usePages(answer.data ?? [], ROWS_A_PAGE, JSON.stringify(query));
  if (origin == null) return null;

  const due = answer.data?.filter((row) => row.actual != null) ?? [];
  const size = d3.median(answer.data ?? [], (row) => Math.abs(row.mean));
  const spell = (value, sign) => amountLabel(value, size, sign);
  const miss = ({ mean, actual }) =>
    actual != null && [
      spell(mean - actual, "+"),
      actual > 0 && html`<span class="soft extra">${` (${share(mean / actual - 1, "+")})`}</span>`,
    ];
  const columns = [
    { name: "Time", kind: "left", cell: (row) => row.name ?? timeLabel(row.time, stream.step) },
    { name: "Forecast", cell: (row) => spell(row.mean) },
    {
      name: "80% range",
      kind: "extra",
      cell: ({ q10, q90 }) => q10 != null && `${spell(q10)} to ${spell(q90)}`,
    },
    { name: "Actual", cell: (row) => spell(row.actual) },
    { name: "Over or under", cell: miss },
  ];
  const sum = {
    name: due.length < answer.data?.length ? "Sum so far" : "Sum",
    mean: d3.sum(due, (row) => row.mean),
    actual: d3.sum(due, (row) => row.actual),
  };
  const made = (row) => [row.origin, `Made ${timeLabel(row.origin, stream.step, { year: true })}`];
  const name = [scope === "own" ? location : "all", variable, String(origin).slice(0, 10)];
  return html`
    <section id="outcomes" class="card" aria-label="One forecast and its outcome">
      <header>
        <h2>One forecast and its outcome</h2>
        <${Select}
          class="small"
          aria-label="Which forecast"
          choices=${origins.map(made)}
          value=${origin}
          onChoose=${(made) => adjust({ made })}
        />
        <${Select}
          class="small"
          aria-label="Of which locations"
          choices=${scopes}
          value=${scope}
          onChoose=${(of) => adjust({ of })}
        />
        <${Downloads} stream=${stream} answer=${{ route: "/past", query, name }} />
      </header>
      ${
        answer.data
          ? html`<${Table} columns=${columns} rows=${rows}>
                <tfoot>
                  <tr>${columns.map(({ kind, cell }) => html`<td class=${kind}>${cell(sum)}</td>`)}</tr>
                </tfoot>
              <//>
              ${pager}`
          : html`<${Pending} answer=${answer} />`
      }
    </section>
  `;
}
