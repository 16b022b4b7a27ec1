// The planner's cycle: publish the forecast, override it, and see how far off it was.

import { Pending } from "../parts/basics.js";
import { Segments, Select, named } from "../parts/fields.js";
import { Deleting, Publishing, Uploading } from "../plans/dialogs.js";
import { Misses } from "../plans/misses.js";
import { Numbers } from "../plans/numbers.js";
import { usePlans } from "../plans/requests.js";
import { instantOf, timeLabel } from "../times.js";
import { html, useState } from "../ui.js";
import { go, oneOf } from "../view.js";

const PARTS = { numbers: "Numbers", misses: "Misses" };

const Invitation = ({ mayWrite, ask }) => html`
  <div class="invitation">
    <h2>Keep the number that you agree on</h2>
    <p>
      Publish today's forecast as a plan, and add what only you know. As the data comes in, see how
      far off it was, and whether it beat the way you forecast now.
    </p>
    ${
      mayWrite &&
      html`<div class="chips">
        <button class="primary" onClick=${ask(Publishing)}>Publish the forecast</button>
        <button onClick=${ask(Uploading)}>Upload a forecast</button>
      </div>`
    }
  </div>
`;

export function Plans({ context }) {
  const { app, stream, view } = context;
  const answer = usePlans(stream);
  const [{ Asking }, setAsking] = useState({});
  if (!answer.data) return html`<${Pending} answer=${answer} />`;
  const plans = d3.sort(answer.data, ({ source }) => source !== "published");
  const current = plans.find(({ plan }) => plan === view.plan) ?? plans[0];
  const ask = (Asking) => () => setAsking({ Asking });
  const onDismiss = () => setAsking({});
  const dialog =
    Asking &&
    (current || Asking !== Deleting) &&
    html`<${Asking} key="dialog" ...${{ context, plans, current, onDismiss }} />`;
  if (!current) return html`<${Invitation} mayWrite=${app.mayWrite} ask=${ask} />${dialog}`;

  const part = oneOf(view.part, PARTS);
  const isDue = current.source === "published" && instantOf(current.origin) < instantOf(stream.origin);
  const when = (time) => timeLabel(time, stream.step);
  return html`
    <div class="toolbar">
      <${Select}
        aria-label="Plan"
        choices=${named(plans.map(({ plan }) => plan))}
        value=${current.plan}
        onChoose=${(plan) => go({ plan, from: null, to: null })}
      />
      <${Segments} label="Show" choices=${PARTS} value=${part} onChoose=${(part) => go({ part })} />
      ${
        app.mayWrite &&
        html`<div class="chips">
          <button class=${isDue && "primary"} onClick=${ask(Publishing)}>Publish the forecast</button>
          <button onClick=${ask(Uploading)}>Upload a forecast</button>
          <button class="quiet" onClick=${ask(Deleting)}>Delete</button>
        </div>`
      }
    </div>
    ${
      isDue &&
      part === "numbers" &&
      html`<p class="banner warn">
        This edition is from the data up to ${when(current.origin)}, and there is now data up to
        ${` ${when(stream.origin)}`}. Publish again to plan from there.
      </p>`
    }
    <${part === "misses" ? Misses : Numbers} ...${{ context, plans, current }} />
    ${dialog}
  `;
}
