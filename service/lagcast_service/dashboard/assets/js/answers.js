// All that the page shows of a stream comes through here. An answer is tied to what was asked, so
// the figures of one series cannot stand under the heading of another.

import { ApiError, getJson, streamPath } from "./api.js";
import { useLayoutEffect, useMemo, useRedraw } from "./ui.js";

// Following live data, a question rests this many times as long as its last answer took.
const REST = 2;
const LEAST_REST_MILLISECONDS = 500;
const REST_MILLISECONDS_A_SERIES = 0.5;

/**
 * `{data}` or `{error}` from `load(get)`, or neither while the first answer is on its way.
 *
 * `subject` is what the answer is about; a falsy one asks nothing. A new subject drops the old
 * answer at once. With a new `detail` of the same subject, or a new version of the stream, the old
 * answer stays until the next has come, and `busy` says if it is for another detail.
 */
export function useAnswer(stream, subject, load, detail = null) {
  const redraw = useRedraw();
  const slot = useMemo(() => ({}), [stream.name, JSON.stringify(subject)]);
  const wanted = JSON.stringify(detail);

  async function ask() {
    slot.loading?.abort();
    const { signal } = (slot.loading = new AbortController());
    [slot.asked, slot.version] = [wanted, stream.version];
    const get = (route, query, options) =>
      getJson(streamPath(stream.name, route), query, { ...options, signal });
    const began = performance.now();
    const answer = await load(get).then(
      (data) => ({ data }),
      (error) => ({ error }),
    );
    if (signal.aborted) return;
    if (answer.error && !(answer.error instanceof ApiError)) reportError(answer.error);
    const now = performance.now();
    const forSize = REST_MILLISECONDS_A_SERIES * (stream.series ?? 0);
    slot.restUntil = now + Math.max(REST * (now - began), LEAST_REST_MILLISECONDS, forSize);
    slot.loading = null;
    // Through an outage the last answer stays, and the question is asked again.
    if (answer.error?.passing) slot.version = null;
    if (!answer.error?.passing || slot.answered !== wanted) slot.answer = answer;
    slot.answered = wanted;
    redraw();
  }

  useLayoutEffect(() => () => slot.loading?.abort(), [slot]);
  // Every poll of the streams draws the page, and so comes by here.
  useLayoutEffect(() => {
    const outdated = slot.version !== stream.version && performance.now() >= slot.restUntil;
    if (subject && (slot.asked !== wanted || (outdated && !slot.loading))) ask();
  });
  return { ...slot.answer, busy: Boolean(subject) && slot.answered !== wanted };
}

export const hasModel = (stream) => stream.model_age_seconds != null;

/** For routes that need a fitted model, and would otherwise wait for the first. */
export function useModelAnswer(stream, subject, load, detail) {
  const answer = useAnswer(stream, hasModel(stream) && subject, load, detail);
  const error = new ApiError(409, "This appears once a model is fitted");
  return hasModel(stream) ? answer : { error, busy: false };
}
