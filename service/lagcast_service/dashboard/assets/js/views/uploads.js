// A stream's newest uploads, and undoing one.

import { useAnswer } from "../answers.js";
import { getJson, streamPath } from "../api.js";
import { ago, count, plural } from "../format.js";
import { Dialog, DialogFooter, useAction, usePages } from "../parts/basics.js";
import { rangeLabel } from "../times.js";
import { html, useState } from "../ui.js";

const ROWS_A_PAGE = 5;

const nameOf = ({ id, name }) => name ?? `Upload ${id}`;

/** And says what that did. */
export async function undoUpload(app, stream, upload) {
  const path = streamPath(stream, `/uploads/${upload.id}`);
  const { deleted, restored, series } = await getJson(path, {}, { method: "DELETE" });
  const text = [
    `Undid ${nameOf(upload)}: removed ${plural(deleted, "value")}`,
    series > 0 && ` and ${plural(series, "series")}`,
    restored > 0 && `, and brought back ${count(restored)} that it had replaced`,
  ];
  app.notify({ stream, text: `${text.filter(Boolean).join("")}.` });
  await app.refresh();
}

function Undoing({ context: { app, stream }, upload, onDismiss }) {
  const action = useAction(async () => {
    await undoUpload(app, stream.name, upload);
    onDismiss();
    scrollTo(0, 0);
  });
  return html`
    <${Dialog} title="Undo ${nameOf(upload)}?" onDismiss=${onDismiss} onSubmit=${action.run}>
      <p>Its values are removed, with any series that only it brought. What it replaced comes back.</p>
      <${DialogFooter} action=${action} onDismiss=${onDismiss} kind="danger">Undo it<//>
    <//>
  `;
}

export function Uploads({ context }) {
  const { app, stream } = context;
  const all = useAnswer(stream, stream.observations > 0 && "uploads", (get) => get("/uploads")).data;
  // A live feed's writes would bury the files.
  const files = d3.sort(all ?? [], ({ name }) => name == null);
  const [shown, pager] = usePages(files, ROWS_A_PAGE, stream.name);
  const [asked, ask] = useState(null);
  function entry(upload) {
    const { id, made_at, from, to, accepted, replaced, new_series } = upload;
    const facts = [
      ago((app.now - Date.parse(made_at)) / 1000),
      `${plural(accepted, "value")} for ${rangeLabel(from, to, stream.step ?? "1d", { year: true })}`,
      replaced > 0 && `replaced ${count(replaced)}`,
      new_series > 0 && plural(new_series, "new series"),
    ];
    return html`
      <li key=${id}>
        <div>
          <strong>${nameOf(upload)}</strong>
          <small>${facts.filter(Boolean).join(" · ")}</small>
        </div>
        <button class="small" onClick=${() => ask(upload)}>Undo</button>
      </li>
    `;
  }
  return (
    shown.length > 0 &&
    html`
      <section id="uploads" class="card" aria-label="Uploads">
        <header><h2>Recent uploads</h2></header>
        <ul class="entries">${shown.map(entry)}</ul>
        ${pager}
      </section>
      ${asked && html`<${Undoing} context=${context} upload=${asked} onDismiss=${() => ask(null)} />`}
    `
  );
}
