// A stream's settings.

import { useAnswer } from "../answers.js";
import { ApiError, getJson, streamPath, withJson } from "../api.js";
import { NUMBER_ADVICE, byName, parseNumber } from "../format.js";
import { LENGTH_ADVICE, lengthLabel, parseLength, usualLength } from "../lengths.js";
import { Dialog, Hint, Problem, causeOf, useAction, whenAnswered } from "../parts/basics.js";
import { Select, SelectField, TextField, named } from "../parts/fields.js";
import { horizonLabel } from "../parts/pickers.js";
import { COUNTRIES, ZONES, regionCode, regionName, zoneName } from "../regions.js";
import { html, useEffect, useRef, useState, useWindowEvent } from "../ui.js";
import { StreamData } from "./stream-data.js";

const EVERY_VARIABLE = "*";
const BOUNDS_HINT = "Forecasts stay within them, as a percentage does within 0 and 100";
const INPUTS_HINT = "What you plan, such as a price. It is not forecast, and helps with the rest.";
const AGGREGATES = {
  sum: "Add up, as sales do",
  mean: "Average, as temperatures do",
  last: "Take the last",
  max: "Take the highest",
  min: "Take the lowest",
};

const refuse = (field, cause) => {
  throw new ApiError(422, cause, field);
};
const length = (text, field) => parseLength(text) ?? refuse(field, LENGTH_ADVICE);

const TEXTS = {
  horizon: {
    label: "Horizon",
    hint: "How far ahead to forecast, such as 30 days",
    parse: length,
    spell: horizonLabel,
  },
  step: {
    label: "Step",
    hint: "The time from one value to the next, such as 1 hour or 1 week",
    parse: length,
    spell: (step) => lengthLabel(step),
  },
  timezone: {
    label: "Time zone",
    hint: "Stored dates stay the same dates; times of day are converted",
    parse: zoneName,
    spell: String,
    suggestions: ZONES,
  },
  holidays: {
    label: "Public holidays",
    hint: "A country, or a region's code such as US-CA",
    unset: "None",
    parse: regionCode,
    spell: regionName,
    suggestions: COUNTRIES,
  },
};

function parseBounds(rows) {
  const end = (text) =>
    text.trim() ? (parseNumber(text) ?? refuse("bounds", NUMBER_ADVICE)) : null;
  const given = Object.entries(rows)
    .map(([name, ends]) => [name, ends.map(end)])
    .filter(([, ends]) => ends.some((value) => value != null));
  return given.length ? Object.fromEntries(given) : null;
}

/** The body of the request that makes these edits. An emptied field restores its default. */
function changesOf(edits) {
  const parse = ([name, edit]) => {
    if (name === "bounds") return [name, parseBounds(edit)];
    if (name === "aggregate") return [name, edit];
    if (name === "known_ahead") return [name, edit.length ? edit : null];
    return [name, edit.trim() ? TEXTS[name].parse(edit.trim(), name) : null];
  };
  return Object.fromEntries(Object.entries(edits).map(parse));
}

