// Refreshes the page's data, and handles the user's input.
import { counted, duration } from "./format.js";
import { byId, el, offsetIn, show } from "./dom.js";
import { Unauthorized, liveSource, reportSource } from "./source.js";
import { showProgress, showTotals, showWaiting } from "./overview.js";
import { showFailures } from "./failures.js";
import { showGpus, showJobs, showLogs, showTransports, showWorkers } from "./workers.js";
import { showStream } from "./stream.js";

const refreshMilliseconds = 1000;

/** @type {SavedReport | null} */
const saved = JSON.parse(document.getElementById("report")?.textContent ?? "null");
const source = saved ? reportSource(saved) : liveSource();
const filter = /** @type {HTMLInputElement} */ (byId("filter"));

/** @type {View} */
const chosen = { range: saved ? "run" : "recent", match: "", pages: {}, logWorker: "" };
/** @type {{status?: Status, stream?: Stream, logs?: Logs, at?: Date}} */
const latest = {};
let latestDetailsRequest = 0;

function draw() {
  const { status, stream, logs } = latest;
  if (!status) return;
  show(
    "cluster",
    `${status.address} · ${saved ? "ran for" : "up"} ${duration(status.uptime)} · ${counted(status.clients, "client")}`,
  );
  document.title = status.problems.length > 0 ? `(${status.problems.length}) weft` : "weft";
  showTotals(status);
  for (const part of [showProgress, showWaiting, showFailures, showWorkers, showTransports, showGpus, showJobs])
    part(status, chosen);
  if (stream) showStream(stream, chosen);
  if (logs) showLogs(logs, chosen);
  for (const button of byId("ranges").querySelectorAll("button")) {
    button.setAttribute("aria-pressed", `${button.dataset.range === chosen.range}`);
  }
}

/** Loads the task stream and the log that the user has chosen. A response to an earlier choice is dropped. */
async function loadDetails() {
  const request = (latestDetailsRequest += 1);
  chosen.logWorker ||= latest.status?.workers[0]?.name ?? latest.logs?.workers[0] ?? saved?.logs[0]?.worker ?? "";
  const offset = offsetIn(chosen, "stream", latest.stream?.total ?? 0);
  const [stream, logs] = await Promise.all([
    source.stream(chosen.range, chosen.match, offset),
    source.logs(chosen.logWorker),
  ]);
  if (request === latestDetailsRequest) Object.assign(latest, { stream, logs });
}

/** @param {string} label @param {string} kind @param {string} [error] */
function showConnection(label, kind, error) {
  show("connection", el(`span.pill.${kind}`, label));
  show("outage", error ? el("p.notice.error", error) : []);
  document.body.classList.toggle("stale", error !== undefined);
}

/** @param {unknown} error */
function showOutage(error) {
  const age = latest.at ? ` What you see is from ${latest.at.toLocaleTimeString()}.` : "";
  const cause =
    error instanceof Unauthorized
      ? "The scheduler at this address does not know this page's key, so it is probably a new one. Open the link that weft dashboard prints."
      : "The connection to the scheduler is lost: its job has ended, or the ssh tunnel has closed. This page keeps trying.";
  showConnection("connection lost", "bad", cause + age);
}

async function refresh() {
  try {
    latest.status = await source.status();
    await loadDetails();
    latest.at = new Date();
    if (saved) showConnection(`report of ${new Date(saved.written * 1000).toLocaleString()}`, "plain");
    else showConnection("live", "good");
  } catch (error) {
    showOutage(error);
  }
  draw();
}

/** Polls the scheduler, except while the tab is hidden. */
async function keepRefreshing() {
  try {
    if (!document.hidden || !latest.status) await refresh();
  } finally {
    setTimeout(keepRefreshing, refreshMilliseconds);
  }
}

/** @param {Partial<View>} change */
function choose(change) {
  Object.assign(chosen, change);
  draw();
  loadDetails().then(draw, showOutage);
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  const { list, page, range, match, log } = target.dataset;
  if (list) choose({ pages: { ...chosen.pages, [list]: Number(page) } });
  if (range) choose({ range });
  if (match) choose({ match: (filter.value = match), pages: {} });
  if (log) {
    choose({ logWorker: log });
    byId("log").scrollIntoView({ block: "center", behavior: "smooth" });
  }
});
filter.addEventListener("input", () => choose({ match: filter.value, pages: {} }));
byId("log-worker").addEventListener("change", ({ target }) =>
  choose({ logWorker: /** @type {HTMLSelectElement} */ (target).value }),
);
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

byId("ranges").hidden = saved !== null;
if (saved) refresh();
else keepRefreshing();
