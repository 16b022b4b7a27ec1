// A dropped or chosen file becomes a new stream.

import { getJson, request, streamPath } from "./api.js";
import { $, fill } from "./dom.js";

const dialog = $("#upload-dialog");
const form = $("form", dialog);

/** Never an existing stream's name: a dropped file must not mix with other data. */
async function freeName(file) {
  const taken = new Set((await getJson("")).map((stream) => stream.name));
  const stem = file.name
    .replace(/(\.\w+)?(\.gz)?$/i, "")
    .normalize("NFKD")
    .replace(/\p{M}/gu, "");
  const base =
    stem
      .replace(/[^\w-]+/g, "_")
      .replace(/^[_-]+|_+$/g, "")
      .slice(0, 100) || "data";
  let name = base;
  for (let copy = 2; taken.has(name); copy++) name = `${base}-${copy}`;
  return name;
}

async function store(file, name) {
  const { kind, ...options } = Object.fromEntries([...new FormData(form)].filter(([, set]) => set));
  if (kind) {
    const headers = { "Content-Type": "application/json" };
    await request(streamPath(name), {}, { method: "PUT", headers, body: JSON.stringify({ kind }) });
  }
  try {
    // The server tells the format from the bytes; browsers often mislabel files.
    const headers = { "Content-Type": "application/octet-stream" };
    const post = { method: "POST", headers, body: file };
    return await getJson(streamPath(name, "/observations"), options, post);
  } catch (error) {
    if (kind && error.status < 500) await request(streamPath(name), {}, { method: "DELETE" });
    throw error;
  }
}

async function upload(file, onStored) {
  const show = (title, failed) => {
    fill($("h2", dialog), title);
    $("progress", dialog).hidden = failed;
    $(".retry", dialog).hidden = !failed;
    dialog.returnValue = "";
    if (!dialog.open) dialog.showModal();
  };
  dialog.onclose = null;
  show(`Reading ${file.name}`, false);
  try {
    const name = await freeName(file);
    await onStored(name, await store(file, name));
    dialog.close();
  } catch (error) {
    fill($(".error", dialog), error.message);
    show(`${file.name} could not be loaded`, true);
    dialog.onclose = () => dialog.returnValue === "retry" && upload(file, onStored);
  }
}

export function watchUploads(onStored) {
  const [picker, veil] = [$("#file"), $("#drop-veil")];
  const start = (file) => {
    form.reset();
    if (file) upload(file, onStored);
  };
  for (const button of document.querySelectorAll(".choose-file")) {
    button.onclick = () => picker.click();
  }
  picker.onchange = () => {
    start(picker.files[0]);
    picker.value = "";
  };
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    veil.hidden = false;
  });
  veil.ondragleave = () => (veil.hidden = true);
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    veil.hidden = true;
    start(event.dataTransfer.files[0]);
  });
}
