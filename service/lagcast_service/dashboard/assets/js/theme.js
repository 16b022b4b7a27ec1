// Light or dark: the system's choice until the user makes one.

import { el, useRedraw } from "./ui.js";

const system = matchMedia("(prefers-color-scheme: dark)");
const chosen = () => localStorage.getItem("lagcast.theme");

/** The theme in force, and the function that switches it. */
export function useTheme() {
  const redraw = useRedraw();
  const theme = chosen() ?? (system.matches ? "dark" : "light");
  // Before anything is drawn, since canvases read their colours from the style sheet.
  document.documentElement.dataset.theme = theme;
  system.onchange = redraw;
  const toggle = () => {
    localStorage.setItem("lagcast.theme", theme === "dark" ? "light" : "dark");
    redraw();
  };
  return [theme, toggle];
}

/** The style sheet's colours, resolved for use on a canvas. */
export function palette() {
  const probe = document.body.appendChild(el("i"));
  const resolve = (name) => {
    probe.style.color = `var(--${name})`;
    return [name, getComputedStyle(probe).color];
  };
  const names = ["card", "ink", "muted", "accent", "sea", "land"];
  const colours = Object.fromEntries(names.map(resolve));
  probe.remove();
  return colours;
}

export const faded = (colour, opacity) => d3.color(colour).copy({ opacity }).formatRgb();

export const CANVAS_FONT = "11px Inter, system-ui, sans-serif";
