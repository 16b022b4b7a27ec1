// Countries and time zones, by the names that the browser knows.

const names = new Intl.DisplayNames("en", { type: "region", fallback: "none" });
const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

// Retired codes, such as DD, have the name of the country that replaced them.
const isCurrent = (code) => new Intl.Locale(`und-${code}`).region === code;
const codes = d3
  .cross(LETTERS, LETTERS, (a, b) => a + b)
  .filter((code) => names.of(code) && isCurrent(code));

export const COUNTRIES = d3.sort(codes.map((code) => names.of(code)));

export const ZONES = [...new Set(["UTC", ...Intl.supportedValuesOf("timeZone")])];

/** "Germany" as "DE". Any other text is taken for a code, such as US-CA. */
export const regionCode = (text) =>
  codes.find((code) => names.of(code).toLowerCase() === text.toLowerCase()) ?? text.toUpperCase();

export const regionName = (code) => (codes.includes(code) ? names.of(code) : code);

/** "berlin" or "New York" as the zone's full name, if it is one's. */
export function zoneName(text) {
  const typed = text.toLowerCase().replaceAll(" ", "_");
  return ZONES.find((zone) => `/${zone.toLowerCase()}`.endsWith(`/${typed}`)) ?? text;
}
