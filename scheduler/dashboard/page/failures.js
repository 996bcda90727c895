// The list of failed tasks.
import { duration, whole } from "./format.js";
import { byId, el, offsetIn, pageSize, pager, show } from "./dom.js";

/** A failed task's ancestors from the root down, with recursive calls collapsed. @param {TaskFailure} failure */
function parentChain(failure) {
  /** @type {{name: string, depth: number}[]} */
  const links = [];
  for (const name of failure.parents) {
    if (links[0]?.name === name) links[0].depth += 1;
    else links.unshift({ name, depth: 1 });
  }
  const parents = links.flatMap(({ name, depth }) => [el("code", depth > 1 ? `${name} ×${depth}` : name), " › "]);
  return el("span.parents", [...parents, el("code.alarming", failure.function)]);
}

/** @param {Status} status @param {View} view */
export function showFailures({ failures }, view) {
  byId("failures-panel").hidden = failures.length === 0;
  /** @param {TaskFailure} failure */
  const entry = (failure) =>
    el("article", [
      el("p.spread", [
        parentChain(failure),
        el("span.quiet", [
          failure.repeats > 0 &&
            `seen ${whole(failure.repeats + 1)} times${failure.workers > 1 ? ` on ${whole(failure.workers)} workers` : ""}, first `,
          `at ${duration(failure.at)}`,
          failure.worker !== "" && " on ",
          failure.worker !== "" && el("button.link", failure.worker, { "data-log": failure.worker }),
        ]),
      ]),
      el("pre", failure.message),
    ]);
  const offset = offsetIn(view, "failures", failures.length);
  show("failures", [...failures.slice(offset, offset + pageSize).map(entry), pager(view, "failures", failures.length)]);
}
