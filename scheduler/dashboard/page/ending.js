// Says how a run has ended.
import { clock } from "./format.js";
import { el, show } from "./dom.js";

/** The style of each outcome's notice and pill. The others are bad. @type {Record<string, string>} */
const outcomeKinds = {
  finished: "good",
  "finished with failures": "warning",
  "shut down": "plain",
  "idle timeout": "plain",
};

/**
 * Shows the notice, and returns the outcome and its style.
 * @param {Status} status @param {number | null} exitStatus Of a program that failed after it had closed its cluster.
 */
export function showEnding({ ending, uptime }, exitStatus) {
  if (!ending) return null;
  const outcome = exitStatus !== null && ending.outcome.startsWith("finished") ? "failed" : ending.outcome;
  const kind = outcomeKinds[outcome] ?? "bad";
  show(
    "ending",
    el(`p.notice.${kind === "bad" ? "error" : kind}`, [
      el("b", `${outcome[0].toUpperCase()}${outcome.slice(1)}. `),
      `${ending.counts} The cluster ended at ${clock(uptime)}, because ${ending.reason}`,
      exitStatus !== null && ` The program then exited with status ${exitStatus}.`,
    ]),
  );
  return { outcome, kind };
}
