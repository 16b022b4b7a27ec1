// A file of values before it is stored: each column's role, and the series that come of them.

import { count, number, plural } from "../format.js";
import { cadence } from "../lengths.js";
import { Problem, Table } from "../parts/basics.js";
import { ParsedField, Select, SelectField, named } from "../parts/fields.js";
import { ZONES } from "../regions.js";
import { timeLabel } from "../times.js";
import { html, useRef } from "../ui.js";
import { looksLikeEvents, roleShown, withRole } from "./reading.js";
import { OPTIONS, ROLES, ROW_KINDS, inPageWords, optionsNamed, sheetsNamed } from "./wording.js";

const LISTED_COLUMNS = 60;
const SHOWN_ROWS = 5;
const AS_EVENTS =
  "These rows look like events, such as sales or trips, so they are added up for each step. " +
  "If they are not, change “Each row is”, or mark the column that tells them apart as " +
  `“${ROLES.location}”.`;

/** `control(column)` gives each column's role. Of a wide table, later values are only counted. */
export function Columns({ columns, control }) {
  const listed = columns.filter(
    (column, at) => at < LISTED_COLUMNS || (column.role ?? "value") !== "value",
  );
  const more = columns.length - listed.length;
  const cells = ({ examples }) =>
    [...new Set(examples)].map((cell) => cell.replace(/\.0{6,}$/, "")).join(", ");
  return html`
    <ul class="roles">
      ${listed.map(
        (column) => html`
          <li key=${column.name}>
            <div><strong>${column.name}</strong><small>${cells(column)}</small></div>
            ${control(column)}
          </li>
        `,
      )}
      ${more > 0 && html`<li class="hint">and ${plural(more, "more column")}</li>`}
    </ul>
  `;
}

function RoleSelect({ column, role, settled, onChoose }) {
  // Coordinates go by their names, and a stream's inputs are settled by its first file.
  const open = (each) => each !== "coordinate" && !(settled && each === "known_ahead");
  const choices = Object.entries(ROLES).filter(([each]) => open(each) || each === role);
  return html`
    <${Select}
      aria-label="Role of ${column.name}"
      class="role ${role ?? ""}"
      value=${role}
      onChoose=${onChoose}
      choices=${role ? choices : [["", "Automatic"], ...choices]}
    />
  `;
}

function Options({ preview, said, settled, onSay }) {
  const refusal = preview?.refusal?.detail ?? "";
  // An option that was asked for stays in view after it has settled the matter.
  const asked = useRef({ names: new Set(), sheets: [] }).current;
  optionsNamed(refusal).forEach((name) => asked.names.add(name));
  if (sheetsNamed(refusal).length) asked.sheets = sheetsNamed(refusal);

  function option(name) {
    const { label } = OPTIONS[name];
    const choices =
      name === "sheet" && asked.sheets.length
        ? named(asked.sheets)
        : Object.entries(OPTIONS[name].choices ?? {});
    const set = (value) => onSay({ ...said, options: { ...said.options, [name]: value } });
    return choices.length
      ? html`<${SelectField}
          key=${name}
          label=${label}
          choices=${[["", "Automatic"], ...choices]}
          value=${said.options[name]}
          onChoose=${set}
        />`
      : html`<${ParsedField}
          key=${name}
          label=${label}
          placeholder="Automatic"
          value=${said.options[name]}
          parse=${String}
          suggestions=${name === "timezone" ? ZONES : null}
          onCommit=${set}
        />`;
  }
  const names = Object.keys(OPTIONS).filter((name) => !(settled && name === "timezone"));
  const kind = said.rowKind ?? (preview?.options.count_rows ? "counted" : (preview?.kind ?? ""));
  return html`
    <div class="options">
      ${names.filter((name) => asked.names.has(name)).map(option)}
      ${
        !settled &&
        preview?.columns.length > 0 &&
        html`
          <${SelectField}
            label="Each row is"
            choices=${kind ? ROW_KINDS : { "": "Automatic", ...ROW_KINDS }}
            value=${kind}
            onChoose=${(rowKind) => onSay({ ...said, rowKind })}
          />
        `
      }
    </div>
    <details>
      <summary>More options</summary>
      <div class="options">${names.filter((name) => !asked.names.has(name)).map(option)}</div>
    </details>
  `;
}

function Outcome({ preview, warnings }) {
  const { values, series, step, start, end, first_rows: rows } = preview;
  const when = (time) =>
    timeLabel(time, preview.kind === "events" ? "1s" : (step ?? "1h"), { year: true });
  const day = (time) => timeLabel(time, step ?? "1h", { year: true });
  const columns = [
    { name: "Time", kind: "left", cell: (row) => when(row.time) },
    {
      name: "Location",
      kind: "text",
      cell: (row) => (row.location === "*" ? "all" : row.location),
    },
    { name: "Variable", kind: "text", cell: (row) => row.variable },
    {
      name: "Value",
      cell: (row) => (Math.abs(row.value) < 1e15 ? count(row.value) : number(row.value)),
    },
  ];
  // The list beside it already says which columns are not used.
  const notes = preview.notes.filter((note) => !note.startsWith("These columns were not used"));

  return html`
    <p class="summary">
      <strong>${plural(values, "value")} in ${plural(series, "series")}</strong>
      <span class="soft">${step && `${cadence(step)}, `}${day(start)} to ${day(end)}</span>
    </p>
    <${Table} columns=${columns} rows=${rows.slice(0, SHOWN_ROWS)} />
    ${[looksLikeEvents(preview) && AS_EVENTS, ...warnings, ...notes.map(inPageWords)]
      .filter(Boolean)
      .map((note) => html`<p class="banner warn">${note}</p>`)}
  `;
}

export function ValuesPreview({ preview, busy, error, said, settled, warnings, onSay }) {
  const columns = preview?.columns ?? [];
  const control = (column) => html`
    <${RoleSelect}
      column=${column}
      role=${roleShown(said, column)}
      settled=${settled}
      onChoose=${(role) => onSay(withRole(said, columns, column.name, role))}
    />
  `;
  const refusal = error?.message ?? (!looksLikeEvents(preview) && preview?.refusal?.detail);
  return html`
    <div class="halves">
      <section aria-label="Columns">
        ${
          columns.length > 0 &&
          html`<h3>What each column is</h3>
            <${Columns} columns=${columns} control=${control} />`
        }
        ${
          !settled &&
          columns.filter(({ role }) => role === "value").length > 1 &&
          html`<p class="hint">
            Mark a price, a promotion or anything else that you plan as “Input known ahead”. It then
            helps to forecast the rest.
          </p>`
        }
        <${Options} ...${{ preview, said, settled, onSay }} />
      </section>
      <section class="outcome" aria-label="How it is read" aria-busy=${busy}>
        <h3>How it is read</h3>
        ${
          refusal
            ? html`<${Problem}>${inPageWords(refusal)}<//>`
            : html`<${Outcome} preview=${preview} warnings=${warnings} />`
        }
      </section>
    </div>
  `;
}
