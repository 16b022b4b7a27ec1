// One file on its way in: where it goes, how it is read, and storing it.

import { useAnswer } from "../answers.js";
import { plural } from "../format.js";
import { Dialog, Loading, Problem, useAction } from "../parts/basics.js";
import { SelectField, TextField, named } from "../parts/fields.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../ui.js";
import { address } from "../view.js";
import { undoUpload } from "../views/uploads.js";
import { PlacesPreview, placesQueryOf } from "./places.js";
import { ValuesPreview } from "./preview.js";
import { NOTHING_SAID, looksLikeEvents, queryOf } from "./reading.js";
import { Replacing, mayReplace, replacingQuery } from "./replacing.js";
import {
  deleteStream,
  freeName,
  goneNotice,
  nameFault,
  sendFile,
  storePlaces,
  storeValues,
} from "./storing.js";
import { inPageWords } from "./wording.js";

const HOLDS = { values: "Values over time", places: "Coordinates or details" };
const NEW = "";

function Destination({ streams, into, name, holds, nameError, onInto, onName, onHolds }) {
  const existing = streams.filter(({ state }) => state !== "unreadable").map(({ name }) => name);
  const first = [NEW, holds === "places" ? "Choose a stream" : "A new stream"];
  const gone = into !== NEW && !existing.includes(into) ? [[into, `${into} (deleted)`]] : [];
  return html`
    <div class="destination">
      <${SelectField} label="The file holds" choices=${HOLDS} value=${holds} onChoose=${onHolds} />
      <${SelectField}
        label="Add it to"
        choices=${[first, ...gone, ...named(existing)]}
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

/**
 * Where a file belongs that was only dropped, going by its preview for the stream `tried`. Of
 * files that were dropped together, one never replaces the values of another.
 */
function likelyPlace({ file, previous }, preview, tried, streams) {
  if (preview.holds === "details") {
    const namesake = streams.find(({ name }) => name === file.name.split(".")[0]);
    return { holds: "places", into: previous?.name ?? namesake?.name ?? tried };
  }
  const { related, changed } = preview.changes ?? {};
  return { holds: "values", into: related && !(previous && changed) ? tried : NEW };
}

export function FileDialog({ app, files, entry, current }) {
  const { file, previous } = entry;
  const unusedName = useMemo(() => freeName(file, app.streams), []);
  const [name, setName] = useState(unusedName);
  const [into, setInto] = useState(entry.into ?? (previous ?? current)?.name ?? NEW);
  const [holds, setHolds] = useState(entry.holds ?? "values");
  const [placed, setPlaced] = useState(Boolean(entry.holds));
  const [said, onSay] = useState(NOTHING_SAID);
  const [replacing, setReplacing] = useState({});
  const joined = app.streams.find((stream) => stream.name === into);
  const gone = into !== NEW && !joined;
  const settled = joined?.observations > 0;
  const places = holds === "places";

  const query = places ? placesQueryOf(said) : queryOf(said, settled);
  const route = places ? "/locations/inspect" : "/inspect";
  const inspect = (get) => sendFile(file, "POST", (options) => get(route, query, options));
  const answer = useAnswer({ name: into || unusedName }, route, inspect, query);
  const preview = answer.data;

  useLayoutEffect(() => {
    if (!preview?.columns.length || placed) return;
    const likely = likelyPlace(entry, preview, into, app.streams);
    setPlaced(true);
    setHolds(likely.holds);
    setInto(entry.into ?? likely.into);
  }, [preview]);

  /** What was said about names holds for one stream, and about roles for one kind of file. */
  function move(set, forgotten) {
    return (choice) => {
      set(choice);
      setPlaced(true);
      onSay({ ...said, ...forgotten });
    };
  }

  const target = { name: into || name, isNew: into === NEW };
  const replaces = !places && mayReplace(preview, joined);
  const period = replaces && replacingQuery(replacing, preview);
  const attempt = useMemo(
    () => crypto.getRandomValues(new Uint32Array(4)).join("-"),
    [target.name, JSON.stringify([query, period])],
  );
  const upload = useRef({}).current;
  const store = useAction(async () => {
    const kind = looksLikeEvents(preview) && { kind: "events" };
    upload.sent = places
      ? storePlaces(file, target, query)
      : storeValues(file, target, { ...query, ...kind, ...period }, attempt);
    const { text: receipt, upload: id } = await upload.sent;
    if (upload.cancelled) return;
    await app.refresh();
    if (upload.cancelled) return;
    const earlier = previous?.name === target.name ? `${previous.text} ` : "";
    if (current?.name !== target.name) location.assign(address({ stream: target.name }));
    const undo = id && !target.isNew && (() => undoUpload(app, target.name, { id, name: file.name }));
    app.notify({ stream: target.name, text: earlier + receipt, undo });
    files.next({ name: target.name, text: earlier + receipt });
  });

  // The service may store a request that was broken off, so it is let finish and then undone.
  // Rows that join a stream are not cancelled once they are sent; their notice offers Undo.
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
    ? joined && preview?.rows > 0 && said.ids?.length !== 0
    : preview?.values > 0 && !nameError && (!preview.refusal || looksLikeEvents(preview));
  const ready = Boolean(readable) && placed && !gone && !answer.busy;
  const more = files.waiting.length - 1;
  const waiting = more > 0 && `${plural(more, "more file")} after this one`;
  const skip = () => files.next();

  function contents() {
    const { error, busy } = answer;
    if (gone) return html`<${Problem}>${goneNotice(into)}<//>`;
    // Options cannot mend a service that is away, or a file that is too large.
    if (error && error.status !== 422) return html`<${Problem}>${inPageWords(error.message)}<//>`;
    if (!error && (!preview || (!placed && preview.columns.length > 0))) return html`<${Loading} />`;
    // Events that are replaced do not count twice.
    const changes = preview?.changes && { ...preview.changes, ...(period?.replace && { repeated: 0 }) };
    const read = preview && { ...preview, changes };
    const shown = { preview: read, busy, error, said, settled, onSay, stream: joined };
    return html`<${places ? PlacesPreview : ValuesPreview} ...${shown} />`;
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
          onInto=${move(setInto, { names: NOTHING_SAID.names })}
          onName=${setName}
          onHolds=${move(setHolds, { ...NOTHING_SAID, options: said.options })}
        />
        ${replaces && html`<${Replacing} preview=${preview} chosen=${replacing} onChoose=${setReplacing} />`}
        ${contents()}
      </fieldset>
      ${store.error && !gone && html`<${Problem}>${inPageWords(store.error.message)}<//>`}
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
