// A series' history running into its forecast bands. The x axis counts grid steps.

import uPlot from "../../vendor/uplot/uPlot.esm.js";
import { $ } from "../dom.js";
import { number } from "../format.js";
import { CANVAS_FONT, faded, palette } from "../theme.js";
import { timeTicks } from "../times.js";
import { showTip } from "./tip.js";

export const BAND_LEVELS = [0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975];
const BANDS = [
  { name: "95% range", low: "q02.5", high: "q97.5", opacity: 0.1 },
  { name: "80% range", low: "q10", high: "q90", opacity: 0.14 },
  { name: "50% range", low: "q25", high: "q75", opacity: 0.18 },
];
const PIXELS_A_TICK = 90;

function columns({ past, future, flagged }) {
  const observed = past.map((row) => row.value);
  const behind = (values) => [...values, ...future.map(() => null)];
  // The fan opens from the last observation.
  const opening = observed.map((value, at) => (at === past.length - 1 ? value : null));
  const ahead = (name) => [...opening, ...future.map((row) => row[name])];
  return [
    d3.range(past.length + future.length),
    ...BANDS.flatMap((band) => [ahead(band.high), ahead(band.low)]),
    behind(observed),
    ahead("mean"),
    behind(past.map((row) => (flagged.has(row.time) ? row.value : null))),
  ];
}

/** Readings between two gaps, which a line would not show. */
function lonePoints(plot, series) {
  const values = plot.data[series];
  const lone = (at) => values[at] != null && values[at - 1] == null && values[at + 1] == null;
  return d3.range(values.length).filter(lone);
}

function valueLabels(plot, ticks) {
  const [spread, largest] = [ticks.at(-1) - ticks[0], d3.max(ticks, Math.abs)];
  return ticks.map((tick) =>
    number(tick, Math.min(spread, largest)).replace(/(\.\d*[1-9])0+$/, "$1"),
  );
}

/** Returns the function that draws new data into `host`. */
export function fanChart(host) {
  const tip = $(".tip", host);
  let plot, shown, colours, ticks;
  const size = () => ({ width: host.clientWidth, height: host.clientHeight });

  function markOrigin({ ctx, bbox }) {
    const x = Math.round(plot.valToPos(shown.past.length - 1, "x", true));
    ctx.save();
    ctx.fillStyle = faded(colours.accent, 0.035);
    ctx.fillRect(x, bbox.top, bbox.left + bbox.width - x, bbox.height);
    ctx.fillStyle = faded(colours.muted, 0.45);
    ctx.fillRect(x, bbox.top, devicePixelRatio, bbox.height);
    ctx.restore();
  }

  function markStep({ ctx }) {
    const { past, future, step } = shown;
    const x = plot.valToPos(past.length - 1 + step, "x", true);
    const y = plot.valToPos(future[step - 1].mean, "y", true);
    ctx.save();
    ctx.beginPath();
    ctx.arc(x, y, 4.5 * devicePixelRatio, 0, 2 * Math.PI);
    [ctx.fillStyle, ctx.strokeStyle] = [colours.accent, colours.card];
    ctx.lineWidth = 1.5 * devicePixelRatio;
    ctx.fill();
    ctx.stroke();
    ctx.restore();
  }

  function readOut({ cursor, over }) {
    const { past, future, flagged, spell, when } = shown;
    const row = cursor.left >= 0 && [...past, ...future][cursor.idx];
    tip.hidden = !row;
    if (!row) return;
    const range = ({ name, low, high }) => [name, `${spell(row[low])} to ${spell(row[high])}`];
    const lines =
      cursor.idx < past.length
        ? [[flagged.has(row.time) ? "Anomaly" : "Observed", spell(row.value)]]
        : [["Forecast", spell(row.mean)], ...BANDS.map(range).reverse()];
    showTip(tip, [over.offsetLeft + cursor.left, 0], when(row.time), lines);
  }

  function options() {
    const noPoints = { show: false };
    const axis = { font: CANVAS_FONT, stroke: () => colours.muted, ticks: { show: false } };
    const timeSplits = ({ width }) => {
      const times = [...shown.past, ...shown.future].map((row) => row.time);
      ticks = timeTicks(times, Math.floor(width / PIXELS_A_TICK));
      return [...ticks.keys()];
    };
    return {
      ...size(),
      padding: [8, 18, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: noPoints },
      scales: { x: { time: false } },
      axes: [
        {
          ...axis,
          size: 24,
          grid: { show: false },
          splits: timeSplits,
          values: () => [...ticks.values()],
        },
        {
          ...axis,
          space: 40,
          grid: { width: 1, stroke: () => colours.line },
          values: valueLabels,
          size: (plot, labels) => 12 + 7 * (d3.max(labels ?? [], (label) => label.length) ?? 3),
        },
      ],
      series: [
        {},
        ...BANDS.flatMap(() => [0, 1].map(() => ({ width: 0, points: noPoints }))),
        {
          width: 1.5,
          stroke: () => colours.ink,
          points: { show: false, size: 4, fill: () => colours.ink, filter: lonePoints },
        },
        { width: 2, stroke: () => colours.accent, points: noPoints },
        {
          paths: () => null,
          stroke: () => colours.bad,
          points: { show: true, size: 9, width: 2, fill: () => colours.card },
        },
      ],
      bands: BANDS.map(({ opacity }, at) => ({
        series: [2 * at + 1, 2 * at + 2],
        fill: () => faded(colours.accent, opacity),
      })),
      hooks: { drawAxes: [markOrigin], draw: [markStep], setCursor: [readOut] },
    };
  }

  function pointAt(index) {
    const within = Math.max(0, Math.min(index, plot.data[0].length - 1));
    plot.setCursor({ left: Math.max(0, plot.valToPos(within, "x")), top: 0 });
  }

  host.onkeydown = (event) => {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    if (!move || !plot) return;
    event.preventDefault();
    pointAt((plot.cursor.idx ?? shown.past.length - 1) + move);
  };
  host.onblur = () => plot?.setCursor({ left: -10, top: -10 });
  new ResizeObserver(() => host.clientWidth && plot?.setSize(size())).observe(host);

  return (data) => {
    [shown, colours] = [data, palette()];
    if (plot) plot.setData(columns(data));
    else plot = new uPlot(options(), columns(data), host);
  };
}
