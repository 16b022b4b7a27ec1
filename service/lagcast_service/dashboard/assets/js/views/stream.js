// A stream's page: its heading and health, and one of its views.

import { useAnswer } from "../answers.js";
import { request, streamPath } from "../api.js";
import { chooseSeries, loadCatalog } from "../catalog.js";
import { ago, plural } from "../format.js";
import { health, silence } from "../health.js";
import { cadence, parseLength } from "../lengths.js";
import { ActionButton, Badge, Message, Pending, sentence } from "../parts/basics.js";
import { deferred } from "../parts/deferred.js";
import { timeLabel } from "../times.js";
import { html, useLayoutEffect, useMemo, useRef } from "../ui.js";
import { changed, oneOf } from "../view.js";
import { Forecast } from "./forecast.js";

const TABS = {
  forecast: { name: "Forecast", View: Forecast },
  accuracy: { name: "Accuracy", View: deferred("Accuracy", () => import("./accuracy.js")) },
  plans: { name: "Plans", View: deferred("Plans", () => import("./plans.js")) },
  table: { name: "All series", View: deferred("SeriesTable", () => import("./table.js")) },
  map: { name: "Map", View: deferred("MapView", () => import("./map.js")) },
  anomalies: { name: "Anomalies", View: deferred("Anomalies", () => import("./anomalies.js")) },
  settings: { name: "Settings", View: deferred("Settings", () => import("./settings.js")) },
};
const WITHOUT_FORECASTS = {
  empty: "This stream has too few observations to forecast from.",
  unreadable: "This stream cannot be read: it is damaged, or a later release wrote it.",
};

function Facts({ stream, now }) {
  if (stream.origin == null) return null;
  const silent = silence(stream, now);
  const end = timeLabel(stream.origin, stream.step, { year: true });
  const stopped = stream.series - stream.live_series;
  return html`
    <ul class="facts">
      <li>${plural(stream.series, "series")}${stopped > 0 && `, ${stopped} of them silent`}</li>
      <li>${cadence(stream.step)}</li>
      ${
        silent
          ? html`<li class="stopped">
              data stops at ${end}, ${ago(silent)}, so forecasts start there
            </li>`
          : html`<li>data up to ${end}</li>`
      }
      ${stream.model_age_seconds != null && html`<li>fitted ${ago(stream.model_age_seconds)}</li>`}
    </ul>
  `;
}

function FailedRefit({ app, stream }) {
  const refit = () =>
    request(streamPath(stream.name, "/refit"), {}, { method: "POST" }).finally(app.refresh);
  const meanwhile =
    stream.model_age_seconds == null
      ? "Forecasts are simple ones"
      : "The model before it still serves";
  return html`
    <div class="banner bad" role="alert">
      <p>${sentence(`The last refit failed: ${stream.last_refit_error}`)} ${meanwhile}.</p>
      ${app.mayWrite && html`<${ActionButton} small work=${refit}>Refit now<//>`}
    </div>
  `;
}

function Tabs({ current, hidden }) {
  const row = useRef();
  // On a phone the row is wider than the screen.
  useLayoutEffect(() => {
    const { offsetLeft, offsetWidth } = row.current.querySelector("[aria-current]");
    row.current.scrollLeft = offsetLeft + offsetWidth / 2 - row.current.clientWidth / 2;
  }, [current]);
  const link = ([tab, { name }]) => html`
    <a
      href=${changed({ tab: tab === "forecast" ? null : tab })}
      aria-current=${tab === current ? "page" : null}
      >
      ${name}
    </a>
  `;
  const shown = Object.entries(TABS).filter(([tab]) => tab === current || tab !== hidden);
  return html`<nav ref=${row} class="tabs" aria-label="Views">${shown.map(link)}</nav>`;
}

/** What the address asks for that the stream does not have. */
function misses(view, { catalog, location, variable, horizon }) {
  const where = catalog.variables.includes(view.variable) ? `“${location}”` : "This stream";
  return [
    view.location &&
      view.location !== location &&
      `This stream has no location “${view.location}”, so “${location}” is shown.`,
    view.variable &&
      view.variable !== variable &&
      `${where} has no variable “${view.variable}”, so “${variable}” is shown.`,
    view.horizon && !horizon && `“${view.horizon}” is not a horizon, so the usual one is shown.`,
  ].filter(Boolean);
}

function Body({ tab, app, stream, view }) {
  const without = WITHOUT_FORECASTS[stream.state];
  const answer = useAnswer(stream, !without && "catalog", loadCatalog);
  const catalog = answer.data;
  const series = useMemo(
    () => catalog && chooseSeries(catalog, view),
    [catalog, view.location, view.variable],
  );
  const horizon = parseLength(view.horizon ?? "");
  const context = { app, stream, view, catalog, horizon, ...series };
  if (tab === "settings") return html`<${TABS.settings.View} context=${context} />`;
  if (without) return html`<div class="card"><${Message}>${without}<//></div>`;
  if (!catalog) return html`<${Pending} answer=${answer} />`;
  const missed = misses(view, context).join(" ");
  return html`
    ${missed && html`<p id="missed" class="banner warn" role="status">${missed}</p>`}
    <${TABS[tab].View} context=${context} />
  `;
}

export function StreamPage({ app, stream, view }) {
  const tab = oneOf(view.tab, TABS);
  return html`
    <header class="heading">
      <div class="title">
        <h1>${stream.name}</h1>
        <${Badge} ...${health(stream, app.now)} />
      </div>
      ${
        app.mayWrite &&
        stream.state !== "unreadable" &&
        html`<button onClick=${() => app.chooseFiles(stream.name)}>Add data</button>`
      }
      <${Facts} stream=${stream} now=${app.now} />
    </header>
    <${Tabs} current=${tab} hidden=${stream.locations < 2 && "map"} />
    ${stream.state === "failing" && html`<${FailedRefit} app=${app} stream=${stream} />`}
    <${Body} ...${{ tab, app, stream, view }} />
  `;
}
