// One variable's forecast at all locations, with a slider through the horizon.

import { isLive } from "../catalog.js";
import { heatMap } from "../charts/heat-map.js";
import { geoMap } from "../charts/map.js";
import { $, el, fill } from "../dom.js";
import { number, plural } from "../format.js";
import { palette } from "../theme.js";
import { timeLabel } from "../times.js";
import { adjust, chosenStep, go } from "../view.js";
import { feed } from "./feed.js";
import { panel } from "./panel.js";

// A large stream's horizon is fetched a few steps at a time, in blocks of about this many rows.
const BLOCK_ROWS = 20_000;
const PLAY_MILLISECONDS = 450;

const card = $("#field");
const [slider, play, flowSwitch] = [$("#step"), $("#play"), $("#flow")];
const [showMap, showHeatMap] = [geoMap, heatMap].map((chart) => chart($(".surfaces", card)));
let playing = null;

function block({ catalog, view }, horizon) {
  const length = Math.max(1, Math.floor(BLOCK_ROWS / catalog.locations.length));
  const start = chosenStep(view, horizon) - ((chosenStep(view, horizon) - 1) % length);
  return [start, start + length - 1];
}

async function load(context, get) {
  const { catalog, location, variable, view } = context;
  const [{ length: horizon }, places] = await Promise.all([
    get("/forecast", { location, variable, horizon: view.horizon }),
    get("/locations"),
  ]);
  const placed = places.filter((place) => place.latitude != null && place.longitude != null);
  const [start, end] = block(context, horizon);
  const rows = await get("/forecast", { variable, start, horizon: Math.min(end, horizon) });
  // Forecasts from readings long past would distort the picture.
  const live = rows.filter((row) => isLive(catalog, row.location, variable));
  const shown = live.length ? live : rows;
  const forecasts = d3.group(shown, (row) => row.location);
  const mapped = placed.filter((place) => forecasts.has(place.location));
  return {
    horizon,
    start,
    forecasts,
    silent: new Set(rows.map((row) => row.location)).size - forecasts.size,
    places: mapped,
    placesKey: JSON.stringify(mapped),
    colour: colourScale(shown),
  };
}

async function loadFlow({ variable }, get) {
  const { features } = await get("/flow", { variable });
  return new Map(features.map(({ properties }) => [properties.location, properties]));
}

/** Diverging when the values lie well on both sides of zero, as anomalies do. */
function colourScale(rows) {
  const steps = [...d3.group(rows, (row) => row.time).values()];
  const each = (level) => steps.map((step) => d3.quantile(step, level, (row) => row.mean));
  const [low, high] = [d3.min(each(0.02)), d3.max(each(0.98))];
  const reach = Math.max(-low, high);
  if (Math.min(-low, high) > reach / 4) {
    return d3.scaleSequential([-reach, reach], (at) => d3.interpolateRdBu(1 - at)).clamp(true);
  }
  return d3.scaleSequential([low, high], (at) => d3.interpolateViridis(0.1 + 0.9 * at)).clamp(true);
}

function drawScale(colour, spell, note) {
  const [low, ramp, high, remark] = $(".scale", card).children;
  fill(low, spell(colour.domain()[0]));
  fill(high, spell(colour.domain()[1]));
  fill(remark, note);
  ramp.style.background = `linear-gradient(to right, ${d3.quantize(colour.interpolator(), 9)})`;
}

function draw(
  { horizon, start, forecasts, silent, places, placesKey, colour },
  context,
  flow = new Map(),
) {
  const { catalog, location, variable, stream, view } = context;
  const step = chosenStep(view, horizon);
  const [low, high] = colour.domain();
  const spell = (value) => number(value, high - low);
  const rowAt = (mark) => forecasts.get(mark.location)[mark.step - start];
  const when = (mark) => timeLabel(rowAt(mark).time, stream.step);
  const scene = {
    stream: stream.name,
    location,
    step,
    colours: palette(),
    colourAt: (mark) => colour(rowAt(mark).mean),
    choose: (mark) => go({ location: mark.location, variable, step: mark.step }),
    describe(mark) {
      const { mean, q10, q90 } = rowAt(mark);
      const range = `${spell(q10)} to ${spell(q90)}`;
      return [
        mark.location,
        [
          [when(mark), spell(mean)],
          ["80% range", range],
        ],
      ];
    },
  };
  const locations = catalog.locations.filter((id) => forecasts.has(id));
  const steps = d3.range(start, start + forecasts.get(locations[0]).length);
  const onMap = places.length > 0;
  flowSwitch.checked = view.flow !== "off";
  flowSwitch.parentElement.hidden = !flow.size;
  showMap(onMap && { ...scene, places, placesKey, flow: flowSwitch.checked ? flow : new Map() });
  showHeatMap(!onMap && { ...scene, locations, steps });

  const unplaced = onMap ? forecasts.size - places.length : 0;
  fill($("h2", card), variable, el("span", {}, ` · ${plural(forecasts.size, "location")}`));
  const missing = [silent && `${silent} silent`, unplaced && `${unplaced} without coordinates`];
  const note = missing.filter(Boolean).join(", ");
  drawScale(colour, spell, note && `Not shown: ${note}`);
  slider.max = horizon;
  slider.value = step;
  slider.ariaValueText = `+${step} · ${when({ location: locations[0], step })}`;
  fill($("output", card), slider.ariaValueText);
}

function setPlaying(on) {
  clearInterval(playing);
  const advance = () => {
    if (!card.checkVisibility()) setPlaying(false);
    else if (card.ariaBusy !== "true") adjust({ step: (slider.valueAsNumber % slider.max) + 1 });
  };
  playing = on ? setInterval(advance, PLAY_MILLISECONDS) : null;
  play.ariaPressed = String(on);
  fill(play, on ? "Pause" : "Play");
}

play.onclick = () => setPlaying(!playing);
slider.oninput = () => adjust({ step: slider.value });
flowSwitch.onchange = () => adjust({ flow: flowSwitch.checked ? null : "off" });

const inputs = (context) => [context.variable, context.view.horizon, block(context)];
const means = feed({ inputs, load });
const flows = feed({ inputs: ({ variable }) => variable, load: loadFlow, needsModel: true });
const flowsOnMap = (context) => (means(context).data?.places.length ? flows(context) : null);

export const field = panel(card, means, draw, flowsOnMap);
