// Keeps one card current: it reloads when its inputs or the stream's data change.

import { getJson, streamPath } from "../api.js";
import { $, message, say } from "../dom.js";

// Following live data, a card rests this many times as long as its last load took.
const REST = 4;

/**
 * `inputs(context)` is what `load(context, get)` depends on, besides the stream's data.
 * `draw(data, context)` also runs when only the view or the theme changed.
 */
export function panel(card, { inputs, load, draw }) {
  const [body, note] = [$(".body", card), card.appendChild(message(""))];
  let latest, data, loading, shown, drawn;
  let asked = {};
  let restUntil = 0;
  note.hidden = true;

  function redraw() {
    const state = JSON.stringify([latest.view, latest.theme]);
    if (data === undefined || shown !== asked.key || drawn === state) return;
    drawn = state;
    draw(data, latest);
  }

  async function reload(context) {
    loading?.abort();
    const { signal } = (loading = new AbortController());
    const get = (route, query) =>
      getJson(streamPath(context.stream.name, route), query, { signal });
    const began = performance.now();
    const outcome = await load(context, get).then(
      (loaded) => ({ loaded }),
      (error) => ({ error }),
    );
    if (signal.aborted) return;
    loading = null;
    restUntil = performance.now() + REST * (performance.now() - began);
    const passing = outcome.error && !(outcome.error.status < 500);
    if (passing) asked.version = null;
    if (passing && shown === asked.key) return;
    [data, shown, drawn] = [outcome.loaded, asked.key, null];
    card.ariaBusy = "false";
    body.hidden = Boolean(outcome.error);
    say(
      note,
      outcome.error?.message.replace(/^\w/, (first) => first.toUpperCase()),
    );
    redraw();
  }

  return (context) => {
    latest = context;
    const key = JSON.stringify([context.stream.name, inputs(context)]);
    const { version } = context.stream;
    const moved = key !== asked.key;
    if (moved || (version !== asked.version && !loading && performance.now() > restUntil)) {
      asked = { key, version };
      if (moved) {
        card.ariaBusy = "true";
        shown = null;
      }
      reload(context);
    }
    redraw();
  };
}
