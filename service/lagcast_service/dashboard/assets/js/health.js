// How a stream is doing, in a word.

import { usualLength } from "./lengths.js";
import { instantOf, isStepNumber } from "./times.js";

// A step is complete only after its end, and feeds come in batches.
const OVERDUE_STEPS = 4;
const LEAST_OVERDUE_MILLISECONDS = 120_000;

const STATES = {
  ready: { label: "Healthy", tone: "good" },
  simple: { label: "No model yet", tone: "plain" },
  failing: { label: "Refit failed", tone: "bad" },
  empty: { label: "Empty", tone: "plain" },
  unreadable: { label: "Unreadable", tone: "bad" },
};

/** The seconds since the data ends, if more should have come by `now`; otherwise null. */
export function silence({ origin, step }, now) {
  if (origin == null || isStepNumber(origin)) return null;
  const passed = now - instantOf(origin);
  const allowed = Math.max(OVERDUE_STEPS * usualLength(step), LEAST_OVERDUE_MILLISECONDS);
  return passed > allowed ? passed / 1000 : null;
}

export function health(stream, now) {
  const stopped = stream.state !== "failing" && silence(stream, now);
  return stopped ? { label: "No recent data", tone: "warn" } : STATES[stream.state];
}
