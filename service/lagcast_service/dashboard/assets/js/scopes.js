// Which locations something is for: one `location`, those `where` some attributes have these
// values, or with neither, all. And the fields that choose those, and a span of time.

import { plural } from "./format.js";
import { DAY, usualLength } from "./lengths.js";
import { SelectField, TextField } from "./parts/fields.js";
import { boundText, isStepNumber, wallOf } from "./times.js";
import { html } from "./ui.js";

export const FILTER = "where.";

/** The attributes' values that a view is filtered by, less those that the stream does not have. */
export function filtersOf({ view, catalog }) {
  const chosen = [...catalog.attributes].map(([name, values]) => [
    name,
    values.find((value) => String(value) === view[FILTER + name]),
  ]);
  return new Map(chosen.filter(([, value]) => value != null));
}

export const conditions = (pairs) => [...pairs].map(([name, value]) => `${name}:${value}`);

export function scopeLabel({ location, where }) {
  const named = [where ?? []].flat().map((condition) => condition.replace(":", " "));
  return [location, ...named].filter(Boolean).join(", ") || "All locations";
}

/** A scope, and the wider ones that it lies in. */
export function widerScopes(catalog, scope) {
  const place = catalog.places.get(scope.location) ?? {};
  const shared = [...catalog.attributes].filter(
    ([name, values]) => place[name] != null && values.length < catalog.locations.length,
  );
  const groups = scope.location ? conditions(shared.map(([name]) => [name, place[name]])) : [];
  const every = [scope, ...groups.map((condition) => ({ where: [condition] })), {}];
  return [...new Map(every.map((each) => [scopeLabel(each), each])).values()];
}

export function ScopeField({ catalog, scopes, value, onChoose }) {
  const label = (scope) =>
    scope.location || scope.where?.length
      ? scopeLabel(scope)
      : `All ${plural(catalog.locations.length, "location")}`;
  return (
    catalog.locations.length > 1 &&
    html`<${SelectField}
      label="For"
      kind="whole"
      choices=${scopes.map((scope, at) => [at, label(scope)])}
      value=${value}
      onChoose=${(at) => onChoose(Number(at))}
    />`
  );
}

/** A time as a `TimeField` holds it, and as the API takes it. */
export const timeText = (time, stream) =>
  boundText(wallOf(time), stream).replace(/(T\d\d:\d\d):00$/, "$1");

export function TimeField({ stream: { origin, step }, ...field }) {
  const dated = usualLength(step) >= DAY ? "date" : "datetime-local";
  const type = isStepNumber(origin) ? "number" : dated;
  return html`<${TextField} type=${type} step="any" required ...${field} />`;
}
