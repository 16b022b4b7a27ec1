// Preact and its templates. A value in a template only ever becomes text, whatever it holds.
// Unlike HTML, a template drops the space at a line break beside a tag or a value.

import htm from "../vendor/htm/htm.module.js";

export const html = htm.bind(preact.h);
export const { render } = preact;
export const { useEffect, useId, useLayoutEffect, useMemo, useRef, useState } = preactHooks;

/** A function that draws the component again. */
export const useRedraw = () => preactHooks.useReducer((count) => count + 1, 0)[1];

/** Listens on the window for as long as the component is shown. */
export function useWindowEvent(name, listener) {
  const latest = useRef();
  latest.current = listener;
  useLayoutEffect(() => {
    const listen = (event) => latest.current(event);
    addEventListener(name, listen);
    return () => removeEventListener(name, listen);
  }, [name]);
}

/** A plain element, for the canvases that draw themselves. */
export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}
