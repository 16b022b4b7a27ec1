// The page's frame. It polls the list of streams, and draws everything from that and the address.

import { AddingFiles, useFileQueue } from "./adding/queue.js";
import { listStreams } from "./api.js";
import { health } from "./health.js";
import { currentKey, forgetKey } from "./key.js";
import { ActionButton, Loading, causeOf } from "./parts/basics.js";
import { useTheme } from "./theme.js";
import {
  html,
  render,
  useLayoutEffect,
  useRedraw,
  useRef,
  useState,
  useWindowEvent,
} from "./ui.js";
import { address, readView } from "./view.js";
import { Home } from "./views/home.js";
import { StreamPage } from "./views/stream.js";

const POLL_MILLISECONDS = 1500;

/** The latest list of streams, the `outage` that keeps it from being newer, and `refresh`. */
function useService() {
  const [service, setService] = useState({});
  const turns = useRef({ asked: 0, shown: 0 }).current;
  async function refresh() {
    const turn = ++turns.asked;
    const news = await listStreams().catch((outage) => ({ outage }));
    if (turn < turns.shown) return;
    turns.shown = turn;
    setService((before) => ({ ...before, outage: null, ...news }));
  }
  async function poll() {
    for (;;) {
      if (!document.hidden || !turns.shown) await refresh();
      await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    }
  }
  useLayoutEffect(() => void poll(), []);
  return { ...service, refresh };
}

function Sidebar({ app: { streams, now, mayWrite, chooseFiles }, current, toggleTheme }) {
  const list = useRef();
  useLayoutEffect(() => {
    list.current.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }, [current?.name]);
  const link = (stream) => {
    const { label, tone } = health(stream, now);
    return html`
      <a
        key=${stream.name}
        href=${address({ stream: stream.name })}
        title="${stream.name}: ${label}"
        aria-current=${stream === current}
      >
        <i class="dot ${tone}" role="img" aria-label=${label}></i><span>${stream.name}</span>
      </a>
    `;
  };
  return html`
    <aside class="sidebar">
      <a class="brand" href="#">
        <img src="assets/icon.svg" alt="" width="26" height="26" />
        lagcast
      </a>
      ${mayWrite && html`<button class="add" onClick=${() => chooseFiles()}>Add a file</button>`}
      <nav ref=${list} aria-label="Streams">
        <h2>Streams</h2>
        ${streams?.map(link)}${streams?.length === 0 && html`<p class="hint">None yet</p>`}
      </nav>
      <div class="tools">
        ${mayWrite === false && html`<span class="badge plain">Read-only</span>`}
        <a class="button quiet" href="docs">API</a>
        <button class="quiet" title="Switch between light and dark" onClick=${toggleTheme}>
          Theme
        </button>
        ${currentKey() && html`<button class="quiet" onClick=${forgetKey}>Lock</button>`}
      </div>
    </aside>
  `;
}

function App() {
  const service = useService();
  const [theme, toggleTheme] = useTheme();
  const [notice, setNotice] = useState(null); // {text, the stream whose page it is for, perhaps undo}
  const files = useFileQueue(service.mayWrite, (text) =>
    setNotice({ text, stream: readView().stream }),
  );
  const main = useRef();
  const redraw = useRedraw();
  const view = readView();
  useWindowEvent("hashchange", () => {
    setNotice((shown) => (shown?.stream === readView().stream ? shown : null));
    redraw();
  });

  useLayoutEffect(() => void scrollTo(0, 0), [view.stream, view.tab]);

  const streams = service.streams?.filter(({ name }) => !files.withdrawn.includes(name));
  const stream = streams?.find(({ name }) => name === view.stream);
  const app = { ...service, streams, theme, notify: setNotice, chooseFiles: files.choose };
  document.title = stream ? `${stream.name} · lagcast` : "lagcast";
  return html`
    <button id="skip" class="primary" onClick=${() => main.current.focus()}>Skip to content</button>
    <${Sidebar} app=${app} current=${stream} toggleTheme=${toggleTheme} />
    <main ref=${main} tabindex="-1">
      ${
        service.outage &&
        html`<p id="connection" class="banner bad" role="alert">
          ${causeOf(service.outage)} What you see may be out of date; trying again.
        </p>`
      }
      ${
        notice &&
        notice.stream === view.stream &&
        html`<div id="notice" class="banner" role="status">
          <p>${notice.text}</p>
          ${notice.undo && html`<${ActionButton} key=${notice.text} small work=${notice.undo}>Undo<//>`}
          <button class="quiet small" onClick=${() => setNotice(null)}>Dismiss</button>
        </div>`
      }
      ${
        stream
          ? html`<${StreamPage} key=${stream.name} ...${{ app, stream, view }} />`
          : streams
            ? html`<${Home} app=${app} missing=${view.stream} />`
            : !service.outage && html`<${Loading} />`
      }
    </main>
    <${AddingFiles} app=${app} files=${files} current=${stream} />
  `;
}

// A canvas does not redraw itself when its font arrives.
await document.fonts.load("1em Inter").catch(() => {});
render(html`<${App} />`, document.querySelector("#app"));
