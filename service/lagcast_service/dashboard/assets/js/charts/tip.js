// The read-out that follows the pointer or the arrow keys.

import { el } from "../ui.js";

const GAP = 14;

/** Shows a title and [name, value] lines beside a point, inside the tip's parent. */
export function showTip(tip, [x, y], title, lines) {
  const line = (pair) => el("div", {}, ...pair.map((text) => el("span", {}, text)));
  tip.hidden = false;
  tip.replaceChildren(el("strong", {}, title), ...lines.map(line));
  const { clientWidth, clientHeight } = tip.parentElement;
  const fits = x + GAP + tip.offsetWidth <= clientWidth;
  tip.style.left = `${fits ? x + GAP : Math.max(0, x - GAP - tip.offsetWidth)}px`;
  tip.style.top = `${Math.max(0, Math.min(y + GAP, clientHeight - tip.offsetHeight))}px`;
}
