// A dropped or chosen file becomes a new stream.

import { ApiError, getJson, request, streamPath, unlessRefused } from "./api.js";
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
  // The server tells the format from the bytes; browsers often mislabel files.
  const headers = { "Content-Type": "application/octet-stream" };
  const post = { method: "POST", headers, body: file };
  const receipt = await getJson(streamPath(name, "/observations"), options, post);
  if (!receipt.accepted) throw new ApiError(422, "The file holds no values.");
  return receipt;
}

/** A refused file leaves no stream behind. */
async function deleteIfEmpty(name) {
  const { observations } = await getJson(streamPath(name));
  if (observations === 0) await request(streamPath(name), {}, { method: "DELETE" });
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
    const receipt = await store(file, name).catch(async (error) => {
      if (error.status < 500) await unlessRefused(deleteIfEmpty(name));
      throw error;
    });
    await onStored(name, receipt);
    dialog.close();
  } catch (error) {
    const tooLarge = error.status === 413 || !error.status;
    const cause = error.status ? error.message : "The upload broke off";
    const advice = tooLarge ? ". For a large file, run: lagcast load FILE --stream NAME" : null;
    fill($(".error", dialog), cause, advice);
    show(`${file.name} could not be loaded`, true);
    $(".primary", dialog).focus();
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
  $(".cancel", dialog).onclick = () => dialog.close();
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
