// Making a plan: publishing the forecast, or uploading someone else's. And deleting one.

import { sendFile } from "../adding/storing.js";
import { inPageWords } from "../adding/wording.js";
import { plural } from "../format.js";
import { LENGTH_ADVICE, lengthLabel, parseLength, usualLength } from "../lengths.js";
import { Dialog, DialogFooter, Hint, useAction } from "../parts/basics.js";
import { Field, SelectField, TextField, named } from "../parts/fields.js";
import { periodsFor, rangeLabel, timeLabel, wallOf } from "../times.js";
import { html, useState } from "../ui.js";
import { go } from "../view.js";
import { changePlan } from "./requests.js";

function announce({ app, stream }, verb, stored) {
  const { plan, series, time, until, overrides, notes } = stored;
  const text = [
    `${verb} “${plan}”: ${plural(series, "series")}, ${rangeLabel(time, until, stream.step)}.`,
    overrides > 0 && `${plural(overrides, "override")} carried over.`,
    ...notes,
  ];
  app.notify({ stream: stream.name, text: text.filter(Boolean).join(" ") });
}

const namesOf = (plans, source) => plans.filter((one) => one.source === source).map((one) => one.plan);

export function Publishing({ context, plans, current, onDismiss }) {
  const { stream, catalog } = context;
  const published = plans.filter(({ source }) => source === "published");
  const last = published.find((one) => one === current) ?? published[0];
  const steps = last && (wallOf(last.until) - wallOf(last.origin)) / usualLength(stream.step);
  const [name, setName] = useState(last?.plan ?? "Plan");
  const [ahead, setAhead] = useState(lengthLabel(stream.step, Math.round(steps || catalog.horizon)));
  const horizon = parseLength(ahead);
  const action = useAction(async () => {
    const stored = await changePlan(context, name.trim(), "/publish", { method: "POST" }, { horizon });
    announce(context, "Published", stored);
    go({ plan: stored.plan, part: null });
    onDismiss();
  });
  const again = published.some(({ plan, origin }) => plan === name.trim() && origin === stream.origin);
  const origin = timeLabel(stream.origin, stream.step, { year: true });
  return html`
    <${Dialog} title="Publish the forecast" onDismiss=${onDismiss} onSubmit=${action.run}>
      <p class="soft">The forecast from the data up to ${origin} is kept as it is now.</p>
      <div class="pair">
        <${TextField}
          label="Plan"
          required
          suggestions=${namesOf(plans, "published")}
          value=${name}
          onType=${setName}
        />
        <${TextField}
          label="How far ahead"
          error=${!horizon && LENGTH_ADVICE}
          value=${ahead}
          onType=${setAhead}
        />
      </div>
      ${
        again
          ? html`<p class="banner warn">
              This plan was already published from the same data. Its numbers are replaced, and its
              overrides stay.
            </p>`
          : html`<${Hint} text="Use the same name each time: earlier editions stay, and are scored." />`
      }
      <${DialogFooter} action=${action} onDismiss=${onDismiss} off=${!horizon || !name.trim()}>Publish<//>
    <//>
  `;
}

export function Uploading({ context, plans, current, onDismiss }) {
  const { stream, catalog } = context;
  const [file, setFile] = useState(null);
  const [name, setName] = useState(current?.source === "uploaded" ? current.plan : "");
  const [period, setPeriod] = useState("");
  const [variable, setVariable] = useState("");
  const action = useAction(async () => {
    const query = { period: period || null, variable: variable || null };
    const put = (options) => changePlan(context, name.trim(), "", options, query);
    const stored = await sendFile(file, "PUT", put).catch((error) => {
      const advice = 'Say under “Each value is” whether each is a sum over such a period';
      const general = inPageWords(error.message);
      error.message = error.field === "period" ? general.replace(/If each.*/, advice) : general;
      throw error;
    });
    announce(context, "Stored", stored);
    if (current?.source === "published") go({ rival: stored.plan });
    else go({ plan: stored.plan });
    onDismiss();
  });
  function onChange({ target: { files } }) {
    setFile(files[0]);
    const stem = files[0]?.name.replace(/(\.\w+)?(\.gz)?$/, "").replace(/[^\p{L}\p{N}.-]+/gu, " ");
    if (!name && stem) setName(stem.slice(0, 64).trim());
  }
  const longer = Object.entries(periodsFor(stream))
    .filter(([length]) => usualLength(length) > 1.5 * usualLength(stream.step))
    .map(([length, noun]) => [length, `The sum of a ${noun.toLowerCase()}`]);
  const own = `For ${lengthLabel(stream.step).replace(/^1 /, "one ")}`;
  return html`
    <${Dialog} title="Upload a forecast" onDismiss=${onDismiss} onSubmit=${action.run}>
      <p class="soft">
        Last year's spreadsheet, a vendor's or another model's, laid out like your data. It is
        scored beside your plans, and the model does not learn from it.
      </p>
      <${Field}
        label="File"
        control=${(own) => html`<input ...${own} type="file" required onChange=${onChange} />`}
      />
      <div class="pair">
        <${TextField}
          label="Name"
          required
          suggestions=${namesOf(plans, "uploaded")}
          value=${name}
          onType=${setName}
        />
        <${SelectField}
          label="Each value is"
          choices=${[["", "Automatic"], [stream.step, own], ...longer]}
          value=${period}
          onChoose=${setPeriod}
        />
        ${
          catalog.variables.length > 1 &&
          html`<${SelectField}
            label="It forecasts"
            choices=${[["", "As its columns say"], ...named(catalog.variables)]}
            value=${variable}
            onChoose=${setVariable}
          />`
        }
      </div>
      <${DialogFooter} action=${action} onDismiss=${onDismiss} off=${!file || !name.trim()}>Upload<//>
    <//>
  `;
}

export function Deleting({ context, current: { plan, editions }, onDismiss }) {
  const action = useAction(async () => {
    await changePlan(context, plan, "", { method: "DELETE" });
    context.app.notify({ stream: context.stream.name, text: `Deleted the plan “${plan}”.` });
    go({ plan: null });
    onDismiss();
  });
  return html`
    <${Dialog} title="Delete “${plan}”?" onDismiss=${onDismiss} onSubmit=${action.run}>
      <p>Its ${plural(editions, "edition")} and all its overrides will be gone for good.</p>
      <${DialogFooter} action=${action} onDismiss=${onDismiss} kind="danger">Delete<//>
    <//>
  `;
}
