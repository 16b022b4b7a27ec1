// Axes over time, a read-out for the pointer or the arrow keys, and zoom. Its user draws the layers.

import { number } from "../format.js";
import { boundText, boundsOf, isStepNumber, timeTicks } from "../times.js";
import { html, useId, useLayoutEffect, useRef, useState } from "../ui.js";
import { showTip } from "./tip.js";

const MARGIN = { top: 10, right: 14, bottom: 24 };
const PIXELS_A_TICK = { across: 76, up: 56 };
const LETTER_WIDTH = 6.6;
const LEAST_ROWS = 4;
const LEAST_DRAG = 8;

const nearest = d3.bisector((row) => row.x).center;

/**
 * The placed `rows` within the view's `from` and `to`, and the moves that change those. Without a
 * `from`, the range starts at the wall time `usualStart`.
 */
export function rangeOf(rows, { stream, view }, usualStart, onChange) {
  const bounds = boundsOf(view, stream);
  const last = bounds.to ?? Infinity;
  const first = bounds.from ?? (usualStart < last ? usualStart : -Infinity);
  const shown = rows.filter((row) => first <= row.wall && row.wall <= last);
  // A range that runs to the end is left open, so that it follows new data.
  const show = (from, to) =>
    onChange({
      from: boundText(from, stream),
      to: to < rows.at(-1).wall ? boundText(to, stream) : null,
    });
  function zoom(factor) {
    if (!shown.length || (factor < 1 && shown.length < 2 * LEAST_ROWS)) return;
    const [from, to] = [shown[0].wall, shown.at(-1).wall];
    const fixed = shown.at(-1) === rows.at(-1) ? to : (from + to) / 2;
    show(fixed - (fixed - from) * factor, fixed + (to - fixed) * factor);
  }
  const reset = () => onChange({ from: null, to: null });
  return { rows: shown, show, zoom, reset, change: onChange };
}

/** A date that takes effect once it is whole: while a year is typed, it passes through 0002. */
function Bound({ label, stream, value, onChoose }) {
  const [draft, setDraft] = useState(null);
  const numbered = isStepNumber(stream.origin);
  function onChange({ target }) {
    if (!target.value || !target.validity.valid) return;
    onChoose(target.value);
  }
  return html`
    <input
      class="small"
      aria-label=${label}
      type=${numbered ? "number" : "date"}
      min=${numbered ? null : "1700-01-01"}
      max=${numbered ? null : "2200-12-31"}
      value=${draft ?? value}
      onInput=${({ target }) => setDraft(target.value)}
      onChange=${onChange}
      onBlur=${() => setDraft(null)}
    />
  `;
}

export function RangeControls({ range, context: { stream, view } }) {
  const text = (row, asked) => {
    const known = row ? boundText(row.wall, stream) : (asked ?? "");
    return isStepNumber(stream.origin) ? known : known.slice(0, 10);
  };
  const [from, to] = [text(range.rows[0], view.from), text(range.rows.at(-1), view.to)];
  const all = view.from === "start" && !view.to;
  return html`
    <div class="range">
      <div class="dates">
        <${Bound}
          label="From"
          stream=${stream}
          value=${from}
          onChoose=${(from) => range.change({ from })}
        />
        <span class="soft">to</span>
        <${Bound}
          label="To"
          stream=${stream}
          value=${to}
          onChoose=${(to) => range.change(view.from ? { to } : { from, to })}
        />
      </div>
      <div class="segments" role="group" aria-label="Range">
        <button aria-pressed=${!view.from && !view.to} onClick=${range.reset}>Recent</button>
        <button aria-pressed=${all} onClick=${() => range.change({ from: "start", to: null })}>
          All
        </button>
        <button aria-label="Zoom out" onClick=${() => range.zoom(2)}>−</button>
        <button aria-label="Zoom in" onClick=${() => range.zoom(0.5)}>+</button>
      </div>
    </div>
  `;
}

function useSize(node) {
  const [size, setSize] = useState(null);
  useLayoutEffect(() => {
    const watcher = new ResizeObserver(([{ contentRect }]) => setSize(contentRect));
    watcher.observe(node.current);
    return () => watcher.disconnect();
  }, []);
  return size;
}

/** The scales, and the functions that turn rows into paths. */
function frameOf(rows, values, { width, height }) {
  const [low = 0, high = 1] = d3.extent(values);
  const room = (high - low || Math.abs(high) || 1) * 0.05;
  // Quantities that never go below zero get no room there.
  const floor = low >= 0 ? Math.max(0, low - room) : low - room;
  const bottom = height - MARGIN.bottom;
  const y = d3.scaleLinear([floor, high + room], [bottom, MARGIN.top]);
  const ticks = y.ticks(Math.max(2, height / PIXELS_A_TICK.up));
  const spread = Math.min(high + room - floor, d3.max(ticks, Math.abs));
  const levels = ticks.map((tick) => [tick, number(tick, spread).replace(/(\.\d*[1-9])0+$/, "$1")]);
  const left = 12 + LETTER_WIDTH * (d3.max(levels, ([, label]) => label.length) ?? 3);
  const right = width - MARGIN.right;
  const x = d3.scaleLinear([rows[0].x, rows.at(-1).x], [left, right]);
  const shape = (generator, key) =>
    generator
      .digits(1)
      .defined((row) => row[key] != null)
      .x((row) => x(row.x));
  return {
    x,
    y,
    levels,
    left,
    right,
    bottom,
    top: MARGIN.top,
    line: (rows, key) => shape(d3.line(), key).y((row) => y(row[key]))(rows),
    band: (rows, low, high) =>
      shape(d3.area(), low)
        .y0((row) => y(row[low]))
        .y1((row) => y(row[high]))(rows),
  };
}

