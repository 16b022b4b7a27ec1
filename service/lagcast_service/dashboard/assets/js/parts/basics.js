// The small pieces that the views are made of.

import { capital, count } from "../format.js";
import { html, useLayoutEffect, useRedraw, useRef, useState } from "../ui.js";
import { changed } from "../view.js";

export const sentence = (text) => capital(text).replace(/[^.?!]$/, "$&.");

/** The cause of a refusal, without the API's name for the field at fault. */
export const causeOf = (error) => sentence(error.message.replace(/^field '[^']*': /, ""));

export const Badge = ({ tone, label, title }) =>
  html`<span class="badge ${tone}" title=${title}>${label}</span>`;

/** A heading's second part, in a softer colour. */
export const Aside = ({ text }) => text && html`<span class="soft">${` · ${text}`}</span>`;

export const Hint = ({ text }) =>
  html`<p class="hint">${[text].flat().filter(Boolean).join(" ")}</p>`;

export const Message = ({ children }) => html`<div class="message">${children}</div>`;

export const Problem = ({ children }) => html`<p class="error" role="alert">${children}</p>`;

export const Figure = ({ name, value, detail }) =>
  html`<div>
    <dt>${name}</dt>
    <dd>${value}${detail && html`<small>${detail}</small>`}</dd>
  </div>`;

export const Loading = () =>
  html`<div class="message loading" role="progressbar" aria-label="Loading"></div>`;

/** Stands in for an answer that has not come, or was refused. */
export const Pending = ({ answer: { error } }) =>
  error ? html`<${Message}>${causeOf(error)}<//>` : html`<${Loading} />`;

export const whenAnswered = (answer, draw) =>
  answer.data ? draw(answer.data) : html`<${Pending} answer=${answer} />`;

export function Bar({ share, tone = "", title }) {
  const width = `${Math.min(100, Math.abs(share || 0) * 100)}%`;
  return html`<span class="bar ${tone}" title=${title}><i style=${{ width }}></i></span>`;
}

/** A column has a `name`, `cell(row)` and perhaps a `kind`: its class, such as "text". */
export function Table({ columns, rows, busy, children }) {
  const heading = ({ name, kind, order }) =>
    html`<th class=${kind} aria-sort=${order}>${name}</th>`;
  const cells = (row) => columns.map(({ cell, kind }) => html`<td class=${kind}>${cell(row)}</td>`);
  return html`
    <div class="scroll" aria-busy=${busy}>
      <table>
        <thead><tr>${columns.map(heading)}</tr></thead>
        <tbody>${rows.map((row) => html`<tr>${cells(row)}</tr>`)}</tbody>
        ${children}
      </table>
    </div>
  `;
}

/**
 * One page of a long list, so that the document stays small, and the buttons that turn it. The
 * browser's history keeps the page of each list, so that Back leads to the same one.
 */
export function usePages(rows, size, resetBy) {
  const redraw = useRedraw();
  const last = Math.max(0, Math.ceil(rows.length / size) - 1);
  const page = Math.min(history.state?.pages?.[resetBy] ?? 0, last);
  function turn(to) {
    history.replaceState({ pages: { ...history.state?.pages, [resetBy]: to } }, "");
    redraw();
  }
  const shown = rows.slice(page * size, (page + 1) * size);
  const button = (name, to) => html`
    <button
      class="small"
      disabled=${to < 0 || to > last}
      onClick=${() => turn(to)}
    >
      ${name}
    </button>
  `;
  const [from, to] = [page * size + 1, page * size + shown.length].map(count);
  const pager =
    last > 0 &&
    html`<footer class="pager">
      <span>${from}–${to} of ${count(rows.length)}</span>
      ${button("Previous", page - 1)}${button("Next", page + 1)}
    </footer>`;
  return [shown, pager];
}

/** Without the variable when the stream has only one, and without the stand-in for no location. */
export function SeriesName({ catalog, location, variable }) {
  if (location === "all" && catalog.locations.length === 1) return variable;
  return html`${location}<${Aside} text=${catalog.variables.length > 1 && variable} />`;
}

export function SeriesLink({ catalog, location, variable, changes }) {
  const href = changed({ tab: null, location, variable, ...changes });
  return html`<a href=${href}><${SeriesName} ...${{ catalog, location, variable }} /></a>`;
}

/** Work that a button starts: `run` it, and see whether it is `working` or gave an `error`. */
export function useAction(work) {
  const [state, setState] = useState({});
  async function run(...given) {
    if (state.working) return;
    setState({ working: true });
    try {
      await work(...given);
      setState({});
    } catch (error) {
      setState({ error });
    }
  }
  return { ...state, run };
}

export function ActionButton({ work, small, children }) {
  const { run, working, error } = useAction(work);
  return html`
    <button class=${small && "small"} aria-busy=${working} onClick=${run}>${children}</button>
    ${error && html`<${Problem}>${causeOf(error)}<//>`}
  `;
}

/** A dialog's two buttons, below the error of its `action` if that failed. */
export function DialogFooter({ action, onDismiss, kind = "primary", off, children }) {
  return html`
    ${action.error && html`<${Problem}>${causeOf(action.error)}<//>`}
    <footer>
      <button type="button" onClick=${onDismiss}>Cancel</button>
      <button class=${kind} disabled=${off} aria-busy=${action.working}>${children}</button>
    </footer>
  `;
}

/** Modal for as long as it is shown. Escape calls `onDismiss`, or does nothing without one. */
export function Dialog({ title, kind, onDismiss, onSubmit, children }) {
  const node = useRef();
  useLayoutEffect(() => {
    const dialog = node.current;
    // A browser closes a dialog on a second Escape, whatever the page says.
    dialog.onclose = () => dialog.showModal();
    dialog.showModal();
    return () => {
      dialog.onclose = null;
      dialog.close();
    };
  }, []);
  const instead = (act) => (event) => {
    event.preventDefault();
    act?.();
  };
  return html`
    <dialog ref=${node} class=${kind} aria-label=${title} onCancel=${instead(onDismiss)}>
      <form onSubmit=${instead(onSubmit)}>
        <h2>${title}</h2>
        ${children}
      </form>
    </dialog>
  `;
}
