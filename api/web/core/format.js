/** Values as text. Amounts are bare: each screen names the portfolio's unit. */

export const MISSING = "–";

const formatter = (options) => {
  const { format } = new Intl.NumberFormat("en", options);
  return (value) => (value == null ? MISSING : format(value).replace("-", "−"));
};

export const count = formatter({ maximumFractionDigits: 0 });
export const decimal = formatter({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
export const share = formatter({ style: "percent", maximumSignificantDigits: 3 });
/** A setting, such as 99.97%, which no rounding may change. */
export const percent = formatter({ style: "percent", maximumFractionDigits: 6 });
const significant = formatter({ maximumSignificantDigits: 3 });
const compact = formatter({ notation: "compact", maximumSignificantDigits: 3 });
const ungrouped = formatter({ maximumSignificantDigits: 5, useGrouping: false });
const [percent2, percent3] = [2, 3].map((digits) =>
  formatter({ style: "percent", minimumFractionDigits: digits, maximumFractionDigits: digits }),
);

export const amount = (value) => (Math.abs(value) >= 100 ? count : significant)(value);
export const shortAmount = (value) => (Math.abs(value) >= 1e7 ? compact : amount)(value);
export const pd = (value) => (value > 0 && value < 0.001 ? percent3 : percent2)(value);

/** A change of a PD, in percentage points. */
export const points = (change) =>
  `${change < 0 ? "−" : "+"}${pd(Math.abs(change)).slice(0, -1)} points`;

export const counted = (number, one, many = `${one}s`) =>
  `${count(number)} ${number === 1 ? one : many}`;
export const entities = (number) => counted(number, "entity", "entities");

/** A value of which nothing is known, such as a user's own column. It may be a year. */
export function anything(value) {
  if (value == null) return MISSING;
  if (typeof value === "number") return (Math.abs(value) >= 10_000 ? count : ungrouped)(value);
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

/** In the reader's time zone. Swedish writes dates as ISO 8601 does. */
export const moment = (iso) =>
  new Date(iso).toLocaleString("sv", { dateStyle: "short", timeStyle: "short" });

export function duration(seconds) {
  const whole = Math.round(seconds);
  return whole < 60 ? `${whole} s` : `${Math.floor(whole / 60)} min ${whole % 60} s`;
}

export const bytes = (size) =>
  size < 2 ** 20 ? `${count(Math.ceil(size / 1024))} KB` : `${amount(size / 2 ** 20)} MB`;

export const words = (name) => name.replaceAll("_", " ");
export const title = (name) => words(name).replace(/^./, (first) => first.toUpperCase());
export const list = (items) => new Intl.ListFormat("en-GB").format(items);
export const types = (type) => type.replaceAll(";", ", ");
export const nameOf = (firm) => firm.name ?? firm.id;

/** Cut in the middle, since names often differ only at the end. */
export function shortened(text, most) {
  const letters = [...text];
  if (letters.length <= most) return text;
  const tail = Math.floor(most / 3);
  return `${letters.slice(0, most - tail - 1).join("")}…${letters.slice(-tail).join("")}`;
}

/** An item of a statement, which is seldom a year. */
export const item = (value) =>
  typeof value === "number" && Math.abs(value) >= 100 ? count(value) : anything(value);
