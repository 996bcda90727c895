// The panels about tasks: totals, and reasons for waiting.
import { counted, perSecond, whole } from "./format.js";
import { byId, el, show, table } from "./dom.js";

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
  const actors = workers.reduce((sum, worker) => sum + (worker.actors ?? 0), 0);
  const rate = functions.reduce((sum, each) => sum + each.rate, 0);
  show("totals", [
    tile("Workers", workers.length, `on ${counted(new Set(workers.map((worker) => worker.host)).size, "host")}`),
    tile("Waiting", tasks.waiting, "not started"),
    tile(
      "Running",
      tasks.running,
      `in ${counted(slots, "slot")}${actors > 0 ? ` and ${counted(actors, "actor")}` : ""}`,
    ),
    tile("Seceded", tasks.seceded, "holding no slot"),
    tile("Finished", tasks.finished, rate > 0 ? perSecond(rate) : "nested ones too"),
    tile("Failed", tasks.failed, "after any retries", tasks.failed > 0),
    tasks.cancelled > 0 && tile("Cancelled", tasks.cancelled, "or dropped"),
    !!checkpoint && tile("Checkpointed", checkpoint.results, `${whole(checkpoint.reused)} reused`),
  ]);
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
