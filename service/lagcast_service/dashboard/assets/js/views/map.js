// One variable's forecast at all locations, with a slider through the horizon.

import { useAnswer, useModelAnswer } from "../answers.js";
import { BasisBadges } from "../basis.js";
import { seriesRow } from "../catalog.js";
import { FanChart, fanQuery, useFan } from "../charts/fan.js";
import { heatMap } from "../charts/heat-map.js";
import { geoMap } from "../charts/map.js";
import { Downloads } from "../downloads.js";
import { number, plural } from "../format.js";
import { Aside, Hint, Pending, SeriesLink } from "../parts/basics.js";
import { HorizonPicker, SeriesPickers } from "../parts/pickers.js";
import { timeText } from "../scopes.js";
import { palette } from "../theme.js";
import { needsYears, timeLabel } from "../times.js";
import { stepMarker } from "../tools/why.js";
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../ui.js";
import { adjust, go, stepAt, stepWithin } from "../view.js";

// A large stream's horizon is fetched a few steps at a time, in blocks of about this many rows.
const BLOCK_ROWS = 20_000;
const PLAY_MILLISECONDS = 450;
const NO_FLOW = new Map();
const POINT = /^@(-?[\d.]+),(-?[\d.]+)$/;

/** The place without a sensor that the address names: a location of the stream, or a point. */
function siteOf({ view: { site }, catalog }) {
  const [location, latitude, longitude] = site?.match(POINT) ?? [];
  if (location) return { location, latitude: Number(latitude), longitude: Number(longitude) };
  return catalog.sites.find((place) => place.location === site);
}

/** The step ahead that the address asks for: by its time, or else by its count. */
const stepOf = ({ view }, future) => stepAt(view.time, future, stepWithin(view.step, future.length));

/** The changes to the address that show a step. Its time stays the same when new data comes. */
const showing = ({ stream }, future, step) => ({
  time: timeText(future[step - 1].time, stream),
  step: null,
});

function block({ catalog }, step) {
  const length = Math.max(1, Math.floor(BLOCK_ROWS / catalog.locations.length));
  const start = step - ((step - 1) % length);
  return [start, start + length - 1];
}

async function loadField(get, { catalog, variable }, [start, end], horizon) {
  const rows = await get("/forecast", { variable, start, horizon: Math.min(end, horizon) });
  // Forecasts from readings long past would distort the picture.
  const live = rows.filter((row) => seriesRow(catalog, row.location, variable)?.live ?? true);
  const shown = live.length ? live : rows;
  const forecasts = d3.group(shown, (row) => row.location);
  return {
    start,
    forecasts,
    times: [...new Set(shown.map((row) => row.time))],
    silent: new Set(rows.map((row) => row.location)).size - forecasts.size,
    colour: colourScale(shown),
  };
}

