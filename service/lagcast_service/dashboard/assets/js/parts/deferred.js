// Components that the first view does not need, and so does not wait for.

import { html, useLayoutEffect, useRedraw } from "../ui.js";
import { Loading, Problem } from "./basics.js";

// Soon, so that an open page is whole before an outage or an upgrade of the service.
const DELAY_MILLISECONDS = 1000;

const Failed = () => html`<${Problem}>A part of this page did not load. Please reload it.<//>`;

/** The component of that `name` in the module that `load` imports. */
export function deferred(name, load) {
  let Loaded;
  const fetchIt = () =>
    load().then(
      (module) => (Loaded = module[name]),
      (error) => {
        console.warn(error);
        Loaded = Failed;
      },
    );
  setTimeout(fetchIt, DELAY_MILLISECONDS);
  return (properties) => {
    const redraw = useRedraw();
    useLayoutEffect(() => void (Loaded || fetchIt().then(redraw)), []);
    return html`<${Loaded ?? Loading} ...${properties} />`;
  };
}
