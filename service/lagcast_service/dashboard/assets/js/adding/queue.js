// Files that were dropped or chosen, each shown in turn before it is stored.

import { html, useRef, useState, useWindowEvent } from "../ui.js";
import { FileDialog } from "./dialog.js";
import { NAMES_PLACES } from "./places.js";

/** `choose(into, holds)` opens the file picker, for a stream and a kind of file if given. */
export function useFileQueue(mayWrite, notify) {
  const [waiting, setWaiting] = useState([]);
  const [withdrawn, setWithdrawn] = useState([]); // new streams that were cancelled and will go
  const [picker, intent] = [useRef(), useRef({})];
  function add(files, { into, holds } = {}) {
    if (mayWrite === false) return notify("This API key may only read, so no file can be added.");
    // Coordinates need their stream, so they come after its values.
    const ordered = d3.sort(files, (file) => NAMES_PLACES.test(file.name));
    setWaiting((before) => [...before, ...ordered.map((file) => ({ file, into, holds }))]);
  }
  return {
    waiting,
    withdrawn,
    picker,
    add,
    choose(into, holds) {
      intent.current = { into, holds };
      picker.current.click();
    },
    onPicked({ target }) {
      add([...target.files], intent.current);
      [target.value, intent.current] = ["", {}];
    },
    /** `previous` is where the file went, which the next may follow. */
    next: (previous) =>
      setWaiting(([, ...rest]) =>
        rest.map((entry) => ({ ...entry, previous: previous ?? entry.previous })),
      ),
    clear: () => setWaiting([]),
    async hideDuring(name, work) {
      setWithdrawn((names) => [...names, name]);
      await work.finally(() => setWithdrawn((names) => names.filter((other) => other !== name)));
    },
  };
}

export function AddingFiles({ app, files, current }) {
  const [dragging, setDragging] = useState(false);
  useWindowEvent("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    setDragging(app.mayWrite);
  });
  useWindowEvent("dragleave", (event) => event.relatedTarget || setDragging(false));
  useWindowEvent("drop", (event) => {
    setDragging(false);
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    files.add([...event.dataTransfer.files]);
  });
  const entry = app.streams && files.waiting[0];
  return html`
    <input ref=${files.picker} type="file" multiple hidden onChange=${files.onPicked} />
    ${dragging && html`<div id="drop-veil">Drop the file to see how it is read</div>`}
    ${entry && html`<${FileDialog} key=${entry.file} ...${{ app, files, entry, current }} />`}
  `;
}
