// What the user has said about a file of values, and the input options that tell the API.

import { zoneName } from "../regions.js";

const KEY_ROLES = ["time", "location", "variable", "validity"];
const NUMERIC_ROLES = ["value", "known_ahead"];
const CALENDAR = ["year", "month", "day", "hour", "minute", "second"];
const CLOCK = /^\d\d?(:\d\d)*( ?[ap]m)?$/i;

/**
 * `roles` are those shown when one was last changed, and only `stated` ones are sent. `names` are
 * the file's names that are read as the stream's, and `ids` the id columns of a file of details.
 */
export const NOTHING_SAID = {
  roles: new Map(),
  chosen: new Map(),
  stated: [],
  options: {},
  rowKind: null,
  names: new Map(),
  ids: null,
};

/** Another sheet has other columns, so nothing that was said of these holds for it. */
export const withOption = (said, name, value) => ({
  ...(name === "sheet" ? NOTHING_SAID : said),
  options: { ...said.options, [name]: value },
});

export const statedOptions = ({ options }) =>
  Object.fromEntries(Object.entries(options).filter(([, value]) => value));

export const renames = ({ names }) => [...names].map(([name, { chosen }]) => `${name}=${chosen}`);

/** What the user chose comes first, then what the service found, then what it found before. */
export const roleShown = (said, { name, role }) =>
  said.chosen.get(name) ?? role ?? said.roles.get(name);

/** The parts of a time run from the date to the clock, whatever their order in the file. */
function timeRank({ name, examples }) {
  const part = CALENDAR.indexOf(name.trim().toLowerCase());
  return part >= 0 ? part : CLOCK.test(examples[0]) ? CALENDAR.indexOf("hour") : -1;
}

/**
 * After a column was given a role. The lists of the roles that it left and joined are stated from
 * then on, and the service still works out the rest.
 */
export function withRole(said, columns, name, role) {
  const byRank = (column) =>
    (column.name === name ? role : roleShown(said, column)) === "time" ? timeRank(column) : 0;
  const roles = new Map(
    d3.sort(columns, byRank).map((column) => [column.name, roleShown(said, column)]),
  );
  const [before, chosen] = [roles.get(name), new Map(said.chosen)];
  for (const [other, its] of roles) {
    if (role === "variable" && its === role)
      [roles, chosen].forEach((map) => map.set(other, "unused"));
  }
  [roles, chosen].forEach((map) => map.set(name, role));
  // Listing the values would keep a column that a later file brings from being read.
  const becomesNumeric = NUMERIC_ROLES.includes(role) && !NUMERIC_ROLES.includes(before);
  const stated = [
    ...[before, role].filter((each) => KEY_ROLES.includes(each)),
    becomesNumeric && "value",
  ];
  return {
    ...said,
    roles,
    chosen,
    stated: [...new Set([...said.stated, ...stated.filter(Boolean)])],
  };
}

/** A stream with rows has `settled` its kind, its zone and its inputs. */
export function queryOf(said, settled) {
  const { roles, chosen, stated, rowKind } = said;
  const having = (map, ...wanted) =>
    [...map].filter(([, role]) => wanted.includes(role)).map(([name]) => name);
  const lists = stated.map((role) => [
    `${role}_column`,
    having(roles, ...(role === "value" ? NUMERIC_ROLES : [role])),
  ]);
  const { timezone, ...others } = statedOptions(said);
  const settings = {
    kind: rowKind === "counted" ? "events" : rowKind,
    timezone: timezone && zoneName(timezone),
    known_ahead: having(chosen, "known_ahead"),
  };
  return {
    ...others,
    ...Object.fromEntries(lists),
    ignore_column: having(chosen, "unused"),
    rename: renames(said),
    count_rows: rowKind === "counted" || null,
    ...(!settled && settings),
  };
}

/** The service refuses a log until told so, and meanwhile shows it as it would read the events. */
export const looksLikeEvents = (preview) =>
  Boolean(preview?.refusal && preview.kind === "events" && preview.values);
