// A file with a row for each location: its coordinates, and details to filter and group by.

import { Select } from "../parts/fields.js";
import { html } from "../ui.js";
import { Columns } from "./preview.js";

export const NAMES_PLACES = /locations|places|coordinates|stations/i;

const COORDINATES = { Latitude: /^lat(itude)?$/i, Longitude: /^(lon|lng|long|longitude)$/i };
const ROLES = { id: "Names the location", detail: "Detail to group by" };

const coordinateOf = (name) =>
  Object.keys(COORDINATES).find((each) => COORDINATES[each].test(name.trim()));

export function looksLikePlaces(file, { refusal, columns }) {
  const timeless = refusal?.detail.includes("no time column");
  return (
    timeless && (NAMES_PLACES.test(file.name) || columns.some(({ name }) => coordinateOf(name)))
  );
}

/** The columns that named the locations in the stream's own files, if this one has them. */
export function usualIds(columns, layouts) {
  const names = columns.map(({ name }) => name);
  const find = (wanted) => names.find((name) => name.toLowerCase() === wanted.toLowerCase());
  const known = [["location"], ...(layouts ?? []).map((layout) => layout.location_column ?? [])];
  const present = known.find((ids) => ids.length && ids.every(find));
  return present?.map(find) ?? names.filter((name) => !coordinateOf(name)).slice(0, 1);
}

/** The file's first location, if its id columns are known. */
export function firstLocations(preview, ids) {
  const parts = ids.map((id) => preview.columns.find(({ name }) => name === id)?.examples[0]);
  return parts.length ? [{ location: parts.join("/") }] : [];
}

export function PlacesPreview({ preview: { columns }, ids, warnings, onChoose }) {
  const without = (name) => ids.filter((id) => id !== name);
  const control = ({ name }) =>
    coordinateOf(name)
      ? html`<span class="soft">${coordinateOf(name)}</span>`
      : html`<${Select}
          aria-label="Role of ${name}"
          choices=${ROLES}
          value=${ids.includes(name) ? "id" : "detail"}
          onChoose=${(role) => onChoose(role === "id" ? [...ids, name] : without(name))}
        />`;
  const onMap = columns.some(({ name }) => coordinateOf(name))
    ? "Its coordinates put it on the map."
    : "For a map, it needs columns named latitude and longitude.";
  return html`
    <div class="halves">
      <section aria-label="Columns">
        <h3>What each column is</h3>
        <${Columns} columns=${columns} control=${control} />
      </section>
      <section class="outcome" aria-label="How it is read">
        <h3>How it is read</h3>
        <p>Each row describes one location. ${onMap}</p>
        <p class="soft">It replaces any such table that the stream was given before.</p>
        ${warnings.map((note) => html`<p class="banner warn">${note}</p>`)}
      </section>
    </div>
  `;
}
