// A file of values before it is stored: each column's role, and the series that come of them.

import { count, number, plural } from "../format.js";
import { cadence } from "../lengths.js";
import { Problem, Table } from "../parts/basics.js";
import { ParsedField, Select, SelectField, named } from "../parts/fields.js";
import { ZONES } from "../regions.js";
import { timeLabel } from "../times.js";
import { html, useRef } from "../ui.js";
import { Changes, Warnings } from "./changes.js";
import { looksLikeEvents, roleShown, withOption, withRole } from "./reading.js";
import { COLUMN_KINDS, OPTIONS, ROLES, ROW_KINDS, inPageWords, optionsNamed } from "./wording.js";

const LISTED_COLUMNS = 60;
const SHOWN_ROWS = 5;
const COLUMN_NAMES = "(column names)"; // the time of a table whose columns are times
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
  const alias = ({ stream_name }) => stream_name && html`<span class="soft"> as ${stream_name}</span>`;
  if (!columns.length) return null;
  return html`
    <h3>What each column is</h3>
    <ul class="roles">
      ${listed.map(
        (column) => html`
          <li key=${column.name}>
            <div><strong>${column.name}</strong>${alias(column)}<small>${cells(column)}</small></div>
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

/** Those that the file calls for are in view, and the other `names` are folded away. */
export function Options({ names, preview, said, onSay, children }) {
  // An option that was asked for stays in view after it has settled the matter.
  const asked = useRef(new Set()).current;
  const messages = [preview?.refusal?.detail ?? "", ...(preview?.changes?.warnings ?? [])];
  messages.flatMap(optionsNamed).forEach((name) => asked.add(name));
  const sheets = preview?.sheets ?? [];
  if (sheets.length > 1) asked.add("sheet");
  const offered = names.filter((name) => name !== "sheet" || sheets.length > 1);

  function option(name) {
    const { label } = OPTIONS[name];
    const choices = name === "sheet" ? named(sheets) : Object.entries(OPTIONS[name].choices ?? {});
    const set = (value) => onSay(withOption(said, name, value));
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
  return html`
    <div class="options">${offered.filter((name) => asked.has(name)).map(option)}${children}</div>
    <details>
      <summary>More options</summary>
      <div class="options">${offered.filter((name) => !asked.has(name)).map(option)}</div>
    </details>
  `;
}

/** What only a stream's first file settles: what a row is, and what its columns of values are. */
function FirstChoices({ preview, said, onSay }) {
  const { columns, options, kind: found } = preview;
  const kind = said.rowKind ?? (options.count_rows ? "counted" : (found ?? ""));
  const having = (...roles) => columns.filter(({ role }) => roles.includes(role));
  const open = !having("location", "variable").length && having("value").length > 1;
  return html`
    <${SelectField}
      label="Each row is"
      choices=${kind ? ROW_KINDS : { "": "Automatic", ...ROW_KINDS }}
      value=${kind}
      onChoose=${(rowKind) => onSay({ ...said, rowKind })}
    />
    ${
      open &&
      !options.time_column.includes(COLUMN_NAMES) &&
      html`<${SelectField}
        label="The value columns are"
        choices=${COLUMN_KINDS}
        value=${said.options.columns_are ?? options.columns_are ?? "locations"}
        onChoose=${(choice) => onSay(withOption(said, "columns_are", choice))}
      />`
    }
  `;
}

function Outcome({ preview }) {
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
      cell: ({ value, label }) => label ?? (Math.abs(value) < 1e15 ? count(value) : number(value)),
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
    <${Warnings} notes=${[looksLikeEvents(preview) && AS_EVENTS, ...notes]} />
  `;
}

export function ValuesPreview({ preview, busy, error, said, settled, stream, onSay }) {
  const columns = preview?.columns ?? [];
  const control = (column) => html`
    <${RoleSelect}
      column=${column}
      role=${roleShown(said, column)}
      settled=${settled}
      onChoose=${(role) => onSay(withRole(said, columns, column.name, role))}
    />
  `;
  const names = Object.keys(OPTIONS).filter((name) => !(settled && name === "timezone"));
  const changes = stream && !preview?.refusal && preview?.changes;
  const refusal = error?.message ?? (!looksLikeEvents(preview) && preview?.refusal?.detail);
  return html`
    <div class="halves">
      <section aria-label="Columns">
        <${Columns} columns=${columns} control=${control} />
        ${
          !settled &&
          columns.filter(({ role }) => role === "value").length > 1 &&
          html`<p class="hint">
            Mark a price, a promotion or anything else that you plan as “Input known ahead”. It then
            helps to forecast the rest.
          </p>`
        }
        <${Options} ...${{ names, preview, said, onSay }}>
          ${!settled && columns.length > 0 && html`<${FirstChoices} ...${{ preview, said, onSay }} />`}
        <//>
      </section>
      <section class="outcome" aria-label="How it is read" aria-busy=${busy}>
        ${changes && html`<${Changes} ...${{ changes, stream, said, onSay }} />`}
        <h3>How it is read</h3>
        ${
          refusal
            ? html`<${Problem}>${inPageWords(refusal)}<//>`
            : html`<${Outcome} preview=${preview} />`
        }
      </section>
    </div>
  `;
}
