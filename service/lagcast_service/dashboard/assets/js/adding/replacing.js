// Whether a log's rows add to those that are stored for its days, or take their place.

import { SelectField, TextField } from "../parts/fields.js";
import { instantOf, isStepNumber } from "../times.js";
import { html } from "../ui.js";

const CHOICES = {
  "": "Keep them, and add these",
  true: "Replace those of its locations",
  all: "Replace those of all locations",
};

const dayOf = (time) => (isStepNumber(time) ? String(time) : time.slice(0, 10));

/** Readings replace each other by themselves. */
export const mayReplace = (preview, stream) =>
  preview?.kind === "events" &&
  stream?.origin != null &&
  preview.start != null &&
  (instantOf(preview.start) <= instantOf(stream.origin) ||
    dayOf(preview.start) === dayOf(stream.origin) ||
    preview.changes?.repeated > 0);

/** By default the period is the whole days of the file. */
export const replacingQuery = ({ replace, from, to }, { start, end }) =>
  replace ? { replace, from: from ?? dayOf(start), to: to ?? dayOf(end) } : {};

export function Replacing({ preview, chosen, onChoose }) {
  const query = replacingQuery(chosen, preview);
  const day = (name, label) => html`
    <${TextField}
      label=${label}
      type=${isStepNumber(preview.start) ? "number" : "date"}
      required
      value=${query[name]}
      onType=${(text) => onChoose({ ...chosen, [name]: text })}
    />
  `;
  return html`
    <div class="destination">
      <${SelectField}
        label="Events already stored for these days"
        choices=${CHOICES}
        value=${chosen.replace}
        onChoose=${(replace) => onChoose({ ...chosen, replace })}
      />
      ${chosen.replace && [day("from", "First day"), day("to", "Last day")]}
    </div>
  `;
}
