// How a file is read, in the page's words rather than the API's.

import { sentence } from "../parts/basics.js";

export const ROLES = {
  time: "Date or time",
  location: "Location or item",
  variable: "Name of the variable",
  value: "Value to forecast",
  known_ahead: "Input known ahead",
  coordinate: "Coordinate",
  validity: "Marks invalid readings",
  unused: "Not used",
};

export const ROW_KINDS = {
  readings: "A measurement",
  events: "An event: add up its amounts",
  counted: "An event: count the rows",
};

export const COLUMN_KINDS = {
  locations: "One quantity in several places",
  variables: "Different quantities",
};

/** The input options that are not about a column's role. Those without `choices` are typed. */
export const OPTIONS = {
  sheet: { label: "Sheet" },
  date_order: {
    label: "Date order",
    choices: { dmy: "Day, month, year", mdy: "Month, day, year", ymd: "Year, month, day" },
  },
  decimal: { label: "Decimal mark", choices: { ".": "Point: 1,234.5", ",": "Comma: 1.234,5" } },
  timezone: { label: "Time zone" },
  time_format: {
    label: "Times that are numbers",
    choices: {
      steps: "Step numbers",
      excel: "Spreadsheet days",
      compact: "Dates like 20240131",
      unix_s: "Unix seconds",
      unix_ms: "Unix milliseconds",
      unix_us: "Unix microseconds",
      unix_ns: "Unix nanoseconds",
    },
  },
  time_of_day: {
    label: "Number beside a date",
    choices: {
      hour: "The hour",
      hhmm: "A time like 1430",
      hhmmss: "A time like 143000",
      half_hour: "Half hour of the day",
      quarter_hour: "Quarter hour of the day",
    },
  },
  missing: { label: "Text that means no value" },
  encoding: {
    label: "Text encoding",
    choices: {
      "utf-8": "Unicode",
      cp1252: "Western European",
      cp1250: "Central European",
      cp1251: "Cyrillic",
      cp1253: "Greek",
      cp1254: "Turkish",
      cp932: "Japanese",
      gb18030: "Chinese",
      cp949: "Korean",
    },
  },
};

// The API names an option with its flag: `date_order (--date-order)`.
const OPTION = /(\w+) \(--[\w-]+\)/g;

/** The options that a message asks for. */
export const optionsNamed = (text) => [...text.matchAll(OPTION)].map(([, name]) => name);

/** A refusal or a note, with each option named as this page labels it. */
export function inPageWords(text, roles = ROLES) {
  const roleOf = (name) => `“${roles[name] ?? ROLES.unused}”`;
  const labelOf = (name) =>
    name.endsWith("_column")
      ? roleOf(name.replace("_column", ""))
      : `“${OPTIONS[name]?.label ?? "Each row is"}”`;
  const plain = text
    .replace(/^field '[^']*': (?=no (time |location )?column|several columns|the rows|many rows)/, "")
    .replace(/^(row \d+, )?field (?=')/, "$1column ")
    .replace(/Name one `\w+`, or set/, "Set")
    .replace(/set kind \(--kind\) to events/, "say so under “Each row is”")
    .replace(/ and kind \(--kind\) to readings/, "")
    .replace(/; if each is a measurement, set it to readings/, "")
    .replace(
      /([Ss]et) (\w+(?=_column)|known_ahead)\w* \(--[\w-]+\)(?: to ([^;]+?)(?=;|\.?$))?/g,
      (_, set, role, names) =>
        `${set === "Set" ? "Mark" : "mark"} ${names ?? "a column"} as ${roleOf(role)}`,
    )
    .replace(
      /(date_order|time_format|decimal)( \(--[\w-]+\)) to \S+?(?: or \S+?)*(?=\.?$|[;,] )/,
      "$1$2",
    )
    .replace(OPTION, (_, name) => labelOf(name));
  return sentence(plain);
}
