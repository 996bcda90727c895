// The panels that say how far the run has come, and where its time goes.
import { counted, duration, hueOf, none, perSecond, whole } from "./format.js";
import { bar, byId, clipped, el, hint, pagedTable, show, table } from "./dom.js";
import { workerLink } from "./names.js";

/** Like `duration`, but with two or three digits down to nanoseconds. @param {number} seconds */
function preciseDuration(seconds) {
  if (seconds === 0 || seconds >= 59.95) return duration(seconds);
  const power = Math.min(3, Math.max(0, -Math.floor(Math.log10(seconds * 1.0005) / 3)));
  return `${Number((seconds * 1000 ** power).toPrecision(3))} ${["s", "ms", "µs", "ns"][power]}`;
}

/** @param {number} fraction */
const percent = (fraction) => `${Math.floor(fraction * 100 + 1e-9)}%`;

/** @param {number | null} fraction @param {string} [colour] */
const progressMeter = (fraction, colour) =>
  fraction === null
    ? el("span.meter.wide.unknown", [bar(0), el("span", none)], { title: "How much is left cannot be known" })
    : el("span.meter.wide", [bar(fraction, colour), el("span", percent(fraction))]);

/** @param {RunProgress} run */
function runSummary({ done, pending, cancelled, fraction, time_left }) {
  const total = done + pending + cancelled;
  const parts = [`${whole(done)} of ${counted(total, "top-level task")} done`];
  if (cancelled > 0) parts.push(`${whole(cancelled)} cancelled`);
  if (time_left !== null) parts.push(`about ${duration(time_left)} left`);
  else if (fraction === null) parts.push("time left unknown");
  return total > 0 && el("div", [el("span", parts.join(" · ")), progressMeter(fraction)], { id: "run" });
}

/**
 * The columns of the table of functions. Each can be sorted by its `field`.
 * @type {{heading: string, field: keyof FunctionStatus, cell: (each: FunctionStatus) => Child}[]}
 */
const functionColumns = [
  {
    heading: "Function",
    field: "name",
    cell: ({ name }) =>
      el("span.named", [el("i.swatch", [], { style: `background:var(${hueOf(name)})` }), clipped(name)]),
  },
  {
    heading: "Done",
    field: "progress",
    cell: (each) =>
      progressMeter(
        each.progress_known ? each.progress : null,
        each.failed > each.finished ? "--bad" : hueOf(each.name),
      ),
  },
  { heading: ">Total time", field: "seconds", cell: ({ seconds }) => preciseDuration(seconds) },
  {
    heading: ">Mean time",
    field: "mean_seconds",
    cell: ({ mean_seconds }) => (mean_seconds === null ? none : preciseDuration(mean_seconds)),
  },
  { heading: ">Finished", field: "finished", cell: ({ finished }) => whole(finished) },
  { heading: ">Pending", field: "pending", cell: ({ pending }) => whole(pending) },
  {
    heading: ">Failed",
    field: "failed",
    cell: ({ failed }) => (failed > 0 ? el("span.alarming", whole(failed)) : "0"),
  },
  { heading: ">Cancelled", field: "cancelled", cell: ({ cancelled }) => whole(cancelled) },
  { heading: ">Rate", field: "rate", cell: ({ rate }) => perSecond(rate) },
  {
    heading: ">Time left",
    field: "time_left",
    cell: ({ time_left }) => (time_left === null ? none : duration(time_left)),
  },
];

/** Unknown values come last in either direction. @param {FunctionStatus[]} functions @param {Order} order */
function sortedFunctions(functions, { field, descending }) {
  return [...functions].sort((first, second) => {
    const [a, b] = [first[field], second[field]];
    const byName = first.name.localeCompare(second.name, "en", { numeric: true });
    if (a === null || b === null) return Number(a === null) - Number(b === null) || byName;
    const ascending = field === "name" ? byName : Number(a) - Number(b);
    return (descending ? -ascending : ascending) || byName;
  });
}

/** The order after a click on a column's heading. @param {Order} order @param {string} field @returns {Order} */
export const nextOrder = (order, field) => ({
  field: /** @type {keyof FunctionStatus} */ (field),
  descending: field === order.field ? !order.descending : field !== "name",
});

/** @param {Status} status @param {View} view */
export function showProgress({ functions, progress }, view) {
  if (functions.length === 0) return show("progress", hint("No task has been submitted yet."));
  /** @type {(text: string, column: number) => Child} */
  const sortButton = (text, column) => {
    const { field } = functionColumns[column];
    const arrow = field !== view.order.field ? "" : view.order.descending ? " ↓" : " ↑";
    return el("button.sort", text + arrow, { "data-sort": field, "aria-pressed": `${arrow !== ""}` });
  };
  const headings = functionColumns.map(({ heading }) => heading);
  /** @param {FunctionStatus} each */
  const row = (each) => functionColumns.map(({ cell }) => cell(each));
  show("progress", [
    runSummary(progress),
    pagedTable(view, "functions", headings, sortedFunctions(functions, view.order), row, sortButton),
  ]);
}

/** @param {Status} status */
export function showLongestRunning({ longest_running, ending }) {
  byId("longest-panel").hidden = longest_running.length === 0;
  const rows = longest_running.map(({ call, worker, waiting, age }) => [
    el("code.wrapped", call),
    workerLink(worker),
    waiting ? el("span.quiet", "waiting") : "computing",
    duration(age),
  ]);
  show(
    "longest",
    table(["Task", "Worker", ...(ending ? ["State at the end", ">Had run for"] : ["State", ">Running for"])], rows),
  );
}
