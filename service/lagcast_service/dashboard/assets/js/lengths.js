// Lengths of time: as people type them, as the API spells them ("2w"), and in words.

import { plural } from "./format.js";

export const DAY = 86_400_000;

// The API's suffix, the noun, the usual length in milliseconds, and what else may be typed.
const UNITS = [
  ["", "step", 1, /^(steps?)?$/],
  ["ns", "nanosecond", 1e-6, /^nanoseconds?$/],
  ["us", "microsecond", 1e-3, /^microseconds?$/],
  ["ms", "millisecond", 1, /^milliseconds?$/],
  ["s", "second", 1000, /^sec(ond)?s?$/],
  ["min", "minute", 60_000, /^min(ute)?s?$/],
  ["h", "hour", 3_600_000, /^(hour|hr)s?$/],
  ["d", "day", DAY, /^days?$/],
  ["bd", "business day", 1.4 * DAY, /^(business|working|work|week) ?days?$/],
  ["w", "week", 7 * DAY, /^(week|wk)s?$/],
  ["mo", "month", 30.44 * DAY, /^months?$/],
  ["y", "year", 365.25 * DAY, /^(year|yr)s?$/],
].map(([suffix, noun, milliseconds, typed]) => ({ suffix, noun, milliseconds, typed }));

const CADENCES = {
  1: "numbered steps",
  "1h": "hourly",
  "1d": "daily",
  "1w": "weekly",
  "1mo": "monthly",
  "3mo": "quarterly",
  "1y": "yearly",
};

export const LENGTH_ADVICE = "Write it like 14 steps, 30 days or 2 weeks";

function parts(text) {
  const tidy = String(text).trim().toLowerCase();
  const [, digits = "1", word] = tidy.match(/^(?:(\d+)|an? |one )?\s*([a-z ]*)$/) ?? [];
  const quarters = /^quarters?$/.test(word);
  const name = quarters ? "mo" : word;
  const unit = UNITS.find(({ suffix, typed }) => name === suffix || typed.test(name));
  const amount = Number(digits) * (quarters ? 3 : 1);
  return tidy && unit && amount > 0 ? { amount, unit } : null;
}

/** "2 weeks" as "2w", or null if it is no length. */
export function parseLength(text) {
  const length = parts(text);
  return length && `${length.amount}${length.unit.suffix}`;
}

/** So many times a length, in words: 14 times "1d" is "14 days". */
export function lengthLabel(length, times = 1) {
  const { amount, unit } = parts(length);
  const minutes = unit.suffix === "min" && amount * times;
  if (minutes >= 120 && minutes % 60 === 0) return plural(minutes / 60, "hour");
  return plural(amount * times, unit.noun);
}

export const cadence = (step) => CADENCES[step] ?? `every ${lengthLabel(step).replace(/^1 /, "")}`;

/** In milliseconds, or in step numbers where time is counted in those. */
export function usualLength(length) {
  const { amount, unit } = parts(length);
  return amount * unit.milliseconds;
}
