// Numbers as people read them.

const NOTHING = "–";

export const count = (value) => (value == null ? NOTHING : d3.format(",")(value));

/** About three digits; more when `spread`, the size of the differences that matter, needs them. */
export function number(value, spread = value) {
  if (value == null) return NOTHING;
  const size = Math.abs(value);
  if (size === 0) return "0";
  const finest = Math.abs(spread) || size;
  const digits = Math.floor(Math.log10(size)) - Math.floor(Math.log10(finest)) + 3;
  if (size >= 1e6 && digits <= 5) return d3.format(`.${Math.max(3, digits)}~s`)(value);
  if (finest < 1e-4) return d3.format(`.${Math.max(1, Math.min(digits, 15))}~g`)(value);
  const decimals = Math.max(0, 2 - Math.floor(Math.log10(finest)));
  return d3.format(`,.${Number.isInteger(value) ? 0 : decimals}f`)(value);
}

export const signed = (value, spread) => `${value > 0 ? "+" : ""}${number(value, spread)}`;

export const percent = (share, sign = "") =>
  share == null ? NOTHING : d3.format(`${sign},.0%`)(share);

/** To a tenth of a percent. */
export const share = (value, sign = "") =>
  value == null ? NOTHING : d3.format(`${sign},.1%`)(value);

/** In full, with the decimals that amounts of this `size` call for, so that a column adds up. */
export function amountLabel(value, size = value, sign = "") {
  if (value == null) return NOTHING;
  const decimals = Math.max(0, 2 - Math.floor(Math.log10(Math.abs(size) || 100)));
  if (decimals > 6 || Math.abs(value) >= 1e15) return number(value);
  const text = d3.format(`${sign},.${Number.isInteger(value) ? 0 : decimals}f`)(value);
  return /[1-9]/.test(text) ? text : "0";
}

export const plural = (amount, noun) =>
  `${count(amount)} ${noun}${amount === 1 || noun.endsWith("s") ? "" : "s"}`;

const WRITES_DECIMAL_COMMAS = new Intl.NumberFormat(navigator.language).format(0.5).includes(",");

/** A number as typed, with a point or a comma for decimals. The browser's language settles 1,500. */
export function parseNumber(text) {
  const bare = (text ?? "").replace(/\s/g, "").replace("−", "-");
  const decimals = WRITES_DECIMAL_COMMAS && /^[^,]*,\d+$/.test(bare);
  const grouped = !decimals && /^-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$/.test(bare);
  const plain = grouped ? bare.replaceAll(",", "") : bare.replace(",", ".");
  const value = /^[+-]?[\d.]+(e[+-]?\d+)?$/i.test(plain) ? Number(plain) : NaN;
  return Number.isFinite(value) ? value : null;
}

export const NUMBER_ADVICE = "Write a number such as 1500 or 2.5";

/** The function that spells these values and others like them, all to the same precision. */
export function spelling(values) {
  const [low, high] = d3.extent(values);
  return (value) => number(value, high - low);
}

export function ago(seconds) {
  const units = [
    ["year", 31_556_952, 2],
    ["month", 2_629_746, 2],
    ["day", 86_400, 2],
    ["hour", 3600, 1],
    ["minute", 60, 1],
  ];
  const [unit, length] = units.find(([, length, least]) => seconds >= least * length) ?? [];
  return unit ? `${plural(Math.floor(seconds / length), unit)} ago` : "just now";
}

export const capital = (text) => text.replace(/^\p{L}/u, (first) => first.toUpperCase());

/** Orders ids as people do: shop 2 before shop 10. */
export const byName = new Intl.Collator(undefined, { numeric: true }).compare;
