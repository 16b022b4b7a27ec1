// Choosing the series, the horizon and how much history to see.

import { $, choices, el, fill } from "./dom.js";
import { plural } from "./format.js";
import { go } from "./view.js";

const SUGGESTIONS = 100;
const search = $("#location");
let current;

function suggest() {
  const typed = search.value.toLowerCase();
  const found = current.catalog.locations.filter((id) => id.toLowerCase().includes(typed));
  fill(
    $("#location-choices"),
    ...found.slice(0, SUGGESTIONS).map((value) => el("option", { value })),
  );
  return found;
}

function pick(location) {
  search.value = location;
  go({ location, variable: current.variable });
}

search.onfocus = () => {
  // A browser suggests only what matches the field's text.
  search.value = "";
  suggest();
};
search.oninput = (event) => {
  const chosenFromList = !event.inputType || event.inputType === "insertReplacementText";
  if (chosenFromList && current.catalog.byLocation.has(search.value)) pick(search.value);
  else suggest();
};
search.onkeydown = (event) => {
  if (event.key !== "Enter" || !search.value) return;
  const match = current.catalog.byLocation.has(search.value) ? search.value : suggest()[0];
  if (match !== undefined) pick(match);
  search.select();
};
search.onblur = () => (search.value = current.location);

for (const name of ["variable", "horizon", "history"]) {
  $(`#${name}`).onchange = ({ target }) => go({ location: current.location, [name]: target.value });
}

export function drawControls(context) {
  current = context;
  const { catalog, location, variable, view } = context;
  search.placeholder = `Search ${plural(catalog.locations.length, "location")}`;
  const measured = new Set(catalog.byLocation.get(location).map((row) => row.variable));
  const variables = catalog.variables.filter((id) => measured.has(id));
  choices(
    $("#variable"),
    variables.map((id) => [id, id]),
    variable,
  );
  $("#history").value = view.history ?? "";
  for (const [field, value] of [
    [search, location],
    [$("#horizon"), view.horizon ?? ""],
  ]) {
    if (field !== document.activeElement) field.value = value;
  }
}
