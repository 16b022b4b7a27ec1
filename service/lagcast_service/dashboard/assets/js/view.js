// What is on screen lives in the address's fragment, so a link keeps the view.

import { el } from "./dom.js";

export const readView = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** How many steps ahead the slider stands. */
export const chosenStep = (view, horizon = Infinity) =>
  Math.max(1, Math.min(parseInt(view.step) || 1, horizon));

/** The address of a view. Empty values are left out. */
export const address = (view) =>
  `#${new URLSearchParams(Object.entries(view).filter(([, value]) => value))}`;

const changed = (changes) => address({ ...readView(), ...changes });

export const go = (changes) => location.assign(changed(changes));

/** For small moves that should not fill the browser's history. */
export const adjust = (changes) => location.replace(changed(changes));

export const link = (changes, ...children) => el("a", { href: changed(changes) }, ...children);

/** A series' name, without the variable when the stream has only one. */
export const seriesName = (context, location, variable) => [
  location,
  context.catalog.variables.length > 1 ? el("span", {}, ` · ${variable}`) : null,
];

export function seriesLink(context, location, variable) {
  // Inputs known ahead have no forecast to go to.
  if (!context.catalog.variables.includes(variable)) return el("strong", {}, variable);
  const anchor = link({ location, variable }, ...seriesName(context, location, variable));
  anchor.title = anchor.textContent;
  return anchor;
}
