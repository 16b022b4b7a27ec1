// Choosing the series and the horizon.

import { chooseSeries, search, variablesAt } from "../catalog.js";
import { count, plural } from "../format.js";
import { LENGTH_ADVICE, lengthLabel, parseLength } from "../lengths.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../ui.js";
import { go } from "../view.js";
import { Field, ParsedField, SelectField, named } from "./fields.js";

const SUGGESTIONS = 50;

/** Outside of typing, the field always names the location that is shown. */
function LocationPicker({ catalog, location, variable }) {
  const [typed, setTyped] = useState(null); // null while the list is closed
  const [active, setActive] = useState(-1);
  const [missed, setMissed] = useState({});
  const list = useRef();
  const found = useMemo(
    () => (typed == null ? [] : search(catalog.locations, typed)),
    [catalog, typed],
  );
  const offered = found.slice(0, SUGGESTIONS);
  useLayoutEffect(() => {
    list.current?.children[active]?.scrollIntoView({ block: "nearest" });
  }, [active]);

  function open(text) {
    setTyped(text);
    setActive(text ? 0 : -1);
    setMissed({});
  }

  function pick(id) {
    if (id != null) go(chooseSeries(catalog, { location: id, variable }));
    else if (typed) setMissed({ typed, location });
    setTyped(null);
  }

  function onKeyDown(event) {
    const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (move) {
      event.preventDefault();
      if (typed == null) open("");
      else setActive(Math.max(0, Math.min(active + move, offered.length - 1)));
    } else if (event.key === "Escape") setTyped(null);
    else if (["Enter", "Tab"].includes(event.key) && typed != null) pick(offered[active]);
  }

  const option = (own) => (id, at) => html`
    <li id="${own.id}-${at}" role="option" aria-selected=${at === active} onClick=${() => pick(id)}>
      ${id}
    </li>
  `;
  const more = found.length - offered.length;
  const control = (own) => html`
    <input
      ...${own}
      role="combobox"
      autocomplete="off"
      spellcheck=${false}
      aria-autocomplete="list"
      aria-expanded=${typed != null}
      aria-controls="${own.id}-list"
      aria-activedescendant=${typed != null && offered[active] != null ? `${own.id}-${active}` : null}
      placeholder="Search ${plural(catalog.locations.length, "location")}"
      value=${typed ?? location}
      onKeyDown=${onKeyDown}
      onClick=${() => typed == null && open("")}
      onInput=${(event) => open(event.target.value)}
      onBlur=${() => typed != null && pick(typed ? offered[active] : null)}
    />
    ${
      typed != null &&
      html`<ul
        ref=${list}
        id="${own.id}-list"
        class="suggestions"
        role="listbox"
        tabindex="-1"
        onMouseDown=${(event) => event.preventDefault()}
      >
        ${offered.map(option(own))}
        ${
          (more > 0 || !found.length) &&
          html`<li class="hint" role="presentation">
            ${more ? `Type to search ${count(more)} more` : "No match"}
          </li>`
        }
      </ul>`
    }
  `;
  const error = missed.location === location && `No match for “${missed.typed}”`;
  return html`<${Field} label="Location" kind="wide picker" error=${error} control=${control} />`;
}

/** Among the location's own variables, or with `anywhere` among all of the stream's. */
export function VariablePicker({ catalog, location, variable, anywhere }) {
  if (catalog.variables.length < 2) return null;
  const own = variablesAt(catalog, location);
  const choose = (variable) => go({ location: own.includes(variable) ? location : null, variable });
  return html`
    <${SelectField}
      label="Variable"
      choices=${named(anywhere ? catalog.variables : own)}
      value=${variable}
      onChoose=${choose}
    />
  `;
}

export const HorizonPicker = ({ stream, catalog, horizon }) => html`
  <${ParsedField}
    label="Horizon"
    value=${horizon}
    spell=${lengthLabel}
    parse=${parseLength}
    advice=${LENGTH_ADVICE}
    placeholder=${horizonLabel(catalog.horizon, stream)}
    onCommit=${(horizon) => go({ horizon })}
  />
`;

/** A count of steps as the time that they take, or a duration as it is. */
export const horizonLabel = (horizon, { step }) =>
  step && /^\d+$/.test(horizon) ? lengthLabel(step, Number(horizon)) : lengthLabel(horizon);

export const SeriesPickers = ({ context, children }) => html`
  <div class="controls">
    ${context.catalog.locations.length > 1 && html`<${LocationPicker} ...${context} />`}
    <${VariablePicker} ...${context} />
    ${children}
  </div>
`;
