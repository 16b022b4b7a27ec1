// Sending a file: to be looked at, and to be stored.

import { ApiError, getJson, listStreams, request, streamPath, unlessRefused } from "../api.js";
import { count, plural } from "../format.js";

const MOST_BYTES = 64 * 2 ** 20;
const FOR_LARGE_FILES = "For a large file, run: lagcast load FILE --stream NAME";
const STREAM_NAME = /^\w[\w.-]{0,127}$/;

const contents = new WeakMap();

/** Read once, so that the bytes that were previewed are those stored. */
async function contentOf(file) {
  if (file.size > MOST_BYTES) throw new ApiError(413, "The page takes files of up to 64 MB");
  const unreadable = () => {
    throw new ApiError(400, "The browser cannot read it. It may be a folder, or have been moved");
  };
  if (!contents.has(file)) contents.set(file, await file.arrayBuffer().catch(unreadable));
  return contents.get(file);
}

/** `send(options)` makes the request. The service tells the format from the bytes. */
export async function sendFile(file, method, send, headers) {
  try {
    const body = await contentOf(file);
    return await send({
      method,
      body,
      headers: { "Content-Type": "application/octet-stream", ...headers },
    });
  } catch (error) {
    if (error.status === 413) error.message += `. ${FOR_LARGE_FILES}`;
    throw error;
  }
}

/** A name for a new stream, after its file. */
export function freeName(file, streams) {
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
  for (let copy = 2; streams.some((stream) => stream.name === name); copy++)
    name = `${base}-${copy}`;
  return name;
}

export function nameFault(name, streams) {
  if (!STREAM_NAME.test(name)) return "Use letters a to z, digits, _ and -";
  return streams.some((stream) => stream.name === name) && "A stream has this name";
}

export const deleteStream = (name) =>
  unlessRefused(request(streamPath(name), {}, { method: "DELETE" }));

/** A refused file leaves no stream behind. */
async function deleteIfEmpty(name) {
  const { observations } = await getJson(streamPath(name));
  if (observations === 0) await deleteStream(name);
}

export const goneNotice = (name) =>
  `The stream “${name}” has been deleted. Choose another under “Add it to”.`;

/** A write would join a stream that has taken the name since, or make a deleted one anew. */
async function checkTarget({ name, isNew }) {
  const { streams } = await listStreams();
  const gone = !streams.some((stream) => stream.name === name);
  const fault = isNew ? nameFault(name, streams) : gone && goneNotice(name);
  if (fault) throw new ApiError(409, fault);
}

/** With the same `attempt`, a second try after a lost answer stores nothing twice. */
export async function storeValues(file, { name, isNew }, query, attempt) {
  await checkTarget({ name, isNew });
  const listed = { ...query, name: file.name.slice(0, 200) };
  const send = (options) => getJson(streamPath(name, "/observations"), listed, options);
  const sent = sendFile(file, "POST", send, { "Idempotency-Key": attempt });
  const { accepted, replaced, too_old, new_series, upload } = await sent.catch(async (error) => {
    if (isNew) await deleteIfEmpty(name).catch(() => {});
    throw error;
  });
  const sentences = [
    `Stored ${plural(accepted, "value")} from ${file.name}.`,
    replaced && !query.replace && `${count(replaced)} of them replaced earlier ones.`,
    replaced && query.replace && `They took the place of ${count(replaced)}.`,
    !isNew && new_series && `The stream has ${plural(new_series, "new series")}.`,
    too_old && `${count(too_old)} were older than the stream keeps.`,
  ];
  return { text: sentences.filter(Boolean).join(" "), upload };
}

export async function storePlaces(file, { name }, query) {
  await checkTarget({ name });
  const { locations, unmatched, sites } = await sendFile(file, "PUT", (options) =>
    getJson(streamPath(name, "/locations"), query, options),
  );
  const sentences = [
    `Gave ${plural(locations, "location")} the details in ${file.name}.`,
    sites && `It has ${plural(sites, "site")} without a sensor.`,
    unmatched > sites && `${plural(unmatched - sites, "row")} matched no location.`,
  ];
  return { text: sentences.filter(Boolean).join(" ") };
}
