// Times are shown on the stream's own clock, whatever zone the browser is in.

const isStepNumber = (time) => typeof time === "number" && Math.abs(time) < 1e9;

/** A Date whose UTC fields are what the stream's clock showed. */
function wallClock(time) {
  if (typeof time === "string") {
    const local = time.replace(/(T[\d:.]+)(Z|[+-][\d:]+)?$/, "$1Z");
    return new Date(local);
  }
  // Unix time, in seconds, milliseconds, microseconds or nanoseconds.
  const perSecond = [1e9, 1e6, 1e3].find((unit) => time >= unit * 1e8) ?? 1;
  return new Date((time / perSecond) * 1000);
}

/** Spells a time as finely as the stream's step calls for. */
export function timeLabel(time, step, { year = false } = {}) {
  if (time == null) return "–";
  if (isStepNumber(time)) return `step ${time}`;
  const day = year ? "%-d %b %Y" : "%-d %b";
  const patterns = {
    mo: "%b %Y",
    w: "%-d %b %Y",
    d: "%a %-d %b %Y",
    bd: "%a %-d %b %Y",
    h: `${day}, %H:%M`,
    min: `${day}, %H:%M`,
    s: `${day}, %H:%M:%S`,
  };
  const pattern = patterns[String(step).replace(/^\d+/, "")] ?? `${day}, %H:%M:%S.%L`;
  return d3.utcFormat(pattern)(wallClock(time));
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

/**
 * Round times for an axis on which `times` are evenly spaced, as months and business days are.
 * Returns a Map from index to label.
 */
export function timeTicks(times, wanted) {
  const numbered = isStepNumber(times[0]);
  const values = numbered ? times : times.map(wallClock);
  const scale = (numbered ? d3.scaleLinear : d3.scaleUtc)().domain(d3.extent(values));
  const ticks = new Map();
  const round = scale.ticks(Math.max(1, Math.min(wanted, times.length - 1)));
  const monthly = round.every((tick) => +d3.utcMonth(tick) === +tick);
  for (const tick of round) {
    const index = d3.bisectLeft(values, tick);
    ticks.set(index, numbered ? String(values[index]) : tickLabel(tick, monthly));
  }
  // Ticks start afresh each month, which can put two of them side by side.
  const indices = [...ticks.keys()];
  const crowded = (index, at) => indices[at + 1] - index < times.length / wanted / 2;
  indices.filter(crowded).forEach((index) => ticks.delete(index));
  return ticks;
}
