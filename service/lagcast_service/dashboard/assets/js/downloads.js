// Saving tables as workbooks, or as CSV files that a spreadsheet opens as they are.

import { request, streamPath } from "./api.js";
import { ActionButton } from "./parts/basics.js";
import { el, html } from "./ui.js";

const TYPES = {
  csv: "text/csv",
  xlsx: "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
};
// Without it, Excel takes UTF-8 for the system's own encoding.
const BYTE_ORDER_MARK = "\uFEFF";
// Where a spreadsheet could begin a formula. As in the API's CSV answers, an apostrophe goes there.
const FORMULA = /(^|[;\t\r\n])(?!-[0-9.]+$)(?=[\s"']*[=+\-@＝＋－＠])/g;

function save(content, nameParts, format) {
  const name = nameParts.map((part) => part.replace(/[^\p{L}\p{N}._-]+/gu, "_").slice(0, 60));
  const parts = format === "csv" ? [BYTE_ORDER_MARK, content] : [content];
  const href = URL.createObjectURL(new Blob(parts, { type: TYPES[format] }));
  el("a", { href, download: `${name.join("-")}.${format}` }).click();
  URL.revokeObjectURL(href);
}

/** `options` are those of a request that has a body. */
export async function saveAnswer(stream, { route, query, options, name }, format = "csv") {
  const headers = { ...options?.headers, Accept: TYPES[format] };
  const response = await request(streamPath(stream.name, route), query, { ...options, headers });
  save(await response.blob(), [stream.name, ...name], format);
}

export function saveRows(stream, rows, nameParts) {
  const guarded = (cell) => (typeof cell === "string" ? cell.replace(FORMULA, "$1'") : cell);
  const text = `${d3.csvFormatRows(rows.map((row) => row.map(guarded)))}\n`;
  save(text, [stream.name, ...nameParts], "csv");
}

/** A button for each format. `answer` is what `saveAnswer` takes. */
export function Downloads({ stream, answer, formats = ["csv", "xlsx"] }) {
  const button = (format) => html`
    <${ActionButton}
      key=${JSON.stringify([format, answer])}
      small
      work=${() => saveAnswer(stream, answer, format)}
    >
      Download ${format === "csv" ? "CSV" : "Excel"}
    <//>
  `;
  return formats.map(button);
}
