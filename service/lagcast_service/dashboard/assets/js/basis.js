// What a forecast rests on, for the values of the column `basis` that are a guess.

import { Badge } from "./parts/basics.js";
import { timeLabel } from "./times.js";
import { html } from "./ui.js";

const GUESSES = {
  silent: {
    label: "Silent",
    tone: "plain",
    title: "It has stopped reporting, and totals leave it out",
  },
  missing_code: {
    label: "Code for a gap",
    title: "A value such as -999 is taken for a missing reading, and left out",
  },
  inputs_forecast: {
    label: "Inputs not posted",
    title: "An input has no value for these steps. It is forecast too, which widens the interval",
  },
  inputs_unseen: {
    label: "Input never seen at this value",
    title: "An input is well outside the values seen so far, so its effect there is a guess",
  },
  prior: {
    label: "Simple forecast",
    title: "A fitted model takes over when it is ready, given enough history",
  },
  coarse: {
    label: "Longer steps",
    title: "So far ahead, the forecast is a mean over longer steps, and uses no inputs",
  },
  peers: {
    label: "From similar series",
    title: "It has no readings yet, so it is forecast from the locations most like it",
  },
  neighbours: {
    label: "No sensor here",
    title: "It is estimated from the stations around it, and less surely the further away they are",
  },
};

/** The badge of one row's basis, or nothing if that is no guess. */
export const BasisBadge = ({ basis }) =>
  basis in GUESSES && html`<${Badge} tone="warn" ...${GUESSES[basis]} />`;

/** For a chart's read-out. */
export const basisLines = ({ basis }) => (basis in GUESSES ? [["Basis", GUESSES[basis].label]] : []);

/** A badge for each guess in a forecast's rows, with the time at which it begins if that is later. */
export function BasisBadges({ rows, step }) {
  return Object.entries(GUESSES).map(([basis, { label, ...guess }]) => {
    const first = rows.find((row) => row.basis === basis);
    const since = first && first !== rows[0] ? ` from ${timeLabel(first.time, step)}` : "";
    return first && html`<${Badge} tone="warn" ...${guess} label=${label + since} />`;
  });
}
