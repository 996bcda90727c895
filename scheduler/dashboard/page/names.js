// Shortens long names of workers and hosts without making any two alike.
import { el } from "./dom.js";

const maxLabelLength = 24;

/** How many characters all the names share at their start. @param {string[]} names */
function sharedLength([first, ...others]) {
  let length = 0;
  while (length < first.length && others.every((name) => name[length] === first[length])) length += 1;
  return length;
}

/** Gives each name a label that no other has. @param {string[]} all @returns {Map<string, string>} */
export function distinctLabels(all) {
  const names = [...new Set(all)];
  const long = names.filter((name) => name.length > maxLabelLength);
  if (long.length === 0) return new Map();
  // Some of what the names share is kept on both sides, as context.
  const from = Math.max(0, sharedLength(long) - 8);
  const fromEnd = Math.max(0, sharedLength(long.map((name) => name.split("").reverse().join(""))) - 3);
  /** @type {((name: string) => string)[]} */
  const ways = [
    (name) => `${name.slice(0, 7)}…${name.slice(8 - maxLabelLength)}`,
    (name) => `${name.slice(0, maxLabelLength - 7)}…${name.slice(-6)}`,
    (name) => `${from > 0 ? "…" : ""}${name.slice(from, name.length - fromEnd)}${fromEnd > 0 ? "…" : ""}`,
  ];
  const way = ways.find((each) => new Set(long.map(each)).size === long.length);
  return new Map(way ? long.map((name) => [name, way(name)]) : []);
}

/** @type {Map<string, string>} */
let workerLabels = new Map();

/** Call it with all the workers that the page may mention. @param {string[]} names */
export function setWorkerNames(names) {
  workerLabels = distinctLabels(names);
  const longest = Math.max(0, ...names.map((name) => workerLabel(name).length));
  document.body.style.setProperty("--name-length", `${Math.min(longest, maxLabelLength + 6)}`);
}

/** @param {string} name */
export const workerLabel = (name) => workerLabels.get(name) ?? name;

/** A worker's name, which leads to its log. @param {string} name */
export const workerLink = (name) =>
  el("button.link.name", workerLabel(name), { "data-log": name, title: `Show the log of ${name}` });
