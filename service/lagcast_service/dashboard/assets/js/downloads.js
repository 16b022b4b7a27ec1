// Saving tables as CSV files that a spreadsheet opens as they are.

import { request, streamPath } from "./api.js";
import { el } from "./ui.js";

// Without it, Excel takes UTF-8 for the system's own encoding.
const BYTE_ORDER_MARK = "\uFEFF";
// Where a spreadsheet could begin a formula. As in the API's CSV answers, an apostrophe goes there.
const FORMULA = /(^|[;\t\r\n])(?!-[0-9.]+$)(?=[\s"']*[=+\-@＝＋－＠])/g;

function save(content, nameParts) {
  const name = nameParts.map((part) => part.replace(/[^\p{L}\p{N}._-]+/gu, "_").slice(0, 60));
  const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, content], { type: "text/csv" }));
  el("a", { href, download: `${name.join("-")}.csv` }).click();
  URL.revokeObjectURL(href);
}

export async function saveAnswer(stream, route, query, nameParts) {
  const headers = { Accept: "text/csv" };
  const response = await request(streamPath(stream.name, route), query, { headers });
  save(await response.blob(), [stream.name, ...nameParts]);
}

export function saveRows(stream, rows, nameParts) {
  const guarded = (cell) => (typeof cell === "string" ? cell.replace(FORMULA, "$1'") : cell);
  save(`${d3.csvFormatRows(rows.map((row) => row.map(guarded)))}\n`, [stream.name, ...nameParts]);
}
