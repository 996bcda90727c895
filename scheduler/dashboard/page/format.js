// Formats numbers, sizes and durations for display, and assigns colours to functions.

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

/** @type {Map<string, number>} */
const hues = new Map();

/** The CSS variable that holds a function's colour, which stays the same while the page is open. @param {string} name */
export function hueOf(name) {
  if (!hues.has(name)) hues.set(name, hues.size % 8);
  return `--hue-${hues.get(name)}`;
}
