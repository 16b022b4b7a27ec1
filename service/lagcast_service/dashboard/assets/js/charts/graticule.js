// Meridians and parallels, which place a map that has no coast in sight.

import { faded } from "../theme.js";

export function drawGraticule(pen, layout, view, width, height, colours) {
  const visible = (scale, range) => d3.scaleLinear(range.map(scale.invert), range);
  const x = visible(view.rescaleX(layout.longitude), [0, width]);
  const y = visible(view.rescaleY(layout.latitude), [0, height]);
  const name = (degrees, [plus, minus]) =>
    `${+Math.abs(degrees).toFixed(4)}°${degrees > 0 ? plus : degrees < 0 ? minus : ""}`;
  const meridians = x.ticks(width / 110);
  const parallels = y.ticks(height / 110).filter((degrees) => Math.abs(degrees) <= 90);
  pen.fillStyle = faded(colours.muted, 0.13);
  for (const degrees of meridians) pen.fillRect(Math.round(x(degrees)), 0, 1, height);
  for (const degrees of parallels) pen.fillRect(0, Math.round(y(degrees)), width, 1);
  pen.fillStyle = faded(colours.muted, 0.85);
  pen.font = pen.font.replace("11px", "10px");
  for (const degrees of meridians.filter((degrees) => x(degrees) < width - 40)) {
    const wrapped = degrees - 360 * Math.round(degrees / 360);
    pen.fillText(name(wrapped, "EW"), x(degrees) + 4, height - 4);
  }
  for (const degrees of parallels.filter(
    (degrees) => y(degrees) > 16 && y(degrees) < height - 16,
  )) {
    pen.fillText(name(degrees, "NS"), 4, y(degrees) - 4);
  }
}
