// The panels about tasks: totals, progress, and reasons for waiting.
import { counted, duration, hueOf, none, perSecond, whole } from "./format.js";
import { bar, byId, clipped, el, hint, pagedTable, show, table } from "./dom.js";

/** @param {Status} status */
export function showTotals({ tasks, workers, functions, problems, checkpoint }) {
  show(
    "problems",
    problems.map(({ level, text }) => el(`p.notice.${level}`, text)),
  );

  /** @type {(label: string, value: number, note: string, alarming?: boolean) => HTMLElement} */
  const tile = (label, value, note, alarming) =>
    el(alarming ? "div.tile.alarming" : "div.tile", [
      el("span", label),
      el("strong", whole(value), { id: `total-${label.toLowerCase()}` }),
      el("small", note),
    ]);
  const slots = workers.reduce((sum, worker) => sum + worker.nthreads, 0);
  const rate = functions.reduce((sum, each) => sum + each.rate, 0);
  show("totals", [
    tile("Workers", workers.length, `on ${counted(new Set(workers.map((worker) => worker.host)).size, "host")}`),
    tile("Waiting", tasks.waiting, "not started"),
    tile("Running", tasks.running, `in ${counted(slots, "slot")}`),
    tile("Seceded", tasks.seceded, "holding no slot"),
    tile("Finished", tasks.finished, rate > 0 ? perSecond(rate) : "nested ones included"),
    tile("Failed", tasks.failed, "after any retries", tasks.failed > 0),
    !!checkpoint && tile("Checkpointed", checkpoint.results, `${whole(checkpoint.reused)} reused`),
  ]);
}

/** @param {Status} status @param {View} view */
export function showProgress({ functions }, view) {
  if (functions.length === 0) return show("progress", hint("No task has been submitted yet."));
  const sorted = [...functions].sort(
    (a, b) => Number(b.pending > 0) - Number(a.pending > 0) || a.name.localeCompare(b.name),
  );
  const headings = ["Function", "", ">Finished", ">Pending", ">Failed", ">Rate", ">Time left"];
  /** @param {FunctionStatus} each */
  const row = (each) => [
    el("span.named", [el("i.swatch", [], { style: `background:var(${hueOf(each.name)})` }), clipped(each.name)]),
    el("span.meter.wide", [
      bar(each.progress, each.failed > each.finished ? "--bad" : hueOf(each.name)),
      el("span", `${Math.floor(each.progress * 100)}%`),
    ]),
    whole(each.finished),
    whole(each.pending),
    each.failed > 0 ? el("span.alarming", whole(each.failed)) : "0",
    perSecond(each.rate),
    each.time_left === null ? none : duration(each.time_left),
  ];
  show("progress", pagedTable(view, "functions", headings, sorted, row));
}

/** @param {Status} status */
export function showWaiting({ waiting }) {
  byId("waiting-panel").hidden = waiting.length === 0;
  /** @param {WaitGroup} group */
  const entry = (group) =>
    el("article", [
      el("p", [
        el(group.stuck ? "b.alarming" : "b", counted(group.count, "task")),
        `${group.function ? ` such as ${group.function}` : ""}: ${group.reason}.`,
      ]),
      group.needs !== "" &&
        table(
          ["Each needs", group.needs, ""],
          group.workers.map((kind) => [
            kind.count === 1 ? `${kind.example} has` : `${kind.example} and ${whole(kind.count - 1)} more have`,
            kind.has,
            kind.verdict,
          ]),
        ),
      group.advice !== "" && el("p.quiet", group.advice),
    ]);
  show("waiting", waiting.map(entry));
}
