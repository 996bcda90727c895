// The list of failed tasks.
import { clock, counted, whole } from "./format.js";
import { byId, el, hint, offsetIn, pageSize, pager, show } from "./dom.js";
import { workerLink } from "./names.js";

/** The calls from the root down to the failed one, without the middle of a long chain. @param {TaskFailure} failure */
function parentChain({ call, parent_calls }) {
  const keptAtEachEnd = 3;
  const links = parent_calls.map((text) => el("code", text)).reverse();
  const hidden = links.length - 2 * keptAtEachEnd;
  if (hidden > 1) links.splice(keptAtEachEnd, hidden, el("span.quiet", `${whole(hidden)} more`));
  return el("span.parents", [...links.flatMap((link) => [link, " › "]), el("code.alarming", call)]);
}

/** @param {Status} status @param {View} view */
export function showFailures({ failures, failures_dropped }, view) {
  byId("failures-panel").hidden = failures.length === 0;
  /** @param {TaskFailure} failure */
  const entry = (failure) =>
    el("article", [
      el("p.spread", [
        parentChain(failure),
        el("span.quiet", [
          failure.repeats > 0 &&
            `seen ${whole(failure.repeats + 1)} times${failure.workers > 1 ? ` on ${whole(failure.workers)} workers` : ""}, first `,
          `at ${clock(failure.at)}`,
          failure.worker !== "" && " on ",
          failure.worker !== "" && workerLink(failure.worker),
        ]),
      ]),
      el("pre", failure.message),
    ]);
  const offset = offsetIn(view, "failures", failures.length);
  const dropped =
    failures_dropped > 0 &&
    hint(
      `${counted(failures_dropped, "more failure")} ${failures_dropped === 1 ? "is" : "are"} counted but not listed.`,
    );
  show("failures", [
    dropped,
    ...failures.slice(offset, offset + pageSize).map(entry),
    pager(view, "failures", failures.length),
  ]);
}
