// Components that the first view does not need, and so does not wait for.

import { html, useLayoutEffect, useRedraw } from "../ui.js";
import { Loading, Problem } from "./basics.js";

// Soon, so that an open page is whole before the service is upgraded.
const DELAY_MILLISECONDS = 1000;

const Failed = () => html`<${Problem}>A part of this page did not load. Please reload it.<//>`;

/** A browser never tries an import again, so none is tried during an outage. */
async function serviceAnswers() {
  while (!(await fetch(import.meta.url).catch(() => null))?.ok) {
    await new Promise((resolve) => setTimeout(resolve, DELAY_MILLISECONDS));
  }
}

/** The component of that `name` in the module that `load` imports. */
export function deferred(name, load) {
  let Loaded;
  async function fetchIt() {
    await serviceAnswers();
    Loaded = (await load().catch(console.warn))?.[name] ?? Failed;
  }
  setTimeout(fetchIt, DELAY_MILLISECONDS);
  return (properties) => {
    const redraw = useRedraw();
    useLayoutEffect(() => void (Loaded || fetchIt().then(redraw)), []);
    return html`<${Loaded ?? Loading} ...${properties} />`;
  };
}