async function loadFlow(get, variable) {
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

function Surfaces({ context, future, field, places, flow, step, spell }) {
  const { app, stream, view, catalog, location, variable } = context;
  const { start, forecasts, times, colour } = field;
  const host = useRef();
  const charts = useRef();
  const placesKey = useMemo(() => JSON.stringify(places), [places]);
  useLayoutEffect(() => {
    const [showMap, showHeatMap] = (charts.current ??= [geoMap, heatMap].map((chart) =>
      chart(host.current),
    ));
    const rowAt = (mark) => forecasts.get(mark.location)[mark.step - start];
    const site = siteOf(context);
    const isSite = (mark) => !forecasts.has(mark.location);
    const scene = {
      location: site?.location ?? location,
      step,
      colours: palette(),
      colourAt: (mark) => colour(rowAt(mark).mean),
      choose(mark) {
        const chosen = isSite(mark) ? { site: mark.location } : { location: mark.location, site: null };
        go({ ...chosen, variable, ...showing(context, future, mark.step) });
      },
      describe(mark) {
        if (isSite(mark)) return [mark.location, [["No sensor here", ""]]];
        const { time, mean, q10, q90 } = rowAt(mark);
        const lines = [
          [timeLabel(time, stream.step), spell(mean)],
          ["80% range", `${spell(q10)} to ${spell(q90)}`],
        ];
        return [mark.location, lines];
      },
    };
    const moving = { zoom: view.zoom, onZoom: (zoom) => adjust({ zoom }) };
    const between = {
      sites: [...new Set([...catalog.sites, site])].filter(Boolean),
      onPoint: (latitude, longitude) => go({ site: `@${latitude},${longitude}`, variable }),
    };
    const locations = catalog.locations.filter((id) => forecasts.has(id));
    showMap(places.length > 0 && { ...scene, places, placesKey, flow, ...moving, ...between });
    showHeatMap(
      !places.length && { ...scene, locations, steps: d3.range(start, start + times.length) },
    );
  }, [field, places, flow, location, step, view.zoom, view.site, app.theme]);
  return html`<div ref=${host} class="surfaces"></div>`;
}

function Slider({ step, horizon, label, busy, onChoose }) {
  const [playing, setPlaying] = useState(false);
  useEffect(() => {
    if (!playing || busy) return;
    const timer = setTimeout(() => onChoose((step % horizon) + 1), PLAY_MILLISECONDS);
    return () => clearTimeout(timer);
  }, [playing, busy, step]);
  return html`
    <div class="slider">
      <button class="small" onClick=${() => setPlaying(!playing)}>
        ${playing ? "Pause" : "Play"}
      </button>
      <input
        type="range"
        min="1"
        max=${horizon}
        value=${step}
        aria-label="Steps ahead"
        aria-valuetext=${label}
        onInput=${({ target }) => onChoose(Number(target.value))}
      />
      <output>${label}</output>
    </div>
  `;
}

/** `future` are the rows of the chosen series, whose times are those of all. */
function FieldCard({ context, future, error }) {
  const { stream, view, catalog, variable, horizon } = context;
  const asked = future && stepOf(context, future);
  const answer = useAnswer(
    stream,
    future && [variable, horizon],
    (get) => loadField(get, context, block(context, asked), future.length),
    future && [block(context, asked), future.length],
  );
  const field = answer.data;
  const places = useMemo(
    () => catalog.mapped.filter((place) => field?.forecasts.has(place.location)),
    [catalog, field],
  );
  const flow = useModelAnswer(stream, places.length > 0 && variable, (get) =>
    loadFlow(get, variable),
  ).data;
  if (!field)
    return html`<header><h2>${variable}</h2></header>
      <${Pending} answer=${{ error: error ?? answer.error }} />`;

  const { start, times, forecasts, colour, silent } = field;
  // While another block loads, the nearest step of this one stays, under its own time.
  const step = Math.max(start, Math.min(asked, start + times.length - 1));
  const [low, high] = colour.domain();
  const spell = (value) => number(value, high - low);
  const unplaced = places.length && forecasts.size - places.length;
  const missing = [
    silent && `${silent} silent`,
    unplaced && `${unplaced} without coordinates`,
  ].filter(Boolean);
  const ramp = `linear-gradient(to right, ${d3.quantize(colour.interpolator(), 9)})`;
  const year = needsYears(stream, future.at(-1).time);
  const arrows = view.flow !== "off";
  return html`
    <header>
      <h2>${variable}<${Aside} text=${plural(forecasts.size, "location")} /></h2>
      ${
        flow?.size > 0 &&
        html`
          <label class="check" title="The way that patterns travel">
            <input
              type="checkbox"
              checked=${arrows}
              onChange=${() => adjust({ flow: arrows ? "off" : null })}
            />
            Flow arrows
          </label>
        `
      }
      ${
        !places.length &&
        context.app.mayWrite &&
        html`
          <button class="small" onClick=${() => context.app.chooseFiles(stream.name, "places")}>
            Add coordinates
          </button>
        `
      }
    </header>
    <${Surfaces}
      ...${{ context, future, field, places, step, spell }}
      flow=${(arrows && flow) || NO_FLOW}
    />
    <div class="scale">
      ${spell(low)}<i style=${{ background: ramp }}></i>${spell(high)}
      <small>${missing.length > 0 && `Not shown: ${missing.join(", ")}`}</small>
    </div>
    <${Slider}
      step=${asked}
      horizon=${future.length}
      onChoose=${(step) => adjust(showing(context, future, step))}
      busy=${answer.busy}
      label="+${step} · ${timeLabel(times[step - start], stream.step, { year })}"
    />
  `;
}

function ChosenSeries({ context, site, answer }) {
  const { stream, catalog, location, variable } = context;
  const fan = answer.data;
  const overlay = fan && stepMarker(fan.near[stepOf(context, fan.near) - 1]);
  const download = { route: "/forecast", query: fanQuery(context), name: [location, variable, "forecast"] };
  const hint = site
    ? "Its past, dotted, and its forecast are estimated from the stations around it."
    : catalog.mapped.length > 1 && "Click between stations for the forecast at that point.";
  return html`
    <header>
      <h2>${site ? location.replace(POINT, "$1°, $2°") : html`<${SeriesLink} ...${context} />`}</h2>
      ${site && fan && html`<${BasisBadges} rows=${fan.future} step=${stream.step} />`}
      ${site && fan && html`<${Downloads} stream=${stream} answer=${download} formats=${["csv"]} />`}
    </header>
    ${
      fan
        ? html`<${FanChart}
            fan=${fan}
            range=${{ rows: fan.rows }}
            step=${stream.step}
            overlay=${overlay}
          />`
        : html`<${Pending} answer=${answer} />`
    }
    ${hint && html`<${Hint} text=${hint} />`}
  `;
}

export function MapView({ context }) {
  const site = siteOf(context);
  const chosen = site ? { ...context, location: site.location } : context;
  const answer = useFan(chosen, null);
  // The map stays while another location's forecast is on its way.
  const future = useRef();
  future.current = answer.data?.near ?? future.current;
  return html`
    <${SeriesPickers} context=${context}><${HorizonPicker} ...${context} /><//>
    <div class="split">
      <section id="field" class="card tall" aria-label="All locations">
        <${FieldCard} context=${context} future=${future.current} error=${answer.error} />
      </section>
      <section id="chosen" class="card" aria-label="The chosen location">
        <${ChosenSeries} context=${chosen} site=${site} answer=${answer} />
      </section>
    </div>
  `;
}
