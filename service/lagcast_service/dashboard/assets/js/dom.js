// Building the page. Strings only ever become text nodes, so an id that holds HTML stays text.

export const $ = (selector, within = document) => within.querySelector(selector);

export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child != null));
  return node;
}

/** Replaces a node's children, unless nothing changed. A focused link stays focused. */
export function fill(parent, ...children) {
  const fresh = el("div", {}, ...children);
  if (fresh.innerHTML === parent.innerHTML) return;
  const focused = parent.contains(document.activeElement) && document.activeElement.href;
  parent.replaceChildren(...fresh.childNodes);
  if (focused) [...parent.querySelectorAll("a")].find((link) => link.href === focused)?.focus();
}

/** Shows a text, or hides the node when there is none. */
export function say(node, text) {
  node.hidden = !text;
  fill(node, text);
}

export function table(headings, rows) {
  const row = (tag, cells) => el("tr", {}, ...cells.map((cell) => el(tag, {}, cell)));
  return el(
    "table",
    {},
    el("thead", {}, row("th", headings)),
    el("tbody", {}, ...rows.map((cells) => row("td", cells))),
  );
}

export function figure(name, value, detail) {
  const description = el("dd", {}, value, detail && el("small", {}, detail));
  return el("div", {}, el("dt", {}, name), description);
}

export function bar(share, tone = "") {
  const length = el("i");
  length.style.width = `${Math.min(100, Math.abs(share || 0) * 100).toFixed(1)}%`;
  return el("span", { className: `bar ${tone}` }, length);
}

export const badge = (text, tone) => el("span", { className: `badge ${tone}` }, text);

export const message = (text) => el("p", { className: "message" }, text);

/** Fills a select from [value, label] pairs. */
export function choices(select, pairs, chosen) {
  fill(select, ...pairs.map(([value, label]) => el("option", { value }, label)));
  select.value = chosen;
}
