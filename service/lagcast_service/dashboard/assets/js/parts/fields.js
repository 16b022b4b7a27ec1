// Labelled controls.

import { html, useId, useState } from "../ui.js";

/** `control(properties)` makes the control, which the label, the hint and the error describe. */
export function Field({ label, hint, error, kind = "", control }) {
  const id = useId();
  const described = (error || hint) && `${id}-note`;
  return html`
    <div class="field ${kind}">
      <label for=${id}>${label}</label>
      ${control({ id, "aria-describedby": described, "aria-invalid": Boolean(error) })}
      ${
        error
          ? html`<p id=${described} class="error" role="alert">${error}</p>`
          : hint && html`<p id=${described} class="hint">${hint}</p>`
      }
    </div>
  `;
}

/** `choices` are [value, label] pairs, or an object of them. */
export function Select({ choices, value, onChoose, ...rest }) {
  const pairs = Array.isArray(choices) ? choices : Object.entries(choices);
  return html`
    <select ...${rest} value=${value ?? ""} onChange=${(event) => onChoose(event.target.value)}>
      ${pairs.map(([value, label]) => html`<option value=${value}>${label}</option>`)}
    </select>
  `;
}

export const named = (ids) => ids.map((id) => [id, id]);

export function SelectField({ label, hint, error, kind, ...select }) {
  const control = (own) => html`<${Select} ...${own} ...${select} />`;
  return html`<${Field} ...${{ label, hint, error, kind, control }} />`;
}

/** Tells `onType` of every letter. `suggestions` are offered, but anything may be typed. */
export function TextField({ label, hint, error, kind, value, onType, suggestions, ...input }) {
  const control = (own) => html`
    <input
      autocomplete="off"
      spellcheck=${false}
      ...${own}
      ...${input}
      value=${value ?? ""}
      list=${suggestions && `${own.id}-list`}
      onInput=${(event) => onType(event.target.value)}
    />
    ${
      suggestions &&
      html`<datalist id="${own.id}-list">
        ${suggestions.map((text) => html`<option value=${text} />`)}
      </datalist>`
    }
  `;
  return html`<${Field} ...${{ label, hint, error, kind, control }} />`;
}

/**
 * Takes effect on Enter or on leaving it. What `parse` gives null for goes no further: the field
 * shows `advice`, and the rest of the page stays as it is. An empty field commits null.
 */
export function ParsedField({ value, parse, advice, onCommit, ...field }) {
  const [draft, setDraft] = useState(null);
  function commit({ target }) {
    const text = target.value.trim();
    const parsed = text ? parse(text) : null;
    if (text && parsed == null) return setDraft({ text, refused: true });
    onCommit(parsed);
    // Kept until the new value comes back, so that the old one does not flash.
    setDraft(String(parsed ?? "") === String(value ?? "") ? null : { text, replaces: value ?? "" });
  }
  if (draft && "replaces" in draft && draft.replaces !== (value ?? "")) setDraft(null);
  const { spell = String, ...rest } = field;
  return html`
    <${TextField}
      ...${rest}
      value=${draft?.text ?? (value == null ? "" : spell(value))}
      error=${draft?.refused && advice}
      onType=${(text) => setDraft({ text })}
      onChange=${commit}
    />
  `;
}

/** A row of buttons of which one is pressed. */
export const Segments = ({ label, choices, value, onChoose }) => html`
  <div class="segments" role="group" aria-label=${label}>
    ${Object.entries(choices).map(
      ([choice, name]) =>
        html`<button
          type="button"
          aria-pressed=${choice === value}
          onClick=${() => onChoose(choice)}
        >
          ${name}
        </button>`,
    )}
  </div>
`;
