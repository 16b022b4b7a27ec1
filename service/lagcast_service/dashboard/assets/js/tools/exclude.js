// Times that the model is not to learn from: marking them, listing them, and drawing them.

import { useAnswer } from "../answers.js";
import { request, streamPath, withJson } from "../api.js";
import { usualLength } from "../lengths.js";
import { ActionButton, Hint, Problem, causeOf, useAction } from "../parts/basics.js";
import { TextField } from "../parts/fields.js";
import { ScopeField, TimeField, scopeLabel, timeText, widerScopes } from "../scopes.js";
import { instantOf, rangeLabel } from "../times.js";
import { html, useState } from "../ui.js";

const OWN_COLUMNS = ["id", "from", "to", "note", "location", "variable"];
const WHAT_IT_DOES =
  "Mark a strike, a fair or an outage. Its readings stay, and the model does not learn from them.";

/** Those of the chosen series, each with the span of a chart's axis that it takes. */
export function useExclusions({ stream, location, variable }) {
  const half = usualLength(stream.step) / 2;
  const load = async (get) =>
    (await get("/exclusions", { location, variable })).map((row) => ({
      ...row,
      span: [instantOf(row.from) - half, instantOf(row.to) + half],
    }));
  return useAnswer(stream, [location, variable], load).data ?? [];
}

export function ExcludedBands({ exclusions, frame: { x, left, right, top, bottom }, kind }) {
  return exclusions.map(({ span }) => {
    const [from, to] = [Math.max(left, x(span[0])), Math.min(right, x(span[1]))];
    const size = { width: Math.max(to - from, 2), height: bottom - top };
    return from <= to && html`<rect class=${kind ?? "excluded"} x=${from} y=${top} ...${size} />`;
  });
}

/** For a chart's read-out. */
export const exclusionLines = (exclusions, { x }) =>
  exclusions
    .filter(({ span }) => span[0] < x && x < span[1])
    .map(({ note }) => ["Excluded", note || "not learnt from"]);

function Listed({ context: { app, stream }, exclusion }) {
  const where = Object.entries(exclusion)
    .filter(([name, value]) => value != null && ![...OWN_COLUMNS, "span"].includes(name))
    .map(([name, value]) => `${name}:${value}`);
  async function remove() {
    await request(streamPath(stream.name, `/exclusions/${exclusion.id}`), {}, { method: "DELETE" });
    await app.refresh();
  }
  return html`
    <li>
      <div>
        <strong>${rangeLabel(exclusion.from, exclusion.to, stream.step, { year: true })}</strong>
        <small>${scopeLabel({ location: exclusion.location, where })}</small>
        ${exclusion.note && html`<p>${exclusion.note}</p>`}
      </div>
      ${app.mayWrite && html`<${ActionButton} small work=${remove}>Remove<//>`}
    </li>
  `;
}

function Form({ context, draft, setDraft }) {
  const { app, stream, catalog, location, variable } = context;
  const scopes = widerScopes(catalog, { location });
  const { from, to, note, scope = 0 } = draft;
  const set = (name) => (value) => setDraft({ ...draft, [name]: value });
  const { run, working, error } = useAction(async () => {
    const { location, where = [] } = scopes[scope] ?? {};
    const attributes = Object.fromEntries(where.map((each) => each.split(/:(.*)/s, 2)));
    const row = { from, to, note, location, ...attributes, variable };
    await request(streamPath(stream.name, "/exclusions"), {}, withJson("POST", [row]));
    await app.refresh();
    setDraft({});
  });
  function onSubmit(event) {
    event.preventDefault();
    run();
  }
  return html`
    <form class="pair" onSubmit=${onSubmit}>
      <${TimeField} label="First" stream=${stream} value=${from} onType=${set("from")} />
      <${TimeField} label="Last" stream=${stream} value=${to} onType=${set("to")} />
      <${ScopeField} ...${{ catalog, scopes }} value=${scope} onChoose=${set("scope")} />
      <${TextField} label="What happened" kind="whole" value=${note} onType=${set("note")} />
      ${error && html`<${Problem}>${causeOf(error)}<//>`}
      <button class="primary whole" aria-busy=${working}>Exclude these times</button>
    </form>
  `;
}

export function useExclude(context, fan, exclusions) {
  const [draft, setDraft] = useState({});
  if (!fan) return null;
  const { app, stream } = context;
  const panel = html`
    <${Hint} text=${[WHAT_IT_DOES, app.mayWrite && "Click its first and last step on the chart."]} />
    ${app.mayWrite && html`<${Form} ...${{ context, draft, setDraft }} />`}
    <ul class="entries">
      ${exclusions.map((each) => html`<${Listed} key=${each.id} ...${{ context }} exclusion=${each} />`)}
    </ul>
  `;
  const rowOf = (text) => fan.rows.find((row) => timeText(row.time, stream) === text);
  const [first, last, half] = [rowOf(draft.from), rowOf(draft.to), usualLength(stream.step) / 2];
  const chosen = first && last ? [{ span: [first.x - half, last.x + half] }] : [];
  // A second click, on a later step, ends what the first began.
  function onPick(row) {
    const text = timeText(row.time, stream);
    const ends = first && first === last && row.x > first.x;
    setDraft({ ...draft, from: ends ? draft.from : text, to: text });
  }
  const layers = (frame) =>
    html`<${ExcludedBands} exclusions=${chosen} frame=${frame} kind="chosen" />`;
  return { panel, overlay: { layers }, onPick: app.mayWrite ? onPick : null };
}
