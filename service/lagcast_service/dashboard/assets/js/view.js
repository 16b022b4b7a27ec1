// What is on screen lives in the address's fragment, so a link keeps the view.

import { wallOf } from "./times.js";

export const readView = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The address of a view. Empty values are left out. */
export function address(view) {
  const given = Object.entries(view).filter(([, value]) => value != null && value !== "");
  return `#${new URLSearchParams(given)}`;
}

/** The address of this view with some changes. A ringed reading lasts only if they name it. */
export function changed(changes) {
  const view = readView();
  const moved = (name) => name in changes && changes[name] !== view[name];
  return address({
    ...view,
    ...(["location", "variable", "tab"].some(moved) && { at: null }),
    ...(["location", "tab"].some(moved) && { site: null }),
    ...(moved("tab") && { from: null, to: null }),
    ...(moved("variable") && view.variable && { threshold: null }),
    ...changes,
  });
}

export const go = (changes) => location.assign(changed(changes));

/** For small moves that should not fill the browser's history. */
export function adjust(changes) {
  const { state } = history;
  location.replace(changed(changes));
  history.replaceState(state, "");
}

/** The step ahead of the forecast's rows that is at a time in the address, or the nearest. */
export function stepAt(text, future, otherwise = 1) {
  const wall = /^-?\d+$/.test(text) ? Number(text) : wallOf(text ?? "");
  if (Number.isNaN(wall)) return otherwise;
  return 1 + Math.min(d3.bisector((row) => row.wall).left(future, wall), future.length - 1);
}

/** A count of steps ahead that the address gives, within the horizon. */
export const stepWithin = (text, horizon = Infinity, otherwise = 1) =>
  Math.max(1, Math.min(parseInt(text) || otherwise, horizon));

/** `text` if it is one of the names in `choices`, and otherwise the first. */
export const oneOf = (text, choices) =>
  Object.hasOwn(choices, text) ? text : Object.keys(choices)[0];