function Bounds({ rows, variables, error, onEdit }) {
  const label = (name) => (name === EVERY_VARIABLE ? "All variables" : name);
  const others = variables.filter((name) => !Object.hasOwn(rows, name));
  const input = (name, ends, at) => html`
    <input
      aria-label="${["Lowest", "Highest"][at]}: ${label(name)}"
      placeholder=${["No lowest", "No highest"][at]}
      value=${ends[at]}
      onInput=${({ target }) => onEdit({ ...rows, [name]: ends.with(at, target.value) })}
    />
  `;
  return html`
    <div class="field bounds" role="group" aria-label="Bounds">
      <span class="label">Bounds</span>
      ${Object.entries(rows).map(
        ([name, ends]) => html`
          <div key=${name}>
            <span>${label(name)}</span>${input(name, ends, 0)}${input(name, ends, 1)}
          </div>
        `,
      )}
      ${
        variables.length > 1 &&
        others.length > 0 &&
        html`
          <${Select}
            aria-label="Bound one variable"
            choices=${[["", "Bound one variable…"], ...named(others)]}
            onChoose=${(name) => onEdit({ ...rows, [name]: ["", ""] })}
          />
        `
      }
      ${error ? html`<${Problem}>${error}<//>` : html`<${Hint} text=${BOUNDS_HINT} />`}
    </div>
  `;
}

/** `unread` are columns of the stream's files whose cells were not stored, such as text. */
function Inputs({ chosen, variables, unread, error, onEdit }) {
  const names = d3.sort(new Set([...variables, ...unread, ...chosen]));
  if (names.length < 2 && !chosen.length) return null;
  const toggle = (name) =>
    onEdit(chosen.includes(name) ? chosen.filter((other) => other !== name) : [...chosen, name]);
  const box = (name) => html`
    <label key=${name} class="check">
      <input type="checkbox" checked=${chosen.includes(name)} onChange=${() => toggle(name)} />
      ${name}
    </label>
  `;
  const missing = chosen.filter((name) => unread.includes(name));
  const again =
    missing.length > 0 &&
    `Files that came before ${missing.join(" and ")} was marked must be added again.`;
  return html`
    <div class="field inputs" role="group" aria-label="Inputs known ahead">
      <span class="label">Inputs known ahead</span>
      <div>${names.map(box)}</div>
      ${error ? html`<${Problem}>${error}<//>` : html`<${Hint} text=${[INPUTS_HINT, again]} />`}
    </div>
  `;
}

/** Asks before a link, or closing the page, discards edits. */
function Unsaved() {
  const [link, setLink] = useState(null);
  useWindowEvent("beforeunload", (event) => event.preventDefault());
  useWindowEvent("click", (event) => {
    const { hash, href } = event.target.closest?.("a[href^='#']") ?? {};
    if (!href || hash === location.hash || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    setLink(href);
  });
  const stay = () => setLink(null);
  return (
    link &&
    html`
      <${Dialog} title="Leave without saving?" onDismiss=${stay} onSubmit=${() => location.assign(link)}>
        <p>You have changed settings and not saved them.</p>
        <footer>
          <button type="button" onClick=${stay}>Keep editing</button>
          <button class="danger">Discard the changes</button>
        </footer>
      <//>
    `
  );
}

function Form({ context: { app, stream, catalog }, loaded }) {
  const [edits, setEdits] = useState({});
  const [saved, setSaved] = useState(null); // stands in until the next answer has come
  const [done, setDone] = useState(false);
  useEffect(() => setSaved(null), [loaded]);
  const { settings, inferred } = saved ?? loaded.status;
  // Only the user knows whether a week is the sum or the mean of its days.
  const step = settings.step && parseLength(edits.step ?? "");
  const undecided =
    step &&
    usualLength(step) > usualLength(settings.step) &&
    settings.aggregate === "mean" &&
    !edits.aggregate;
  const save = useAction(async (confirm) => {
    if (undecided) refuse("aggregate", "Choose how the values of a longer step combine");
    setSaved(
      await getJson(streamPath(stream.name), { confirm }, withJson("PUT", changesOf(edits))),
    );
    setEdits({});
    setDone(true);
    app.refresh();
  });
  const edit = (name) => (value) => setEdits({ ...edits, [name]: value });
  const discards = save.error?.status === 409;
  const faulty = !discards && save.error?.field;
  const errorOf = (name) => faulty === name && causeOf(save.error);
  const form = useRef();
  useEffect(() => {
    form.current.querySelector("[role=alert]")?.scrollIntoView({ block: "center" });
  }, [save.error]);

  const text = (name) => {
    const { label, hint, spell, suggestions, unset = "Automatic" } = TEXTS[name];
    const value = settings[name];
    const automatic = inferred.includes(name) && value != null;
    const spelled = value == null ? "" : spell(value, settings);
    return html`
      <${TextField}
        ...${{ label, hint, suggestions }}
        error=${errorOf(name)}
        onType=${edit(name)}
        value=${edits[name] ?? (automatic ? "" : spelled)}
        placeholder=${automatic ? `Automatic: ${spelled}` : unset}
      />
    `;
  };
  const stated = Object.entries({ [EVERY_VARIABLE]: [null, null], ...settings.bounds });
  const bounds =
    edits.bounds ??
    Object.fromEntries(
      stated
        .sort(([a], [b]) => byName(a, b))
        .map(([name, ends]) => [name, ends.map((end) => String(end ?? ""))]),
    );
  const edited = Object.keys(edits).length > 0;
  function onSubmit(event) {
    event.preventDefault();
    if (edited) save.run();
  }
  return html`
    ${edited && html`<${Unsaved} />`}
    <form ref=${form} onSubmit=${onSubmit}>
      <fieldset disabled=${!app.mayWrite}>
        ${text("step")}
        <${SelectField}
          label="Values within a step"
          hint="When the data is finer than the step"
          choices=${undecided ? { "": "Choose…", ...AGGREGATES } : AGGREGATES}
          value=${undecided ? "" : (edits.aggregate ?? settings.aggregate)}
          error=${undecided && errorOf("aggregate")}
          onChoose=${edit("aggregate")}
        />
        ${["horizon", "timezone", "holidays"].map(text)}
        <${Bounds}
          rows=${bounds}
          variables=${catalog?.variables ?? []}
          error=${errorOf("bounds")}
          onEdit=${edit("bounds")}
        />
        <${Inputs}
          chosen=${edits.known_ahead ?? settings.known_ahead ?? []}
          variables=${[...(catalog?.variables ?? []), ...(settings.known_ahead ?? [])]}
          unread=${loaded.unread}
          error=${errorOf("known_ahead")}
          onEdit=${edit("known_ahead")}
        />
      </fieldset>
      ${
        save.error &&
        !TEXTS[faulty] &&
        !["aggregate", "bounds", "known_ahead"].includes(faulty) &&
        html`<${Problem}>${causeOf(save.error).replace(/; send it again.*/, ".")}<//>`
      }
      <footer>
        ${
          app.mayWrite
            ? html`
                <button class="primary" aria-disabled=${!edited} aria-busy=${save.working}>
                  Save
                </button>
                ${
                  discards &&
                  edited &&
                  html`<button type="button" class="danger" onClick=${() => save.run(true)}>
                    Save and delete them
                  </button>`
                }
                <span class="soft" role="status">${done && !edited && "Saved."}</span>
              `
            : html`<p class="hint">This API key may only read.</p>`
        }
      </footer>
    </form>
  `;
}

async function load(get) {
  const [status, schemas] = await Promise.all([get(""), get("/layouts")]);
  return { status, unread: schemas.flatMap((schema) => schema.unused ?? []) };
}

export function Settings({ context }) {
  const answer = useAnswer(context.stream, "settings", load);
  return html`
    <div class="column">
      <section id="settings" class="card" aria-label="Settings">
        <header><h2>How it is forecast</h2></header>
        ${whenAnswered(answer, (loaded) => html`<${Form} ...${{ context, loaded }} />`)}
      </section>
      ${context.app.mayWrite && html`<${StreamData} context=${context} />`}
    </div>
  `;
}
