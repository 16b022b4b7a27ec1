// The stream's recent improbable readings and silent series.

import { $, badge, el, fill, message, table } from "../dom.js";
import { count, number } from "../format.js";
import { timeLabel } from "../times.js";
import { seriesLink } from "../view.js";
import { feed } from "./feed.js";
import { panel } from "./panel.js";

const FETCHED = 1000;
const LISTED = 50;
const KINDS = {
  sensor: ["Sensor", "bad", "This series alone was off"],
  event: ["Event", "warn", "Other series moved with it"],
  silent: ["Silent", "plain", "This series stopped reporting"],
};
const card = $("#anomalies");

function draw(found, context) {
  const rows = found.slice(0, LISTED).map((row) => {
    const [name, tone, title] = KINDS[row.kind];
    const when = el("small", {}, timeLabel(row.time, context.stream.step));
    const spread = row.value - row.expected;
    return [
      el("div", {}, seriesLink(context, row.location, row.variable), when),
      number(row.value, spread),
      number(row.expected, spread),
      Object.assign(badge(name, tone), { title }),
    ];
  });
  const more = found.length === FETCHED ? "+" : "";
  fill($(".count", card), found.length ? `${count(found.length)}${more} recent` : null);
  fill(
    $(".scroll", card),
    rows.length
      ? table(["Series", "Seen", "Expected", "Kind"], rows)
      : message("Nothing unusual in the recent steps."),
  );
}

export const recentAnomalies = feed({
  inputs: () => [],
  load: (context, get) => get("/anomalies", { limit: FETCHED }),
  needsModel: true,
});

export const anomalies = panel(card, recentAnomalies, draw);
