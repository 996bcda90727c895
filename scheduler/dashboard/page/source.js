// The page's two data sources: the scheduler's HTTP API, and the last state of a run, which a report embeds and
// which the scheduler sends to an open page as it ends.
import { pageSize } from "./dom.js";

/** The scheduler rejected the key of this page. */
export class Unauthorized extends Error {}

/** @param {number} milliseconds */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** @returns {Source & {ending(): Promise<SavedRun>, profile: ProfileSource}} */
export function liveSource() {
  const address = new URL(location.href);
  const key = address.searchParams.get("key");
  // The response that delivered this page set a cookie with the key, so the secret can leave the address bar.
  address.searchParams.delete("key");
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
  const folder = address.origin + address.pathname.replace(/\/?$/, "/");
  let cookiesWork = true;

  /** @type {(name: string, query?: Record<string, string>, timeout?: number) => Promise<any>} */
  const get = async (name, query = {}, timeout = 8000) => {
    // Another request may find out that cookies do not work while this one is under way.
    const sendsKey = key !== null && !cookiesWork;
    const parameters = new URLSearchParams(sendsKey ? { ...query, key } : query);
    const response = await fetch(`${folder}api/v1/${name}?${parameters}`, {
      cache: "no-store",
      signal: AbortSignal.timeout(timeout),
    });
    if (response.ok) return response.json();
    if (response.status !== 401) throw new Error(`the answer was HTTP ${response.status}`);
    if (sendsKey || key === null) throw new Unauthorized();
    cookiesWork = false;
    return get(name, query, timeout);
  };

  // A browser has only six connections to a host. So the tabs of one dashboard take turns at waiting for the end, and
  // the one that learns of it tells the others.
  /** @param {(run: SavedRun) => void} resolve */
  const awaitEnding = async (resolve) => {
    const tabs = new BroadcastChannel(folder);
    let hasEnded = false;
    /** @param {SavedRun} run */
    const end = (run) => {
      hasEnded = true;
      resolve(run);
    };
    tabs.onmessage = ({ data }) => end(data);
    const ask = async () => {
      const run = hasEnded ? null : await get("ending", {}, 30_000);
      if (run === null) return;
      tabs.postMessage(run);
      end(run);
    };
    while (!hasEnded) await (navigator.locks?.request(folder, ask) ?? ask()).catch(() => sleep(1000));
  };
  return {
    status: () => get("status"),
    stream: (range, match, offset) => get("stream", { range, match, offset: `${offset}` }),
    lines: ({ worker, search, after }) => get("lines", { worker, search, after: `${after}` }),
    profile: (worker) => get("profile", { worker, seconds: "1" }),
    ending: () => new Promise(awaitEnding),
  };
}

/** Selects lines as the scheduler does. @param {LogEntry[]} entries @param {LogQuery} query */
export function selectEntries(entries, { worker, search, after }) {
  /** @param {string} text */
  const matches = (text) => text.toLowerCase().includes(search.toLowerCase());
  /** @param {string} text */
  const matchingLines = (text) =>
    text
      .split(/(?<=\n)/)
      .filter(matches)
      .join("");
  return entries
    .filter((entry) => entry.id > after && (worker === "" || entry.worker === worker))
    .map((entry) => (matches(entry.task) ? entry : { ...entry, text: matchingLines(entry.text) }))
    .filter((entry) => entry.text !== "");
}

/** @param {SavedRun} run @returns {Source} */
export function savedSource({ status, stream, log }) {
  return {
    status: async () => status,
    stream: async (_range, match, offset) => {
      const lanes = stream.lanes.filter((lane) => lane.worker.includes(match));
      return { ...stream, total: lanes.length, lanes: lanes.slice(offset, offset + pageSize) };
    },
    lines: async (query) => ({
      ...log,
      gap: log.gap && query.after < (log.entries[0]?.id ?? 0),
      entries: selectEntries(log.entries, query),
    }),
  };
}
