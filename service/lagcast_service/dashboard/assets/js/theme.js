// Light or dark: the system's choice until the user makes one.

import { $, el } from "./dom.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const chosen = () => localStorage.getItem("lagcast.theme");

export const theme = () => chosen() ?? (system.matches ? "dark" : "light");

export function watchTheme(redraw) {
  const apply = () => {
    document.documentElement.dataset.theme = theme();
    redraw();
  };
  $("#theme").onclick = () => {
    localStorage.setItem("lagcast.theme", theme() === "dark" ? "light" : "dark");
    apply();
  };
  system.onchange = apply;
  apply();
}

/** The style sheet's colours, resolved for use on a canvas. */
export function palette() {
  const probe = document.body.appendChild(el("i"));
  const resolve = (name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  };
  const names = ["card", "well", "line", "ink", "muted", "accent", "bad", "sea", "land"];
  const colours = Object.fromEntries(names.map(resolve));
  probe.remove();
  return colours;
}

export const faded = (colour, opacity) => d3.color(colour).copy({ opacity }).formatRgb();

export const CANVAS_FONT = "11px Inter, system-ui, sans-serif";
