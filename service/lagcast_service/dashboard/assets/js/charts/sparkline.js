// A series' recent history and forecast, small enough for a table's cell.

import { html } from "../ui.js";

const [WIDTH, HEIGHT] = [150, 26];

export function Sparkline({ past = [], future = [] }) {
  const values = [...past.map((row) => row.value), ...future.map((row) => row.mean)];
  const x = d3.scaleLinear([0, values.length - 1], [1, WIDTH - 1]);
  const y = d3.scaleLinear(d3.extent(values), [HEIGHT - 2, 2]);
  const path = (within) =>
    d3
      .line((_, at) => x(at), y)
      .digits(1)
      .defined((value, at) => value != null && within(at))(values);
  return html`
    <svg class="sparkline" width=${WIDTH} height=${HEIGHT} aria-hidden="true">
      <path class="observed" d=${path((at) => at < past.length)} />
      <path class="mean" d=${path((at) => at >= past.length - 1)} />
    </svg>
  `;
}
