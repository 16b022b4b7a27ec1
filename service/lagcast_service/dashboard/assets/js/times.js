// Times are shown on the stream's own clock, whatever zone the browser is in. A "wall" time is
// what that clock showed, in milliseconds as if it were UTC; or a step number.

import { DAY, usualLength } from "./lengths.js";

const PERIODS = { "1d": "Day", "1w": "Week", "1mo": "Month", "3mo": "Quarter", "1y": "Year" };
const MOST_DAYS_WITHOUT_YEAR = 180;

export const isStepNumber = (time) => typeof time === "number";

export const instantOf = (time) => (isStepNumber(time) ? time : Date.parse(time));

export const wallOf = (time) =>
  isStepNumber(time) ? time : Date.parse(time.replace(/(T[\d:.]+)(Z|[+-][\d:]+)?$/, "$1Z"));

/** Rows with their place on a chart's axis, `x`, and their `wall` time. */
export const placed = (rows) =>
  rows.map((row) => ({ ...row, x: instantOf(row.time), wall: wallOf(row.time) }));

/** Spells a time as finely as the stream's step calls for. */
export function timeLabel(time, step, { year = false } = {}) {
  if (time == null) return "–";
  if (isStepNumber(time)) return `step ${time}`;
  const day = year ? "%-d %b %Y" : "%-d %b";
  const patterns = {
    y: "%Y",
    mo: "%b %Y",
    w: "%-d %b %Y",
    d: `%a ${day}`,
    bd: `%a ${day}`,
    h: `${day}, %H:%M`,
    min: `${day}, %H:%M`,
    s: `${day}, %H:%M:%S`,
  };
  const pattern = patterns[String(step).replace(/^\d+/, "")] ?? `${day}, %H:%M:%S.%L`;
  return d3.utcFormat(pattern)(wallOf(time));
}

/** From one time to another: "20–26 May". */
export function rangeLabel(first, last, step, { year = false } = {}) {
  if (first === last) return timeLabel(first, step, { year });
  if (isStepNumber(first) || !/(d|w)$/.test(step)) {
    return `${timeLabel(first, step)} to ${timeLabel(last, step, { year })}`;
  }
  const spell = (pattern, time) => d3.utcFormat(pattern)(wallOf(time));
  const differs = (pattern) => spell(pattern, first) !== spell(pattern, last);
  const end = spell(year || differs("%Y") ? "%-d %b %Y" : "%-d %b", last);
  if (!differs("%Y %b")) return `${spell("%-d", first)}–${end}`;
  return `${spell(differs("%Y") ? "%-d %b %Y" : "%-d %b", first)} – ${end}`;
}

/** Whether the times that follow the origin up to this one need their years to be told apart. */
export const needsYears = ({ origin }, time) =>
  !isStepNumber(origin) && wallOf(time) - wallOf(origin) > MOST_DAYS_WITHOUT_YEAR * DAY;

/** The calendar periods that a stream's steps fit in, each with its name. */
export function periodsFor({ origin, step }) {
  const fits = ([period]) =>
    !isStepNumber(origin) && usualLength(period) + DAY / 2 >= usualLength(step);
  return Object.fromEntries(Object.entries(PERIODS).filter(fits));
}

/** The period that begins at a time. */
export function periodLabel(time, period, options) {
  if (period === "3mo") return `Q${Math.ceil(time.slice(5, 7) / 3)} ${time.slice(0, 4)}`;
  if (period !== "1w") return timeLabel(time, period, options);
  return `Week of ${timeLabel(time, "1w").replace(options?.year ? /$/ : / \d+$/, "")}`;
}

/** One end of a range as the address holds it: a date, a date and a time, or a step number. */
export function boundText(wall, { origin, step }) {
  if (isStepNumber(origin)) return String(Math.round(wall));
  const text = new Date(wall).toISOString();
  return usualLength(step) >= DAY ? text.slice(0, 10) : text.replace(/(\.000)?Z$/, "");
}

/** The wall times that a view's `from` and `to` stand for. A date includes all of its day. */
export function boundsOf({ from, to }, { origin }) {
  const read = (text) => {
    if (text === "start") return -Infinity;
    const wall = isStepNumber(origin) ? Number(text) : wallOf(text ?? "");
    return Number.isFinite(wall) ? wall : null;
  };
  const wholeDay = !isStepNumber(origin) && to?.length === 10;
  const [first, last] = [read(from), read(to)];
  return { from: first, to: last != null && wholeDay ? last + DAY - 1 : last };
}

/** Enough of the newest steps to reach back to a wall time, though steps vary in length. */
export function stepsBackTo(wall, { origin, step, steps }) {
  const estimate = (1.1 * (wallOf(origin) - wall)) / usualLength(step);
  return Math.max(1, Math.min(steps, Math.ceil(estimate) + 3));
}

function tickLabel(date, monthly) {
  const patterns = [
    [d3.utcSecond, ".%L"],
    [d3.utcMinute, "%H:%M:%S"],
    [d3.utcDay, "%H:%M"],
    [d3.utcYear, monthly ? "%b" : "%-d %b"],
  ];
  const [, pattern] = patterns.find(([unit]) => unit(date) < date) ?? [
    0,
    monthly ? "%Y" : "%-d %b",
  ];
  return d3.utcFormat(pattern)(date);
}

/** Round times for an axis over placed rows, as [x, label]. */
export function timeTicks(rows, wanted) {
  const [first, last] = [rows[0], rows.at(-1)];
  const count = Math.max(1, Math.min(wanted, rows.length - 1));
  if (isStepNumber(first.time)) {
    const whole = d3.ticks(first.x, last.x, count).filter(Number.isInteger);
    return whole.map((tick) => [tick, String(tick)]);
  }
  const round = d3.utcTicks(first.wall, last.wall, count);
  const monthly = round.every((tick) => +d3.utcMonth(tick) === +tick);
  const nearest = d3.bisector((row) => row.wall).center;
  // The round times can be far more than wanted, and those that start afresh each month uneven.
  const room = (0.75 * (last.wall - first.wall)) / wanted;
  const spaced = [];
  for (const tick of round) if (!(tick - spaced.at(-1) < room)) spaced.push(tick);
  return spaced.map((tick) => {
    const row = rows[nearest(rows, +tick)];
    return [+tick + row.x - row.wall, tickLabel(tick, monthly)];
  });
}
