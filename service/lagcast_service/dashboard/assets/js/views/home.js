// The first page: the streams with their health, and the invitation to add one.

import { ago, count } from "../format.js";
import { health } from "../health.js";
import { cadence } from "../lengths.js";
import { Badge, Table } from "../parts/basics.js";
import { timeLabel } from "../times.js";
import { html } from "../ui.js";
import { address } from "../view.js";

const EXAMPLE = [
  ["2025-06-01", "Camden", "tea", "41"],
  ["2025-06-01", "Camden", "coffee", "118"],
  ["2025-06-02", "Brixton", "tea", "35"],
];

const columns = (now) => [
  {
    name: "Stream",
    kind: "text",
    cell: ({ name }) => html`<a href=${address({ stream: name })}>${name}</a>`,
  },
  { name: "State", kind: "left", cell: (stream) => html`<${Badge} ...${health(stream, now)} />` },
  { name: "Series", kind: "extra", cell: (stream) => count(stream.series) },
  { name: "Step", kind: "extra", cell: ({ step }) => (step ? cadence(step) : "–") },
  { name: "Data up to", cell: ({ origin, step }) => timeLabel(origin, step, { year: true }) },
  {
    name: "Fitted",
    kind: "extra",
    cell: ({ model_age_seconds: age }) => (age == null ? "Not yet" : ago(age)),
  },
];

const Invitation = ({ first, chooseFiles }) => html`
  <section class="invitation ${first ? "first" : ""}">
    ${first && html`<img src="assets/icon.svg" alt="" width="52" height="52" />`}
    <h2>Drop a file, get its forecast</h2>
    <p>
      CSV, Excel, JSON or Parquet, with a time column and the values you measure. You see how it is
      read before anything is stored.
    </p>
    <button class="primary" onClick=${() => chooseFiles()}>Choose a file</button>
    ${
      first &&
      html`<table class="sample" aria-label="An example of a file">
        <tr>
          <th>date</th>
          <th>shop</th>
          <th>product</th>
          <th>units</th>
        </tr>
        ${EXAMPLE.map(
          (row) =>
            html`<tr>
              ${row.map((cell) => html`<td>${cell}</td>`)}
            </tr>`,
        )}
      </table>`
    }
    <p class="hint">For a live feed, see the <a href="docs">API</a>.</p>
  </section>
`;

export const Home = ({ app: { streams, now, mayWrite, chooseFiles }, missing }) => html`
  ${missing && html`<p class="banner warn" role="status">There is no stream named “${missing}”.</p>`}
  ${
    (streams.length > 0 || !mayWrite) &&
    html`<section id="streams">
      <h1>Streams</h1>
      <div class="card">
        <${Table} columns=${columns(now)} rows=${streams} />
        ${!streams.length && html`<p class="message">There are no streams yet.</p>`}
      </div>
    </section>`
  }
  ${mayWrite && html`<${Invitation} first=${!streams.length} chooseFiles=${chooseFiles} />`}
`;