function Axes({ rows, frame: { x, y, levels, left, right, bottom } }) {
  const ticks = timeTicks(rows, Math.max(2, Math.floor((right - left) / PIXELS_A_TICK.across)));
  return html`
    <g class="axes">
      ${levels.map(
        ([level, label]) => html`
          <line x1=${left} x2=${right} y1=${y(level)} y2=${y(level)} />
          <text x=${left - 8} y=${y(level) + 4} text-anchor="end">${label}</text>
        `,
      )}
      ${ticks.map(
        ([at, label]) => html`
          <text
            x=${Math.min(x(at), right + MARGIN.right - (LETTER_WIDTH * label.length) / 2)}
            y=${bottom + 18}
            text-anchor="middle"
          >
            ${label}
          </text>
        `,
      )}
    </g>
  `;
}

/** Apart from the layers, which a moving pointer need not draw again. */
function Pointer({ label, range, frame, start, describe, onPick }) {
  const [pointed, point] = useState(null);
  const [dragged, setDragged] = useState(null); // where a drag began
  const tip = useRef();
  const { rows } = range;
  const rowAt = (at) => rows[nearest(rows, at)];
  const row = pointed != null && rowAt(pointed);
  useLayoutEffect(() => {
    if (row) showTip(tip.current, [frame.x(row.x), 0], ...describe(row));
    else tip.current.hidden = true;
  });

  const under = ({ clientX, currentTarget }) =>
    frame.x.invert(clientX - currentTarget.getBoundingClientRect().left);
  function onPointerDown(event) {
    point(under(event));
    if (event.button) return;
    event.currentTarget.setPointerCapture(event.pointerId);
    setDragged({ from: under(event), zooms: event.pointerType === "mouse" && range.show });
  }
  function onPointerUp(event) {
    if (!dragged) return;
    setDragged(null);
    const ends = d3.sort([dragged.from, under(event)]);
    const [first, last] = ends.map((end) => nearest(rows, end));
    if (frame.x(ends[1]) - frame.x(ends[0]) < LEAST_DRAG) onPick?.(rows[last]);
    else if (dragged.zooms && last > first) range.show(rows[first].wall, rows[last].wall);
  }
  function onKeyDown(event) {
    const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (move) {
      const index = nearest(rows, pointed ?? start) + move;
      point(rows[Math.max(0, Math.min(index, rows.length - 1))].x);
    } else if (factor) range.zoom?.(factor);
    else if (event.key === "Enter" && row) onPick?.(row);
    else return;
    event.preventDefault();
  }
  const anchor = dragged?.zooms ? dragged.from : pointed;
  const stretch = (...ends) => {
    const [left, right] = d3.extent(ends, (end) => frame.x(rowAt(end).x));
    return {
      left: `${left}px`,
      width: `${right - left}px`,
      top: `${frame.top}px`,
      height: `${frame.bottom - frame.top}px`,
    };
  };
  return html`
    <div
      class="pointer"
      tabindex="0"
      role="application"
      aria-label="${label}. The left and right arrows read out the values."
      onPointerMove=${(event) => point(under(event))}
      onPointerDown=${onPointerDown}
      onPointerUp=${onPointerUp}
      onPointerCancel=${() => setDragged(null)}
      onPointerLeave=${(event) => event.pointerType === "mouse" && point(null)}
      onBlur=${() => point(null)}
      onDblClick=${range.reset}
      onKeyDown=${onKeyDown}
    >
      ${row && html`<i class="cursor" style=${stretch(pointed, anchor)}></i>`}
      <div ref=${tip} class="tip" role="status" hidden></div>
    </div>
  `;
}

/**
 * `values` must all fit the vertical axis. `layers(frame)` gives the SVG to draw, and
 * `describe(row)` a read-out's title and lines. The arrow keys set out from `start`.
 */
export function TimeChart({ range, values, layers, busy, ...pointer }) {
  const [node, clip] = [useRef(), useId()];
  const size = useSize(node);
  const frame = size?.width > 0 && range.rows.length > 0 && frameOf(range.rows, values, size);
  return html`
    <div ref=${node} class="chart" aria-busy=${busy}>
      ${
        frame &&
        html`
          <svg width=${size.width} height=${size.height} aria-hidden="true">
            <clipPath id=${clip}>
              <rect
                x=${frame.left - 8}
                width=${frame.right - frame.left + 16}
                height=${frame.bottom + 8}
              />
            </clipPath>
            <${Axes} rows=${range.rows} frame=${frame} />
            <g clip-path="url(#${clip})">${layers(frame)}</g>
          </svg>
          <${Pointer} range=${range} frame=${frame} ...${pointer} />
        `
      }
      ${!range.rows.length && !busy && html`<p class="message">There is nothing in this range.</p>`}
    </div>
  `;
}

export const Legend = ({ entries }) => html`
  <ul class="legend">
    ${entries.filter(Boolean).map(([kind, name]) => html`<li><i class=${kind}></i>${name}</li>`)}
  </ul>
`;
