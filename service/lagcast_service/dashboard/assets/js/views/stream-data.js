// Below a stream's settings: adding files to it, removing some of its series, and deleting it.

import { getJson, request, streamPath } from "../api.js";
import { plural } from "../format.js";
import { Dialog, DialogFooter, Problem, causeOf, useAction } from "../parts/basics.js";
import { SelectField, TextField } from "../parts/fields.js";
import { html, useState } from "../ui.js";
import { Uploads } from "./uploads.js";

const MOST_SUGGESTIONS = 1000;

/** Deletes the values of one variable, one location, or all locations that share a detail. */
function Removal({ app, stream, catalog, onDismiss }) {
  const kinds = new Map([
    ["variable", [...catalog.variables, ...catalog.inputs]],
    ["location", catalog.locations],
    ...catalog.attributes,
  ]);
  const [kind, setKind] = useState(kinds.get("variable").length > 1 ? "variable" : "location");
  const [name, setName] = useState("");
  const known = kinds.get(kind).includes(name);
  const action = useAction(async () => {
    const query = catalog.attributes.has(kind) ? { where: `${kind}:${name}` } : { [kind]: name };
    const path = streamPath(stream.name, "/observations");
    const { deleted } = await getJson(path, query, { method: "DELETE" });
    app.notify({ stream: stream.name, text: `Removed ${plural(deleted, "value")} of “${name}”.` });
    await app.refresh();
    onDismiss();
    scrollTo(0, 0);
  });
  return html`
    <${Dialog} title="Remove series" onDismiss=${onDismiss} onSubmit=${() => known && action.run()}>
      <${SelectField}
        label="Remove by"
        choices=${[...kinds.keys()].map((each) => [each, each])}
        value=${kind}
        onChoose=${setKind}
      />
      <${TextField}
        label="Name"
        hint="All its stored values will be gone for good"
        suggestions=${kinds.get(kind).slice(0, MOST_SUGGESTIONS)}
        value=${name}
        onType=${setName}
      />
      <${DialogFooter} action=${action} onDismiss=${onDismiss} kind="danger" off=${!known}>Remove<//>
    <//>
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

export function StreamData({ context }) {
  const { app, stream, catalog } = context;
  const [asking, setAsking] = useState(null);
  const onDismiss = () => setAsking(null);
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
    <${Uploads} context=${context} />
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
      ${
        catalog &&
        offer(
          "Remove series",
          "A variable or a location that was added by mistake.",
          html`<button class="caution" onClick=${() => setAsking("series")}>Remove series</button>`,
        )
      }
      ${offer(
        "Delete this stream",
        "With its values, plans and settings.",
        html`<button class="caution" onClick=${() => setAsking("stream")}>Delete stream</button>`,
      )}
    </ul>
    ${asking === "stream" && html`<${Deletion} ...${{ app, stream, onDismiss }} />`}
    ${asking === "series" && catalog && html`<${Removal} ...${{ app, stream, catalog, onDismiss }} />`}
  `;
}
