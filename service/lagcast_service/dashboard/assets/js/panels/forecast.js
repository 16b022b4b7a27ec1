// One series: its history, its forecast fan and the headline figures.

import { ApiError, request, streamPath } from "../api.js";
import { BAND_LEVELS, fanChart } from "../charts/fan.js";
import { isLive } from "../catalog.js";
import { $, badge, el, figure, fill, say } from "../dom.js";
import { number, plural } from "../format.js";
import { timeLabel } from "../times.js";
import { chosenStep, seriesName } from "../view.js";
import { recentAnomalies } from "./anomalies.js";
import { feed } from "./feed.js";
import { panel } from "./panel.js";

const card = $("#forecast");
const drawFan = fanChart($(".chart", card));

const query = ({ location, variable, view }) => ({
  location,
  variable,
  horizon: view.horizon,
  quantile: BAND_LEVELS,
});

async function load(context, get) {
  const { location, variable, view } = context;
  fill($("h2", card), ...seriesName(context, location, variable));
  const future = await get("/forecast", query(context));
  if (!future.length) throw new ApiError(404, "this series has no forecast");
  const steps = view.history ?? Math.max(36, 3 * future.length);
  return { past: await get("/history", { location, variable, steps }), future };
}

async function download(context) {
  try {
    const path = streamPath(context.stream.name, "/forecast");
    const response = await request(path, query(context), { headers: { Accept: "text/csv" } });
    const href = URL.createObjectURL(await response.blob());
    el("a", { href, download: `${context.stream.name}-forecast.csv` }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    say($("#connection"), `The download failed: ${error.message}`);
  }
}

function draw({ past, future }, context, anomalies = []) {
  const { catalog, location, variable, stream, view } = context;
  const caveat = !isLive(catalog, location, variable)
    ? badge("Silent", "plain")
    : future[0].simple && badge("Simple forecast", "warn");
  fill($(".caveat", card), caveat || null);
  $("#horizon").placeholder = view.horizon ? "Default" : plural(future.length, "step");
  $(".download", card).onclick = () => download(context);

  const values = [...past.map((row) => row.value), ...future.flatMap((row) => [row.q10, row.q90])];
  const [low, high] = d3.extent(values);
  const spell = (value) => number(value, high - low);
  const when = (time) => timeLabel(time, stream.step);
  const ahead = (steps) => {
    const { time, mean, q10, q90 } = future[steps - 1];
    return figure(`+${steps} · ${when(time)}`, spell(mean), `80%: ${spell(q10)} to ${spell(q90)}`);
  };
  const step = chosenStep(view, future.length);
  const last = past.findLast((row) => row.value != null);
  fill(
    $(".figures", card),
    figure("Last observed", spell(last?.value), last && when(last.time)),
    ahead(step),
    step < future.length ? ahead(future.length) : null,
  );
  const flagged = anomalies.filter(
    (row) => row.location === location && row.variable === variable && row.kind !== "silent",
  );
  drawFan({ past, future, step, flagged: new Set(flagged.map((row) => row.time)), spell, when });
}

const inputs = (context) => [query(context), context.view.history];

export const forecast = panel(card, feed({ inputs, load }), draw, (context) =>
  recentAnomalies(context, true),
);
