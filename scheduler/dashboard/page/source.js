// The page's two data sources: the scheduler's HTTP API, and the JSON that is embedded in a saved report.
import { pageSize } from "./dom.js";

/** The scheduler rejected the key of this page. */
export class Unauthorized extends Error {}

/** @returns {Source} */
export function liveSource() {
  const address = new URL(location.href);
  const key = address.searchParams.get("key");
  // The response that delivered this page set a cookie with the key, so the secret can leave the address bar.
  address.searchParams.delete("key");
  address.searchParams.delete("token");
  history.replaceState(null, "", address);
  const folder = address.origin + address.pathname.replace(/\/?$/, "/");
  let cookiesWork = true;

  /** @type {(name: string, query?: Record<string, string>) => Promise<any>} */
  const get = async (name, query = {}) => {
    const parameters = new URLSearchParams(cookiesWork || !key ? query : { ...query, key });
    const response = await fetch(`${folder}api/v1/${name}?${parameters}`, { signal: AbortSignal.timeout(8000) });
    if (response.ok) return response.json();
    if (response.status !== 401) throw new Error(`the answer was HTTP ${response.status}`);
    if (!cookiesWork || !key) throw new Unauthorized();
    cookiesWork = false;
    return get(name, query);
  };
  return {
    status: () => get("status"),
    stream: (range, match, offset) => get("stream", { range, match, offset: `${offset}` }),
    logs: (worker) => get("logs", { worker }),
  };
}

/** @param {SavedReport} report @returns {Source} */
export function reportSource(report) {
  return {
    status: async () => report.status,
    stream: async (_range, match, offset) => {
      const lanes = report.stream.lanes.filter((lane) => lane.worker.includes(match));
      return { ...report.stream, total: lanes.length, lanes: lanes.slice(offset, offset + pageSize) };
    },
    logs: async (worker) => ({
      workers: report.logs.map((log) => log.worker),
      text: report.logs.find((log) => log.worker === worker)?.text ?? "",
    }),
  };
}
