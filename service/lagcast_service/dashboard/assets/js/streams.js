// The streams and their health: the sidebar, the home table and a stream's header.

import { $, badge, el, figure, fill, say, table } from "./dom.js";
import { age, count } from "./format.js";
import { timeLabel } from "./times.js";
import { address } from "./view.js";

const STATES = {
  ready: ["Healthy", "good"],
  simple: ["No model yet", "warn"],
  failing: ["Refit failed", "bad"],
  empty: ["Empty", "plain"],
  unreadable: ["Unreadable", "bad"],
};
const NOTES = {
  simple: () =>
    "These are simple forecasts. The fitted model takes over as soon as it is ready, given enough history.",
  failing: (stream) => `The last refit failed: ${stream.last_refit_error}`,
  empty: () => "This stream has too few observations to forecast from.",
};

const facts = (stream) => ({
  Locations: count(stream.locations),
  "Live series": `${count(stream.live_series)} of ${count(stream.series)}`,
  Steps: stream.step ? `${count(stream.steps)} × ${stream.step}` : count(stream.steps),
  "Data up to": timeLabel(stream.origin, stream.step, { year: true }),
  Fitted: age(stream.model_age_seconds),
});

const streamLink = (stream, properties, ...children) =>
  el("a", { href: address({ stream: stream.name }), ...properties }, ...children);

export function drawSidebar(streams, current) {
  const links = streams.map((stream) => {
    const [label, tone] = STATES[stream.state];
    return streamLink(
      stream,
      { ariaCurrent: String(stream === current), title: `${stream.name}: ${label}` },
      el("i", { className: `dot ${tone}`, role: "img", ariaLabel: label }),
      el("span", {}, stream.name),
      el("small", {}, stream.step),
    );
  });
  const none = links.length ? null : el("p", { className: "hint" }, "None yet");
  fill($("#stream-links"), ...links, none);
}

export function drawOverview(streams) {
  $("#overview").hidden = !streams.length;
  if (!streams.length) return;
  const rows = streams.map((stream) => [
    streamLink(stream, {}, stream.name),
    badge(...STATES[stream.state]),
    ...Object.values(facts(stream)),
  ]);
  fill($("#stream-table"), table(["Stream", "State", ...Object.keys(facts(streams[0]))], rows));
}

export function drawHeader(stream) {
  fill($("#stream-name"), stream.name);
  fill($("#stream-state"), badge(...STATES[stream.state]));
  fill($("#stream-facts"), ...Object.entries(facts(stream)).map((fact) => figure(...fact)));
  say($("#stream-note"), NOTES[stream.state]?.(stream));
}
