// One file on its way in: where it goes, how it is read, and storing it.

import { useAnswer } from "../answers.js";
import { unlessRefused } from "../api.js";
import { plural } from "../format.js";
import { Dialog, Loading, Problem, useAction } from "../parts/basics.js";
import { SelectField, TextField, named } from "../parts/fields.js";
import { instantOf, timeLabel } from "../times.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../ui.js";
import { address } from "../view.js";
import { PlacesPreview, firstLocations, looksLikePlaces, usualIds } from "./places.js";
import { ValuesPreview } from "./preview.js";
import { NOTHING_SAID, looksLikeEvents, queryOf } from "./reading.js";
import {
  deleteStream,
  freeName,
  nameFault,
  sendFile,
  storePlaces,
  storeValues,
} from "./storing.js";
import { inPageWords } from "./wording.js";

const HOLDS = { values: "Values over time", places: "Coordinates or details" };
const NEW = "";

const headerOf = (preview) => JSON.stringify(preview.columns.map(({ name }) => name));

/** A file whose first locations are all unknown to a stream may be meant for another. */
function useStrangerWarning(stream, rows) {
  const ids = [...new Set(rows.map((row) => row.location))].filter((id) => id !== "*").slice(0, 3);
  async function load(get) {
    const ask = (location) => unlessRefused(get("/series", { location }), null);
    const known = (await Promise.all(ids.map(ask))).some(Boolean);
    return !known && `“${stream.name}” has no location “${ids[0]}” yet. Is it the right stream?`;
  }
  return useAnswer(stream ?? {}, stream?.series > 0 && ids.length > 0 && ids, load).data;
}

function overlapWarning(stream, preview) {
  if (
    stream?.origin == null ||
    !preview?.values ||
    instantOf(preview.start) > instantOf(stream.origin)
  )
    return null;
  const fate =
    preview.kind === "events"
      ? "Events that it already has would be counted twice"
      : "Values for the same times replace those that it has";
  const end = timeLabel(stream.origin, stream.step, { year: true });
  return `The stream has data up to ${end}. ${fate}.`;
}

function Destination({ streams, into, name, holds, nameError, onInto, onName, onHolds }) {
  const existing = named(
    streams.filter(({ state }) => state !== "unreadable").map((stream) => stream.name),
  );
  const first = [NEW, holds === "places" ? "Choose a stream" : "A new stream"];
  return html`
    <div class="destination">
      <${SelectField} label="The file holds" choices=${HOLDS} value=${holds} onChoose=${onHolds} />
      <${SelectField}
        label="Add it to"
        choices=${[first, ...existing]}
        value=${into}
        onChoose=${onInto}
      />
      ${
        into === NEW &&
        holds === "values" &&
        html`
          <${TextField}
            label="Stream name"
            value=${name}
            error=${nameError}
            onType=${(text) => onName(text.replaceAll(" ", "_"))}
          />
        `
      }
    </div>
  `;
}

