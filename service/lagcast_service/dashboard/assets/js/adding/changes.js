// What a file would change in the stream that it joins.

import { count, plural } from "../format.js";
import { Select } from "../parts/fields.js";
import { html } from "../ui.js";
import { inPageWords } from "./wording.js";

const ADDED = { unknown: "New", unmapped: "Add as new" };

export const Warnings = ({ notes }) =>
  notes.filter(Boolean).map((note) => html`<p class="banner warn">${inPageWords(note)}</p>`);

/**
 * Each name that the stream lacks, with a choice of the stream's names to read it as. One that was
 * given another name stays in the list, so that the choice can be undone.
 */
export function NewNames({ names, words: { unknown, unmapped }, said, onSay }) {
  const all = d3.sort(
    [...said.names.values(), ...names.filter(({ name }) => !said.names.has(name))],
    ({ similar }) => !similar,
    ({ name }) => name,
  );
  function choose(entry, chosen) {
    const renamed = new Map(said.names);
    if (chosen) renamed.set(entry.name, { ...entry, chosen });
    else renamed.delete(entry.name);
    onSay({ ...said, names: renamed });
  }
  const row = (entry) => {
    const { name, of, similar, choices, chosen } = entry;
    const doubt = similar && !chosen;
    return html`
      <li key=${name} class=${doubt && "doubt"}>
        <div>
          <strong>${name}</strong>
          <small>${doubt ? `Is it “${similar}”?` : chosen ? of : `${unknown} ${of}`}</small>
        </div>
        ${
          choices.length > 0 &&
          html`<${Select}
            aria-label="Read ${name} as"
            choices=${[["", unmapped], ...choices.map((each) => [each, `Same as ${each}`])]}
            value=${chosen}
            onChoose=${(choice) => choose(entry, choice)}
          />`
        }
      </li>
    `;
  };
  return all.length > 0 && html`<ul class="roles names">${all.map(row)}</ul>`;
}

function replacement({ replaced, changed, repeated }) {
  if (repeated) return `${plural(repeated, "value")} equal stored events, and would count twice.`;
  if (changed) return `It replaces ${plural(changed, "stored value")} with different ones.`;
  return replaced > 0 && `${count(replaced)} of its values are already stored, and stay the same.`;
}

export function Changes({ changes, stream, said, onSay }) {
  const { new_series, new_names, related, changed, repeated, warnings } = changes;
  const adds = new_series ? `It adds ${plural(new_series, "new series")}.` : "It adds no series.";
  const harmful = changed || repeated;
  const stranger = !related && `It has no series of “${stream.name}”. Is it the right stream?`;
  return html`
    <section class="changes" aria-label="What changes">
      <h3>What changes in “${stream.name}”</h3>
      <p>${adds} ${!harmful && replacement(changes)}</p>
      <${Warnings} notes=${[stranger, harmful && replacement(changes), ...warnings]} />
      <${NewNames} names=${new_names} words=${ADDED} ...${{ said, onSay }} />
    </section>
  `;
}
