// Countries and time zones, by the names that the browser knows and those that people type.

const names = new Intl.DisplayNames("en", { type: "region", fallback: "none" });
const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

// Browsers name these, but they are no countries.
const NO_COUNTRIES = new Set("AC CP CQ DG EA EU EZ IC QO TA UN XA XB ZZ".split(" "));
const EURO_AREA = { code: "ECB", name: "European Union" }; // the days that its banks are closed
const OTHER_NAMES = {
  TR: ["Turkey"],
  CZ: ["Czech Republic"],
  NL: ["Holland", "The Netherlands"],
  CI: ["Ivory Coast"],
  MM: ["Myanmar", "Burma"],
  KR: ["Korea"],
  HK: ["Hong Kong"],
  AE: ["UAE"],
  US: ["USA", "United States of America"],
  GB: ["UK", "Britain", "Great Britain"],
  "GB-ENG": ["England"],
  "GB-SCT": ["Scotland"],
  "GB-WLS": ["Wales"],
  "GB-NIR": ["Northern Ireland"],
  [EURO_AREA.code]: [EURO_AREA.name, "EU", "Europe", "Eurozone"],
};
// Some browsers still list these zones under the city's former name.
const RENAMED_ZONES = {
  "Africa/Asmera": "Africa/Asmara",
  "America/Godthab": "America/Nuuk",
  "Asia/Calcutta": "Asia/Kolkata",
  "Asia/Katmandu": "Asia/Kathmandu",
  "Asia/Rangoon": "Asia/Yangon",
  "Asia/Saigon": "Asia/Ho_Chi_Minh",
  "Atlantic/Faeroe": "Atlantic/Faroe",
  "Europe/Kiev": "Europe/Kyiv",
};

const folded = (text) =>
  text.normalize("NFKD").toLowerCase().replace("&", "and").replace(/[^a-z/]/g, "");

// Retired codes, such as DD, have the name of the country that replaced them.
const isCurrent = (code) => new Intl.Locale(`und-${code}`).region === code;
const NAMES = new Map([
  ...d3
    .cross(LETTERS, LETTERS, (a, b) => a + b)
    .filter((code) => names.of(code) && isCurrent(code) && !NO_COUNTRIES.has(code))
    .map((code) => [code, names.of(code)]),
  [EURO_AREA.code, EURO_AREA.name],
]);
const CODES = new Map(
  [...NAMES, ...Object.entries(OTHER_NAMES)].flatMap(([code, spellings]) =>
    [spellings].flat().map((name) => [folded(name), code]),
  ),
);

export const COUNTRIES = d3.sort(NAMES.values());

export const ZONES = [
  ...new Set(["UTC", ...Intl.supportedValuesOf("timeZone").map((z) => RENAMED_ZONES[z] ?? z)]),
];

/** "Germany" as "DE". Any other text is taken for a code, such as US-CA. */
export const regionCode = (text) => CODES.get(folded(text)) ?? text.toUpperCase();

export const regionName = (code) => NAMES.get(code) ?? code;

/** "berlin" or "New York" as the zone's full name, if it is one's. */
export function zoneName(text) {
  const zone = [...ZONES, ...Object.keys(RENAMED_ZONES)].find(
    (name) => /^[\p{L} _/-]+$/u.test(text) && `/${folded(name)}`.endsWith(`/${folded(text)}`),
  );
  return RENAMED_ZONES[zone] ?? zone ?? text;
}
