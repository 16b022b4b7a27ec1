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

export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;

export function age(seconds) {
  if (seconds == null) return "Not yet";
  const units = [
    ["d", 86400],
    ["h", 3600],
    ["min", 60],
    ["s", 1],
  ];
  const [unit, length] = units.find(([, length]) => seconds >= length) ?? units.at(-1);
  return `${Math.floor(Math.max(0, seconds) / length)} ${unit} ago`;
}
