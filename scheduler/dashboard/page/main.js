// Refreshes the page's data, and handles the user's input.
import { clock, counted, duration, setClock } from "./format.js";
import { byId, el, offsetIn, show } from "./dom.js";
import { setWorkerNames } from "./names.js";
import { Unauthorized, liveSource, savedSource, sleep } from "./source.js";
import { showTotals, showWaiting } from "./overview.js";
import { nextOrder, showLongestRunning, showProgress } from "./progress.js";
import { showFailures } from "./failures.js";
import { showGpus, showJobs, showTransports, showWorkers } from "./workers.js";
import { handleLegendInput } from "./legend.js";
import { colourFunctions, showStream } from "./stream.js";
import { handleLogInput, refreshLog } from "./log.js";
import { endFlame, showFlame, startFlame } from "./flame.js";
import { showEnding } from "./ending.js";

const refreshMilliseconds = 1000;
// A request that fails because the run has ended may be quicker than the news of that.
const outageDelayMilliseconds = 500;

/** @param {string} id */
const embedded = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");
/** @type {SavedRun | null} */
const report = embedded("report");
/** @type {Source} */
let source;
let hasEnded = false;
const filter = /** @type {HTMLInputElement} */ (byId("filter"));

/** @type {View} */
const chosen = {
  range: "recent",
  match: "",
  pages: {},
  order: { field: "seconds", descending: true },
  logWorker: "",
  logSearch: "",
};
/** @type {{status?: Status, stream?: Stream}} */
const latest = {};
let latestDetailsRequest = 0;

/** @param {Status} status */
function showHeader(status) {
  const clients = status.ending ? "" : ` · ${counted(status.clients, "client")}`;
  show("cluster", `${status.address} · ${status.ending ? "ran for" : "up"} ${duration(status.uptime)}${clients}`);
  const ending = showEnding(status, embedded("exit-status"));
  if (report) showConnection(`report of ${new Date(report.written * 1000).toLocaleString()}`, "plain");
  else if (ending) showConnection(ending.outcome, ending.kind);
  const badge = ending?.outcome ?? status.problems.length;
  document.title = badge ? `(${badge}) weft` : "weft";
}

/** Names the time of each problem that has one by the page's clock. @param {Status} status */
const datedProblems = ({ problems }) =>
  problems.map((each) => (each.at === undefined ? each : { ...each, text: `At ${clock(each.at)}, ${each.event}` }));

function draw() {
  const { status, stream } = latest;
  if (!status) return;
  colourFunctions(status, stream);
  showHeader(status);
  showTotals({ ...status, problems: datedProblems(status) });
  showLongestRunning(status);
  for (const part of [showProgress, showWaiting, showFailures, showWorkers, showTransports, showGpus, showJobs])
    part(status, chosen);
  if (stream) showStream(stream, chosen);
  showFlame(status, chosen);
  for (const button of byId("ranges").querySelectorAll("button")) {
    button.setAttribute("aria-pressed", `${button.dataset.range === chosen.range}`);
  }
}

/** Loads the task stream and the log that the user has chosen. A response to an earlier choice is dropped. */
async function loadDetails() {
  const request = (latestDetailsRequest += 1);
  const offset = offsetIn(chosen, "stream", latest.stream?.total ?? 0);
  const [stream] = await Promise.all([
    source.stream(chosen.range, chosen.match, offset),
    latest.status && refreshLog(source, chosen, latest.status.started),
  ]);
  if (request === latestDetailsRequest) latest.stream = stream;
}

/** @param {string} label @param {string} kind @param {string} [error] */
function showConnection(label, kind, error) {
  show("connection", el(`span.pill.${kind}`, label));
  show("outage", error ? el("p.notice.error", error) : []);
  document.body.classList.toggle("stale", error !== undefined);
}

/** @param {unknown} error */
async function showOutage(error) {
  await sleep(outageDelayMilliseconds);
  if (hasEnded) return;
  const age = latest.status ? ` What you see is from ${clock(latest.status.uptime)}.` : "";
  const cause =
    error instanceof Unauthorized
      ? "The scheduler at this address does not know this page's key, so it is probably a new one. Open the link that weft dashboard prints."
      : "The connection to the scheduler is lost: it was killed, or the ssh tunnel has closed. This page keeps trying.";
  showConnection("connection lost", "bad", cause + age);
}

/** @param {Status} status */
function adopt(status) {
  latest.status = status;
  setClock(status);
  setWorkerNames([...status.workers, ...status.departed_workers].map((worker) => worker.name));
}

async function refresh() {
  try {
    const status = await source.status();
    if (hasEnded) return;
    adopt(status);
    await loadDetails();
    if (!hasEnded) showConnection("live", "good");
  } catch (error) {
    await showOutage(error);
  }
  draw();
}

/** Polls the scheduler until its run ends, except while the tab is hidden. */
async function keepRefreshing() {
  try {
    if (!hasEnded && (!document.hidden || !latest.status)) await refresh();
  } finally {
    if (!hasEnded) setTimeout(keepRefreshing, refreshMilliseconds);
  }
}

/** From here on the page needs no scheduler. @param {SavedRun} run */
function showSavedRun(run) {
  hasEnded = true;
  source = savedSource(run);
  endFlame();
  adopt(run.status);
  byId("ranges").hidden = true;
  choose({ range: "run" });
}

/** @param {Partial<View>} change */
function choose(change) {
  Object.assign(chosen, change);
  draw();
  loadDetails().then(draw, showOutage);
}

document.addEventListener("click", ({ target }) => {
  if (!(target instanceof HTMLElement)) return;
  const { list, page, sort, range, match, log } = target.dataset;
  if (list) choose({ pages: { ...chosen.pages, [list]: Number(page) } });
  if (sort) choose({ order: nextOrder(chosen.order, sort), pages: { ...chosen.pages, functions: 0 } });
  if (range) choose({ range });
  if (match) choose({ match: (filter.value = match), pages: {} });
  if (log) {
    choose({ logWorker: log });
    byId("log-controls").scrollIntoView({ block: "center", behavior: "smooth" });
  }
});
filter.addEventListener("input", () => choose({ match: filter.value, pages: {} }));
handleLogInput(choose);
handleLegendInput(() => latest.stream && showStream(latest.stream, chosen));
addEventListener("resize", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);

if (report) {
  document.body.classList.add("report");
  showSavedRun(report);
} else {
  const live = liveSource();
  source = live;
  startFlame(live.profile);
  live.ending().then(showSavedRun);
  keepRefreshing();
}
