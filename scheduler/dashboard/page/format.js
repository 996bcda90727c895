// Formats numbers, sizes, durations and times for display, and assigns colours to functions.

export const none = "–";

/** @param {number} value */
export const whole = (value) => Math.round(value).toLocaleString("en-US");

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(value, 1)) / 10));
  const scaled = value / 1024 ** power;
  return `${scaled.toFixed(power > 0 && scaled < 10 ? 1 : 0)} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds > 0 && seconds < 0.95) return `${Math.max(seconds, 0.1).toFixed(1)} s`;
  const total = Math.round(seconds);
  /** @type {(size: number, unit: string, smallSize: number, smallUnit: string) => string} */
  const pair = (size, unit, smallSize, smallUnit) => {
    const rest = Math.floor((total % size) / smallSize);
    return `${Math.floor(total / size)} ${unit}${rest ? ` ${rest} ${smallUnit}` : ""}`;
  };
  if (total >= 86400) return pair(86400, "d", 3600, "h");
  if (total >= 3600) return pair(3600, "h", 60, "min");
  return total >= 60 ? pair(60, "min", 1, "s") : `${total} s`;
}

/** @param {number} rate */
export function perSecond(rate) {
  if (rate <= 0) return none;
  if (rate < 1 / 60) return `${(rate * 3600).toFixed(1)}/h`;
  if (rate < 1) return `${(rate * 60).toFixed(1)}/min`;
  return `${new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 }).format(rate)}/s`;
}

/** "0-3,8" for CPUs 0, 1, 2, 3 and 8. @param {number[]} cpus */
export function cpuRanges(cpus) {
  const firsts = cpus.filter((cpu, i) => cpus[i - 1] !== cpu - 1);
  const lasts = cpus.filter((cpu, i) => cpus[i + 1] !== cpu + 1);
  return firsts.map((first, i) => (first === lasts[i] ? `${first}` : `${first}-${lasts[i]}`)).join(",");
}

const calendar = { started: 0, today: "" };

/** Sets the origin of `clock`. @param {Status} status */
export function setClock({ started, uptime }) {
  Object.assign(calendar, { started, today: dateAt(started + uptime).toDateString() });
}

/** @param {number} seconds Since 1970. */
const dateAt = (seconds) => new Date(Math.round(seconds * 1000));

/**
 * The page's one way to name a moment: the time of day where the browser is, and the date if it is not the status's.
 * @param {number} at Seconds since the scheduler started.
 */
export function clock(at) {
  const date = dateAt(calendar.started + at);
  const [, month, day] = date.toDateString().split(" ");
  return `${date.toDateString() === calendar.today ? "" : `${month} ${day} `}${date.toTimeString().slice(0, 8)}`;
}

/** What `clock` adds to a time, in seconds. */
export const clockOffset = () => calendar.started - dateAt(calendar.started).getTimezoneOffset() * 60;

// People cannot tell many more colours apart. The other functions are grey.
const hueCount = 20;

/** The functions that have a colour, at its number. @type {string[]} */
const hueOwners = [];

/**
 * Gives colours to the functions that weigh most. A function keeps its colour until another weighs twice as much.
 * @param {Map<string, number>} weights
 */
export function assignHues(weights) {
  const weightOf = (/** @type {string} */ name) => weights.get(name) ?? 0;
  for (const name of [...weights.keys()].sort((a, b) => weightOf(b) - weightOf(a))) {
    if (name === "" || hasHue(name)) continue;
    if (hueOwners.length < hueCount) {
      hueOwners.push(name);
      continue;
    }
    const lightest = hueOwners.reduce((a, b) => (weightOf(b) < weightOf(a) ? b : a));
    if (weightOf(name) <= 2 * weightOf(lightest)) return;
    hueOwners[hueOwners.indexOf(lightest)] = name;
  }
}

/** @param {string} name */
export const hasHue = (name) => hueOwners.includes(name);

/** The CSS variable that holds a function's colour. @param {string} name */
export const hueOf = (name) => `--hue-${hasHue(name) ? hueOwners.indexOf(name) : "other"}`;
