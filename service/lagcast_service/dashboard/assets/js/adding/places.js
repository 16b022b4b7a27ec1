// A file that describes locations: their coordinates, and details to filter and group by.

import { count, plural } from "../format.js";
import { Problem } from "../parts/basics.js";
import { Select } from "../parts/fields.js";
import { html } from "../ui.js";
import { NewNames, Warnings } from "./changes.js";
import { Columns, Options } from "./preview.js";
import { renames, statedOptions } from "./reading.js";
import { inPageWords } from "./wording.js";

export const NAMES_PLACES = /locations|places|coordinates|stations|details/i;

const ROLES = { location: "Names the location", attribute: "Detail to group by" };
const UNMATCHED = { unknown: "No such", unmapped: "Leave it" };
const OPTION_NAMES = ["sheet", "decimal", "encoding"];

export function placesQueryOf(said) {
  const options = Object.entries(statedOptions(said)).filter(([n]) => OPTION_NAMES.includes(n));
  return { ...Object.fromEntries(options), location_column: said.ids, rename: renames(said) };
}

function Outcome({ preview, stream, said, onSay }) {
  const { rows, locations, unmatched, sites, new_names, by, columns, notes } = preview;
  const onMap = columns.some(({ role }) => role === "coordinate")
    ? "Its coordinates put them on the map."
    : "For a map, it needs columns named latitude and longitude.";
  if (!stream) return html`<p>It has ${plural(rows, "row")}. Choose the stream that they describe.</p>`;
  const strays = unmatched - sites;
  const idle = `${count(strays)} of its rows ${strays > 1 ? "match" : "matches"} no location.`;
  const unmeasured = `It has ${plural(sites, "site")} without a sensor, to estimate from the others.`;
  // The list of names says these in its own way.
  const others = notes.filter((note) => !new_names.length || !/^Rows (that|with)|--rename/.test(note));
  return html`
    <p class="summary">
      <strong>${plural(rows, "row")} for ${plural(locations, "location")}</strong>
      <span class="soft">by ${by.join(" and ")}</span>
    </p>
    <p>${onMap} ${sites > 0 && unmeasured} It replaces an earlier table by ${by.join(" and ")}.</p>
    <${Warnings} notes=${[strays > 0 && idle, ...others]} />
    <${NewNames} names=${new_names} words=${UNMATCHED} ...${{ said, onSay }} />
  `;
}

export function PlacesPreview({ preview, busy, error, said, stream, onSay }) {
  const columns = preview?.columns ?? [];
  const ids = said.ids ?? columns.filter(({ role }) => role === "location").map(({ name }) => name);
  function choose(name, role) {
    const others = ids.filter((id) => id !== name);
    onSay({ ...said, ids: role === "location" ? [...others, name] : others });
  }
  const control = ({ name, role }) =>
    role === "coordinate"
      ? html`<span class="soft">Coordinate</span>`
      : html`<${Select}
          aria-label="Role of ${name}"
          choices=${ROLES}
          value=${ids.includes(name) ? "location" : "attribute"}
          onChoose=${(role) => choose(name, role)}
        />`;
  const unnamed = said.ids?.length === 0 && `Mark a column as “${ROLES.location}”.`;
  const refusal = unnamed || error?.message || preview?.refusal?.detail;
  return html`
    <div class="halves">
      <section aria-label="Columns">
        <${Columns} columns=${columns} control=${control} />
        <${Options} names=${OPTION_NAMES} ...${{ preview, said, onSay }} />
      </section>
      <section class="outcome" aria-label="How it is read" aria-busy=${busy}>
        <h3>How it is read</h3>
        ${
          refusal
            ? html`<${Problem}>${inPageWords(refusal, ROLES)}<//>`
            : html`<${Outcome} ...${{ preview, stream, said, onSay }} />`
        }
      </section>
    </div>
  `;
}
