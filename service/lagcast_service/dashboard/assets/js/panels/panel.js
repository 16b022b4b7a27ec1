// A card that shows a feed: dimmed while it loads, and with the cause when it fails.

import { $, message, say } from "../dom.js";

const sentence = (text) => text.replace(/^\w/, (first) => first.toUpperCase());

/**
 * `draw(data, context, extra)` runs when the data, the view or the theme has changed. `extra` is
 * the data of `extraFeed`, which the card does not wait for.
 *
 * Returns the function that updates the card, and says whether it has its answer.
 */
export function panel(card, mainFeed, draw, extraFeed = () => null) {
  const [body, note] = [$(".body", card), card.appendChild(message(""))];
  let drawn = [];
  note.hidden = true;

  return (context, hold) => {
    const outcome = mainFeed(context, hold);
    card.ariaBusy = String(!outcome);
    if (!outcome) return false;
    body.hidden = Boolean(outcome.error);
    say(note, outcome.error && sentence(outcome.error.message));
    const extra = extraFeed(context)?.data;
    const state = [outcome, extra, JSON.stringify(context.view), context.theme];
    if (!outcome.error && state.some((part, at) => part !== drawn[at])) {
      draw(outcome.data, context, extra);
    }
    drawn = state;
    return true;
  };
}
