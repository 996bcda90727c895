// The log view. Lines are only ever added and dropped, and not at all while the user is reading or selecting.
import { clock } from "./format.js";
import { byId, el, show } from "./dom.js";
import { workerLabel } from "./names.js";
import { selectEntries } from "./source.js";

const maxLogRows = 4000;
const maxRememberedEntries = 1000;

const logRows = byId("log");
/** What the rows show: the scheduler and the user's choices, and the id up to which entries have been read. */
const shownLog = { key: "", last: 0, isCut: false, isLoaded: false, hasTasks: false };
const logPause = { byButton: false, byScrolling: false };
/** The row of each worker's unfinished line, which that worker's next entry replaces. @type {Map<string, Element>} */
const unfinishedRows = new Map();
/** The latest entries by id, for choices that are made while the connection is lost. @type {Map<number, LogEntry>} */
const rememberedEntries = new Map();
let rememberedFrom = 0;
let latestLogRequest = 0;

function hasLogSelection() {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && logRows.contains(selection.anchorNode);
}

const isLogPaused = () => logPause.byButton || logPause.byScrolling || hasLogSelection();

function showLogState() {
  show("log-follow", isLogPaused() ? "Follow" : "Pause");
  byId("log-paused").hidden = !isLogPaused();
  logRows.classList.toggle("with-tasks", shownLog.hasTasks);
}

function clearLog() {
  logRows.replaceChildren();
  unfinishedRows.clear();
  Object.assign(shownLog, { last: 0, isCut: false, isLoaded: false, hasTasks: false });
}

/** @param {LogEntry} entry @param {string} text */
function logRow({ at, worker, task, note }, text) {
  return el(
    note ? "div.line.note" : "div.line",
    [
      el("time", clock(at)),
      el("span.writer", workerLabel(worker), { title: worker }),
      el("span.task", task, task ? { title: task } : {}),
      el("span.text", text),
    ],
    { "data-at": `${at}` },
  );
}

/** Workers send their output in batches, so a line may be older than some that are shown. @param {HTMLElement} row */
function insertByTime(row) {
  let before = /** @type {HTMLElement | null} */ (logRows.lastElementChild);
  while (before && Number(before.dataset.at) > Number(row.dataset.at))
    before = /** @type {HTMLElement | null} */ (before.previousElementSibling);
  if (before) before.after(row);
  else logRows.prepend(row);
}

/** @param {LogEntry[]} entries @param {boolean} followsGap */
function addEntries(entries, followsGap) {
  const lines = [...entries]
    .sort((a, b) => a.at - b.at || a.id - b.id)
    .flatMap((entry) =>
      `${entry.note ? "scheduler: " : ""}${entry.text}`
        .replace(/\n$/, "")
        .split("\n")
        .map((text) => ({ entry, text })),
    );
  const kept = lines.slice(-maxLogRows);
  if (followsGap || kept.length < lines.length) {
    if (logRows.childElementCount === 0) shownLog.isCut = true;
    else if (kept.length > 0)
      insertByTime(el("div.line.gap", "Some lines are missing here.", { "data-at": `${kept[0].entry.at}` }));
  }
  for (const { entry, text } of kept) {
    const row = logRow(entry, text);
    unfinishedRows.get(entry.worker)?.remove();
    if (entry.text.endsWith("\n")) unfinishedRows.delete(entry.worker);
    else unfinishedRows.set(entry.worker, row);
    shownLog.hasTasks ||= entry.task !== "";
    insertByTime(row);
  }
  for (let excess = logRows.childElementCount - maxLogRows; excess > 0; excess -= 1) {
    logRows.firstElementChild?.remove();
    shownLog.isCut = true;
  }
  showLogState();
  logRows.scrollTop = logRows.scrollHeight;
}

/** @param {LogEntry[]} entries */
function remember(entries) {
  for (const entry of entries) if (entry.text.endsWith("\n")) rememberedEntries.set(entry.id, entry);
  for (const id of rememberedEntries.keys()) {
    if (rememberedEntries.size > maxRememberedEntries) rememberedEntries.delete(id);
  }
}

/** @param {string[]} workers @param {View} view */
function showLogChoices(workers, view) {
  const names = view.logWorker === "" || workers.includes(view.logWorker) ? workers : [...workers, view.logWorker];
  show("log-worker", [
    el("option", "All workers", { value: "" }),
    ...names.map((name) => el("option", workerLabel(name), { value: name, title: name })),
  ]);
}

/** @param {View} view */
function logNote({ logSearch }) {
  if (shownLog.isCut)
    return logSearch
      ? "Older lines were not kept, or do not fit here. The workers' own output has them all."
      : "These are the latest lines. One worker's log, or a search, may reach further back.";
  if (logRows.childElementCount > 0) return "";
  return logSearch ? "No line has this text." : "What workers log and what their tasks print will appear here.";
}

/**
 * Adds the lines that are new, or starts again if the user has chosen other lines. It throws if the source does.
 * @param {Source} source @param {View} view @param {number} started Tells one scheduler from the next on its port.
 */
export async function refreshLog(source, view, started) {
  const query = { worker: view.logWorker, search: view.logSearch };
  const key = JSON.stringify([started, query]);
  if (rememberedFrom !== started) rememberedEntries.clear();
  rememberedFrom = started;
  if (key !== shownLog.key) {
    shownLog.key = key;
    clearLog();
    followLog();
  }
  if (isLogPaused()) return;
  const request = (latestLogRequest += 1);
  const choice = /** @type {HTMLSelectElement} */ (byId("log-worker"));
  try {
    const { workers, last, gap, entries } = await source.lines({ ...query, after: shownLog.last });
    if (request !== latestLogRequest || isLogPaused()) return;
    if (!shownLog.isLoaded) clearLog();
    Object.assign(shownLog, { last, isLoaded: true });
    if (query.search === "") remember(entries);
    addEntries(entries, gap);
    showLogChoices(workers, view);
    show("log-note", logNote(view));
  } catch (error) {
    if (request === latestLogRequest && !shownLog.isLoaded) {
      clearLog();
      addEntries(selectEntries([...rememberedEntries.values()], { ...query, after: 0 }), false);
      show("log-note", "Without a connection, this has only lines that the page had already received.");
    }
    throw error;
  } finally {
    if (choice.value !== view.logWorker) choice.value = view.logWorker;
  }
}

function followLog() {
  if (hasLogSelection()) getSelection()?.removeAllRanges();
  Object.assign(logPause, { byButton: false, byScrolling: false });
  logRows.scrollTop = logRows.scrollHeight;
  showLogState();
}

/** @param {(change: Partial<View>) => void} onChange */
export function handleLogInput(onChange) {
  const choice = /** @type {HTMLSelectElement} */ (byId("log-worker"));
  const search = /** @type {HTMLInputElement} */ (byId("log-search"));
  choice.addEventListener("change", () => onChange({ logWorker: choice.value }));
  // A search reads every log, so it waits for a pause in the typing.
  let typing = 0;
  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => onChange({ logSearch: search.value }), 150);
  });
  byId("log-follow").addEventListener("click", () => {
    if (isLogPaused()) followLog();
    else logPause.byButton = true;
    showLogState();
    onChange({});
  });
  logRows.addEventListener("scroll", () => {
    logPause.byScrolling = logRows.scrollHeight - logRows.scrollTop - logRows.clientHeight > 8;
    showLogState();
  });
  document.addEventListener("selectionchange", showLogState);
}