export function FileDialog({ app, files, entry, current }) {
  const { file, previous } = entry;
  const unusedName = useMemo(() => freeName(file, app.streams), []);
  const [name, setName] = useState(unusedName);
  const [into, setInto] = useState(entry.into ?? NEW);
  const [holds, setHolds] = useState(entry.holds ?? "values");
  const [said, onSay] = useState(NOTHING_SAID);
  const [chosenIds, chooseIds] = useState(null);
  const joined = app.streams.find((stream) => stream.name === into);
  const settled = joined?.observations > 0;
  const places = holds === "places";

  const query = queryOf(said, settled);
  const inspect = (get) => sendFile(file, "POST", (options) => get("/inspect", query, options));
  const answer = useAnswer({ name: into || unusedName }, "preview", inspect, query);
  const preview = answer.data;

  // The first look may show that it describes locations, or is more of the file before it.
  const guessed = useRef(false);
  useLayoutEffect(() => {
    if (!preview || guessed.current) return;
    guessed.current = true;
    if (looksLikePlaces(file, preview)) {
      setHolds("places");
      const namesake = app.streams.find(({ name }) => name === file.name.split(".")[0]);
      setInto(entry.into ?? (previous ?? namesake ?? current)?.name ?? NEW);
    } else if (!entry.into && previous?.header === headerOf(preview)) setInto(previous.name);
  }, [preview]);

  const layouts = useAnswer({ name: into }, places && Boolean(joined), (get) => get("/layouts"));
  const ids = places && preview ? (chosenIds ?? usualIds(preview.columns, layouts.data)) : [];
  const firstRows = places ? firstLocations(preview, ids) : (preview?.first_series ?? []);
  const warnings = [
    useStrangerWarning(joined, firstRows),
    !places && overlapWarning(joined, preview),
  ].filter(Boolean);

  const target = { name: into || name, isNew: into === NEW };
  const attempt = useMemo(
    () => crypto.getRandomValues(new Uint32Array(4)).join("-"),
    [target.name, JSON.stringify(query)],
  );
  const upload = useRef({}).current;
  const store = useAction(async () => {
    const kind = looksLikeEvents(preview) && { kind: "events" };
    upload.sent = places
      ? storePlaces(file, target, { location_column: ids, sheet: query.sheet })
      : storeValues(file, target, { ...query, ...kind }, attempt);
    const receipt = await upload.sent;
    if (upload.cancelled) return;
    await app.refresh();
    if (upload.cancelled) return;
    const earlier = previous?.name === target.name ? `${previous.text} ` : "";
    if (current?.name !== target.name) location.assign(address({ stream: target.name }));
    app.notify({ stream: target.name, text: earlier + receipt });
    files.next({
      name: target.name,
      header: places ? previous?.header : headerOf(preview),
      text: earlier + receipt,
    });
  });

  // The service may store a request that was broken off, so it is let finish and then undone.
  // Rows that join a stream cannot be undone, and so cannot be cancelled once they are sent.
  const bound = store.working && !target.isNew;
  function cancel() {
    if (store.working) {
      upload.cancelled = true;
      const undone = upload.sent
        .then(() => deleteStream(target.name))
        .then(app.refresh, app.refresh);
      files.hideDuring(target.name, undone);
    }
    files.clear();
  }

  const nameError = target.isNew && !store.working && nameFault(name, app.streams);
  const readable = places
    ? ids.length > 0 && joined && !layouts.busy
    : preview?.values > 0 && !nameError;
  const ready = Boolean(readable) && !answer.busy;
  const more = files.waiting.length - 1;
  const waiting = more > 0 && `${plural(more, "more file")} after this one`;
  const skip = () => files.next();

  function contents() {
    const { error, busy } = answer;
    // Options cannot mend a service that is away, or a file that is too large.
    const mendable = error?.status === 422 && !places;
    if (error && !mendable) return html`<${Problem}>${inPageWords(error.message)}<//>`;
    if (!preview && !error) return html`<${Loading} />`;
    return places
      ? html`<${PlacesPreview} ...${{ preview, ids, warnings }} onChoose=${chooseIds} />`
      : html`<${ValuesPreview} ...${{ preview, busy, error, said, settled, warnings, onSay }} />`;
  }
  return html`
    <${Dialog}
      title=${file.name}
      kind="wide"
      onDismiss=${bound ? null : cancel}
      onSubmit=${() => ready && store.run()}
    >
      <fieldset disabled=${store.working}>
        <${Destination}
          streams=${app.streams}
          ...${{ into, name, holds, nameError }}
          onInto=${setInto}
          onName=${setName}
          onHolds=${setHolds}
        />
        ${contents()}
      </fieldset>
      ${store.error && html`<${Problem}>${inPageWords(store.error.message)}<//>`}
      <footer>
        <p class="hint">
          ${store.working ? "Storing…" : waiting || "Nothing is stored until you add it."}
        </p>
        ${waiting && !store.working && html`<button type="button" onClick=${skip}>Skip</button>`}
        <button type="button" disabled=${bound} onClick=${cancel}>Cancel</button>
        <button class="primary" disabled=${!ready} aria-busy=${store.working}>
          ${target.isNew && !places ? "Add as a new stream" : "Add to the stream"}
        </button>
      </footer>
    <//>
  `;
}
