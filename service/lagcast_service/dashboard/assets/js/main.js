// Polls the list of streams, and hands each panel the view to show.

import { getJson } from "./api.js";
import { catalogOf, chooseSeries } from "./catalog.js";
import { drawControls } from "./controls.js";
import { $, say } from "./dom.js";
import { plural } from "./format.js";
import { accuracy } from "./panels/accuracy.js";
import { anomalies } from "./panels/anomalies.js";
import { field } from "./panels/field.js";
import { forecast } from "./panels/forecast.js";
import { influences } from "./panels/influences.js";
import { drawHeader, drawOverview, drawSidebar } from "./streams.js";
import { theme, watchTheme } from "./theme.js";
import { watchUploads } from "./upload.js";
import { address, readView } from "./view.js";

const POLL_MILLISECONDS = 1500;

let streams = null;
let uploaded = {}; // The stream last made from a file, and what to say about it.

function notice(view, stream, catalog) {
  if (!stream) return view.stream && `There is no stream named “${view.stream}”.`;
  if (catalog && view.location && !catalog.byLocation.has(view.location)) {
    return `This stream has no location “${view.location}”, so another is shown.`;
  }
  return stream.name === uploaded.name ? uploaded.note : null;
}

function render() {
  if (!streams) return;
  const view = readView();
  const stream = streams.find(({ name }) => name === view.stream);
  document.title = stream ? `${stream.name} · lagcast` : "lagcast";
  $("#home").hidden = Boolean(stream);
  $("#stream").hidden = !stream;
  const catalog = stream && catalogOf(stream, render);
  say($("#notice"), notice(view, stream, catalog));
  drawSidebar(streams, stream);
  if (!stream) return drawOverview(streams);

  drawHeader(stream);
  $("#panels").hidden = !catalog || stream.state === "empty";
  if ($("#panels").hidden) return;
  const context = { stream, view, catalog, theme: theme(), ...chooseSeries(catalog, view) };
  drawControls(context);
  $("#field").hidden = catalog.locations.length === 1;
  // The insights cost the server more, so the forecasts go first.
  const waiting = [forecast, field].map((update) => update(context)).includes(false);
  for (const update of [influences, accuracy, anomalies]) update(context, waiting);
}

async function refresh() {
  try {
    streams = await getJson("");
    say($("#connection"), null);
  } catch (error) {
    const cause = error.status ? error.message : "The service does not answer";
    say($("#connection"), `${cause}. What you see may be out of date; trying again.`);
    return;
  }
  render();
}

async function showUpload(name, { accepted, notes }) {
  uploaded = { name, note: [`Stored ${plural(accepted, "value")}.`, ...notes].join(" ") };
  await refresh();
  location.assign(address({ stream: name }));
}

$("#skip").onclick = () => $("main").focus();
addEventListener("hashchange", render);
addEventListener("fed", render);
watchTheme(render);
watchUploads(showUpload);
// A canvas does not redraw itself when its font arrives.
await document.fonts.load("1em Inter").catch(() => {});
for (;;) {
  if (!document.hidden || !streams) await refresh();
  await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
}
