// A stream's settings, the files that can be added to it, and its deletion.

import { useAnswer } from "../answers.js";
import { ApiError, getJson, request, streamPath, withJson } from "../api.js";
import { NUMBER_ADVICE, byName, parseNumber, plural } from "../format.js";
import { LENGTH_ADVICE, lengthLabel, parseLength } from "../lengths.js";
import { Dialog, Hint, Problem, causeOf, useAction, whenAnswered } from "../parts/basics.js";
import { Select, TextField, named } from "../parts/fields.js";
import { horizonLabel } from "../parts/pickers.js";
import { COUNTRIES, ZONES, regionCode, regionName, zoneName } from "../regions.js";
import { html, useEffect, useState } from "../ui.js";

const EVERY_VARIABLE = "*";
const BOUNDS_HINT = "Forecasts stay within them, as a percentage does within 0 and 100";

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
    hint: "Times already stored are converted, so their dates may shift",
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

function Inputs({ chosen, variables, onEdit }) {
  if (variables.length < 2) return null;
  const toggle = (name) =>
    onEdit(chosen.includes(name) ? chosen.filter((other) => other !== name) : [...chosen, name]);
  const box = (name) => html`
    <label key=${name} class="check">
      <input type="checkbox" checked=${chosen.includes(name)} onChange=${() => toggle(name)} />
      ${name}
    </label>
  `;
  return html`
    <div class="field inputs" role="group" aria-label="Inputs known ahead">
      <span class="label">Inputs known ahead</span>
      <div>${variables.map(box)}</div>
      <p class="hint">What you plan, such as a price. It is not forecast, and helps with the rest</p>
    </div>
  `;
}

function Form({ context: { app, stream, catalog }, loaded }) {
  const [edits, setEdits] = useState({});
  const [saved, setSaved] = useState(null); // stands in until the next answer has come
  const [done, setDone] = useState(false);
  useEffect(() => setSaved(null), [loaded]);
  const { settings, inferred } = saved ?? loaded;
  const save = useAction(async (confirm) => {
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

  const text = ([name, { label, hint, spell, suggestions, unset = "Automatic" }]) => {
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
    <form onSubmit=${onSubmit}>
      <fieldset disabled=${!app.mayWrite}>
        ${Object.entries(TEXTS).map(text)}
        <${Bounds}
          rows=${bounds}
          variables=${catalog?.variables ?? []}
          error=${errorOf("bounds")}
          onEdit=${edit("bounds")}
        />
        <${Inputs}
          chosen=${edits.known_ahead ?? settings.known_ahead ?? []}
          variables=${d3.sort(new Set([...(catalog?.variables ?? []), ...(catalog?.inputs ?? [])]))}
          onEdit=${edit("known_ahead")}
        />
      </fieldset>
      ${
        save.error &&
        !TEXTS[faulty] &&
        faulty !== "bounds" &&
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

function Deletion({ app, stream, onDismiss }) {
  const { run, working, error } = useAction(async () => {
    await request(streamPath(stream.name), {}, { method: "DELETE" });
    location.assign("#");
    app.notify({ text: `Deleted “${stream.name}”.` });
    await app.refresh();
  });
  return html`
    <${Dialog} title="Delete “${stream.name}”?" onDismiss=${onDismiss} onSubmit=${run}>
      <p>
        Its ${plural(stream.observations, "stored value")}, its settings and its model will be gone
        for good.
      </p>
      ${error && html`<${Problem}>${causeOf(error)}<//>`}
      <footer>
        <button type="button" onClick=${onDismiss}>Keep it</button>
        <button class="danger" aria-busy=${working}>Delete</button>
      </footer>
    <//>
  `;
}

function Data({ context: { app, stream } }) {
  const [deleting, setDeleting] = useState(false);
  const offer = (title, text, button) =>
    html`<li>
      <div>
        <h3>${title}</h3>
        <p class="soft">${text}</p>
      </div>
      ${button}
    </li>`;
  const choose = (holds, name) =>
    html`<button onClick=${() => app.chooseFiles(stream.name, holds)}>${name}</button>`;
  return html`
    <ul class="card offers">
      ${
        stream.state !== "unreadable" && [
          offer(
            "More values",
            "Next week's file, corrections, or a plan for the inputs.",
            choose("values", "Add values"),
          ),
          offer(
            "Coordinates and details",
            "Latitude and longitude for the map, or columns such as region to group by.",
            choose("places", "Add locations"),
          ),
        ]
      }
      ${offer(
        "Delete this stream",
        "For a file that was misread, delete the stream and add the file again.",
        html`<button class="caution" onClick=${() => setDeleting(true)}>Delete stream</button>`,
      )}
    </ul>
    ${deleting && html`<${Deletion} ...${{ app, stream }} onDismiss=${() => setDeleting(false)} />`}
  `;
}

export function Settings({ context }) {
  const answer = useAnswer(context.stream, "status", (get) => get(""));
  return html`
    <div class="column">
      <section id="settings" class="card" aria-label="Settings">
        <header><h2>How it is forecast</h2></header>
        ${whenAnswered(answer, (loaded) => html`<${Form} ...${{ context, loaded }} />`)}
      </section>
      ${context.app.mayWrite && html`<${Data} context=${context} />`}
    </div>
  `;
}
