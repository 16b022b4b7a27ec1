// Data that is loaded again when its inputs change, and when the stream's data or model does.

import { ApiError, getJson, streamPath } from "../api.js";

// Following live data, a feed rests this many times as long as its last load took.
const REST = 2;
const LEAST_REST_MILLISECONDS = 500;
const NO_MODEL = { error: new ApiError(409, "This appears once a model is fitted.") };

/**
 * `inputs(context)` is what `load(context, get)` depends on, besides the stream.
 *
 * Returns a function of the context that gives `{data}` or `{error}`, or null while the answer for
 * these inputs is on its way. With `hold` it starts no request. The window gets a "fed" event
 * whenever an answer arrives.
 */
export function feed({ inputs, load, needsModel = false }) {
  let key, version, outcome, loading, restUntil;

  async function reload(context) {
    const { signal } = (loading = new AbortController());
    const get = (route, query) =>
      getJson(streamPath(context.stream.name, route), query, { signal });
    const began = performance.now();
    const answer = await load(context, get).then(
      (data) => ({ data }),
      (error) => ({ error }),
    );
    if (signal.aborted) return;
    const now = performance.now();
    [loading, restUntil] = [null, now + Math.max(REST * (now - began), LEAST_REST_MILLISECONDS)];
    // Through an outage the last answer stays, and the request is repeated.
    const passing = answer.error && !(answer.error.status < 500);
    if (passing) version = null;
    if (!passing || !outcome) outcome = answer;
    dispatchEvent(new Event("fed"));
  }

  return (context, hold = false) => {
    const { stream } = context;
    if (needsModel && stream.model_age_seconds == null) return NO_MODEL;
    const wanted = JSON.stringify([stream.name, inputs(context)]);
    if (wanted !== key) {
      loading?.abort();
      [key, version, outcome, loading, restUntil] = [wanted, null, null, null, 0];
    }
    if (!hold && !loading && version !== stream.version && performance.now() >= restUntil) {
      version = stream.version;
      reload(context);
    }
    return outcome;
  };
}
