// What is on screen lives in the address's fragment, so a link keeps the view.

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
    ...(moved("tab") && { from: null, to: null }),
    ...(moved("variable") && view.variable && { threshold: null }),
    ...changes,
  });
}

export const go = (changes) => location.assign(changed(changes));

/** For small moves that should not fill the browser's history. */
export const adjust = (changes) => location.replace(changed(changes));

/** A count of steps ahead that the address gives, within the horizon. */
export const stepWithin = (text, horizon = Infinity, otherwise = 1) =>
  Math.max(1, Math.min(parseInt(text) || otherwise, horizon));

/** `text` if it is one of the names in `choices`, and otherwise the first. */
export const oneOf = (text, choices) =>
  Object.hasOwn(choices, text) ? text : Object.keys(choices)[0];
