// A plan's overrides: making one, and the list from which they are taken back.

import { useAnswer } from "../answers.js";
import { withJson } from "../api.js";
import { NUMBER_ADVICE, amountLabel, parseNumber, share } from "../format.js";
import {
  ActionButton,
  Badge,
  Dialog,
  DialogFooter,
  Hint,
  causeOf,
  sentence,
  useAction,
} from "../parts/basics.js";
import { Segments, TextField } from "../parts/fields.js";
import { ScopeField, TimeField, scopeLabel, timeText, widerScopes } from "../scopes.js";
import { rangeLabel } from "../times.js";
import { html, useLayoutEffect, useMemo, useRef, useState } from "../ui.js";
import { changePlan, planRoute } from "./requests.js";

const WAYS = {
  factor: { name: "By a percentage", label: "Change in %", example: "10 or -5" },
  add: { name: "By an amount", label: "Amount to add", example: "500 or -500" },
  value: { name: "To a total", label: "New total", example: "" },
};

/** What the override's sum is now, and would be. */
function Outcome({ answer: { data, error }, way, amount }) {
  if (error) return html`<p class="figures single soft">${causeOf(error)}</p>`;
  if (!data) return html`<p class="figures single">${"\u00A0"}</p>`;
  const [now, observed] = [data.mean, data.observed ?? 0];
  const then = { factor: now + ((now - observed) * amount) / 100, add: now + amount, value: amount };
  const spell = (value) => amountLabel(value, now);
  return html`
    <p class="figures single" role="status">
      <span>
        Their total is ${spell(now)}${observed > 0 && `, of which ${spell(observed)} has happened`}
        ${amount == null ? "." : html`, and becomes <strong>${spell(then[way])}</strong>.`}
      </span>
    </p>
  `;
}

/** `cell` is where it was asked for: a `scope`, and the times `from` and `to`. */
export function Overriding({ context, plan, cell, onDismiss }) {
  const { stream, catalog, variable } = context;
  const scopes = widerScopes(catalog, cell.scope);
  const [said, say] = useState({
    scope: 0,
    from: timeText(cell.from, stream),
    to: timeText(cell.to, stream),
    way: "factor",
  });
  const set = (name) => (value) => say({ ...said, [name]: value });
  const { from, to, way, note } = said;
  const { location, where } = scopes[said.scope];
  const chosen = { location, ...(where?.length && { where }), variable, from, to };
  const query = { ...chosen, plan, over_steps: true };
  const total = useAnswer(stream, from && to && query, async (get) => (await get("/total", query))[0]);
  const amount = parseNumber(said.amount?.replace(/%$/, ""));
  const body = { ...chosen, [way]: way === "factor" ? (100 + amount) / 100 : amount, note };
  // A second try after a lost answer must not count twice.
  const attempt = useMemo(
    () => crypto.getRandomValues(new Uint32Array(4)).join("-"),
    [JSON.stringify(body)],
  );
  const action = useAction(async () => {
    const options = withJson("POST", body);
    options.headers["Idempotency-Key"] = attempt;
    await changePlan(context, plan, "/overrides", options);
    onDismiss();
  });
  const fields = useRef();
  useLayoutEffect(() => {
    requestAnimationFrame(() => fields.current?.querySelector("input").focus());
  }, [way]);
  const error =
    said.amount && amount == null
      ? !/^[-+−]$/.test(said.amount) && NUMBER_ADVICE
      : way === "factor" && amount < -100 && "It can fall by 100% at most";
  const choices = Object.fromEntries(Object.entries(WAYS).map(([key, { name }]) => [key, name]));
  return html`
    <${Dialog} title="Override “${plan}”" onDismiss=${onDismiss} onSubmit=${action.run}>
      <div class="pair">
        <${ScopeField} ...${{ catalog, scopes }} value=${said.scope} onChoose=${set("scope")} />
        <${TimeField} label="From" stream=${stream} value=${from} onType=${set("from")} />
        <${TimeField} label="To" stream=${stream} value=${to} onType=${set("to")} />
      </div>
      <${Segments} label="How" choices=${choices} value=${way} onChoose=${set("way")} />
      <div ref=${fields} class="pair">
        <${TextField}
          label=${WAYS[way].label}
          placeholder=${WAYS[way].example}
          error=${error}
          value=${said.amount}
          onType=${set("amount")}
        />
        <${TextField} label="Why" maxlength="1000" value=${note} onType=${set("note")} />
      </div>
      <${Outcome} answer=${total} way=${way} amount=${amount} />
      <${DialogFooter} action=${action} onDismiss=${onDismiss} off=${amount == null || Boolean(error)}>
        Override
      <//>
    <//>
  `;
}

function effectOf({ factor, add, value }) {
  if (factor != null) return share(factor - 1, "+").replace(".0%", "%");
  return add != null ? amountLabel(add, add, "+") : `Set to ${amountLabel(value)}`;
}

function Listed({ context, plan, override }) {
  const { app, stream, catalog } = context;
  const { id, from, to, variable, note, change, carried, problem, add } = override;
  const facts = [
    catalog.variables.length > 1 && variable,
    rangeLabel(from, to, stream.step),
    (add == null || carried) && !problem && `${amountLabel(change, change, "+")} in all`,
  ];
  const takeBack = () => changePlan(context, plan, `/overrides/${id}`, { method: "DELETE" });
  return html`
    <li>
      <div>
        <strong>${effectOf(override)} · ${scopeLabel(override)}</strong>
        <small>${facts.filter(Boolean).join(" · ")}</small>
        ${note && html`<p>${note}</p>`}
        ${carried && html`<${Badge} tone="plain" label="Carried over" />`}
        ${problem && html`<p class="error">${sentence(`It has no effect: ${problem}`)}</p>`}
      </div>
      ${app.mayWrite && html`<${ActionButton} small work=${takeBack}>Take back<//>`}
    </li>
  `;
}

export function Overrides({ context, current: { plan, origin }, onAdd }) {
  const { app, stream } = context;
  const load = (get) => get(planRoute(plan, "/overrides"), { origin });
  const made = useAnswer(stream, [plan, origin], load).data;
  const invitation = app.mayWrite && "Click any figure in the table to add what only you know.";
  return html`
    <section id="overrides" class="card" aria-label="Overrides">
      <header>
        <h2>Overrides</h2>
        ${app.mayWrite && html`<button class="small" onClick=${onAdd}>Add an override</button>`}
      </header>
      ${made?.length === 0 && html`<${Hint} text=${["There are none.", invitation]} />`}
      <ul class="entries">
        ${made?.map((each) => html`<${Listed} key=${each.id} ...${{ context, plan }} override=${each} />`)}
      </ul>
    </section>
  `;
}
