// The stream's recent incidents: improbable readings, and stuck or silent series.

import { useModelAnswer } from "../answers.js";
import { count, number } from "../format.js";
import { usualLength } from "../lengths.js";
import { Aside, Badge, Message, Pending, SeriesLink, Table, usePages } from "../parts/basics.js";
import { boundText, timeLabel, wallOf } from "../times.js";
import { html } from "../ui.js";

const FETCHED = 1000;
const ROWS_A_PAGE = 25;
const STEPS_AROUND = 30;
const KINDS = {
  sensor: {
    label: "Alone",
    tone: "bad",
    meaning: "only this series was off, as with a faulty sensor",
  },
  event: { label: "Shared", tone: "warn", meaning: "other locations moved with it" },
  silent: { label: "Silent", tone: "plain", meaning: "it stopped reporting" },
};

/** The changes to the view that put a reading in the middle of the chart, ringed. */
function around({ time }, stream) {
  const [wall, reach] = [wallOf(time), STEPS_AROUND * usualLength(stream.step)];
  const to = wall + reach < wallOf(stream.origin) ? boundText(wall + reach, stream) : null;
  return { at: time, from: boundText(wall - reach, stream), to };
}

export function Anomalies({ context: { stream, catalog } }) {
  const answer = useModelAnswer(stream, "anomalies", (get) =>
    get("/anomalies", { limit: FETCHED }),
  );
  const found = answer.data;
  const [rows, pager] = usePages(found ?? [], ROWS_A_PAGE, stream.name);
  const when = (row) => timeLabel(row.time, stream.step, { year: true });
  const until = (row) =>
    row.until == null
      ? html`<${Badge} tone="bad" label="Ongoing" />`
      : row.until !== row.time && timeLabel(row.until, stream.step);
  const spell = (key) => (row) =>
    number(row[key], row.expected == null ? row.value : row.value - row.expected);
  const columns = [
    {
      name: "Series",
      kind: "text",
      cell: (row) => html`
        <${SeriesLink}
          catalog=${catalog}
          location=${row.location}
          variable=${row.variable}
          changes=${around(row, stream)}
        />
        <small class="instead">${when(row)}${row.until == null && ", ongoing"}</small>
      `,
    },
    { name: "When", kind: "left extra", cell: when },
    { name: "Until", kind: "left extra", cell: until },
    { name: "Seen", cell: spell("value") },
    { name: "Expected", cell: spell("expected") },
    { name: "Kind", cell: (row) => html`<${Badge} ...${KINDS[row.kind]} />` },
  ];
  const amount =
    found?.length === FETCHED ? `the newest ${count(FETCHED)}` : `${count(found?.length)} recent`;
  return html`
    <section id="anomalies" class="card" aria-label="Anomalies">
      <header>
        <h2>
          Unusual readings<${Aside} text=${found?.length > 0 && amount} />
        </h2>
      </header>
      ${
        !found
          ? html`<${Pending} answer=${answer} />`
          : found.length
            ? html`
                <${Table} columns=${columns} rows=${rows} />
                ${pager}
                <p class="hint">
                  ${Object.values(KINDS).map(({ label, meaning }) => `${label}: ${meaning}. `)}
                </p>
              `
            : html`<${Message}>Nothing unusual in the recent steps.<//>`
      }
    </section>
  `;
}
