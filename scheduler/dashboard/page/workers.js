// The panels about machines: workers, transfers, GPUs and Slurm jobs.
import { bytes, clock, counted, cpuRanges, duration, none, whole } from "./format.js";
import { byId, clipped, el, hint, meter, pageSize, pagedTable, show } from "./dom.js";
import { distinctLabels, workerLabel, workerLink } from "./names.js";

const nameOrder = new Intl.Collator("en", { numeric: true });

/** @param {WorkerStatus} worker */
const memoryShare = (worker) => (worker.memory_limit > 0 ? (worker.memory ?? 0) / worker.memory_limit : 0);

/** @param {WorkerStatus} worker */
const isSilent = (worker) => typeof worker.silent_for === "number";

/** @param {WorkerStatus} worker @param {Status} status */
function statePill(worker, { ending }) {
  if (isSilent(worker)) return el("span.pill.bad", `silent for ${duration(worker.silent_for ?? 0)}`);
  if (worker.slowdown) {
    const state = worker.state === "serving" || ending ? "" : `${worker.state}, `;
    return el("span.pill", `${state}${worker.slowdown.toFixed(1)}× slower`, {
      title: "Than its peers, at the same functions",
    });
  }
  if (ending) return el("span.pill.plain", "ended");
  return el(worker.state === "serving" ? "span.pill.good" : "span.pill", worker.state);
}

/** A square for every worker, shown when the table has several pages. @param {WorkerStatus[]} workers */
function workerMap(workers) {
  const squares = workers.map((worker) => {
    const busy = Math.min(1, (worker.running ?? 0) / worker.nthreads);
    const kind = isSilent(worker) ? "i.silent" : memoryShare(worker) > 0.9 ? "i.full" : "i";
    const load = `${worker.running ?? 0} of ${worker.nthreads} slots busy, ${bytes(worker.memory ?? 0)}`;
    return el(kind, [], {
      "data-match": worker.name,
      title: `${worker.name}: ${isSilent(worker) ? "silent" : load}`,
      style: `opacity:${kind === "i" ? (0.16 + 0.84 * busy).toFixed(2) : 1}`,
    });
  });
  return el("div", [
    el("div.map", squares),
    el("p.quiet", "One square a worker: stronger is busier, red is short of memory, and amber is silent."),
  ]);
}

/** @param {Status} status @param {View} view @param {(host: string) => string} hostLabel */
function showDeparted({ departed_workers: departed, departed_workers_unlisted: unlisted }, view, hostLabel) {
  const matching = departed.filter((worker) => worker.name.includes(view.match));
  /** @param {DepartedWorker} worker */
  const row = (worker) => [
    workerLink(worker.name),
    el("span.name", hostLabel(worker.host), { title: worker.host }),
    clock(worker.at),
    whole(worker.finished),
    whole(worker.restarts),
    el(worker.planned ? "span.wrapped" : "span.wrapped.alarming", worker.reason),
  ];
  const headings = ["Worker", "Host", "Left at", ">Finished", ">Restarts", "Why"];
  show("departed", [
    matching.length > 0 && el("h3", "Workers that have left"),
    matching.length > 0 && pagedTable(view, "departed", headings, matching, row),
    unlisted > 0 && el("p.quiet", `Not listed: ${counted(unlisted, "worker")} that left earlier.`),
  ]);
}

/** @param {Status} status */
function whyNoWorkers({ workers, worker_joins: joins, ending }) {
  if (workers.length > 0) return "No worker has such a name.";
  if (joins > 0) return ending ? "No worker was left at the end." : "No worker is connected now.";
  return ending ? "No worker ever joined." : "No worker has joined. Start some with weft worker or weft slurm.";
}

/** @param {Status} status @param {View} view */
export function showWorkers(status, view) {
  const hostLabels = distinctLabels([...status.workers, ...status.departed_workers].map((worker) => worker.host));
  const hostLabel = (/** @type {string} */ host) => hostLabels.get(host) ?? host;
  const all = [...status.workers].sort((a, b) => nameOrder.compare(a.name, b.name));
  const matching = all.filter((worker) => worker.name.includes(view.match));
  const spills = all.some((worker) => worker.spilled_bytes);
  const restarts = all.some((worker) => worker.restarts);
  const actors = all.some((worker) => worker.actors);
  const headings = ["Worker", "Host", "State", ">Running", ...(actors ? [">Actors"] : []), ">Finished"];
  headings.push(...(restarts ? [">Restarts"] : []), "CPU", "Memory", ">Stored");
  headings.push(...(spills ? [">Spilled"] : []), "Pinned to", ">Time left");
  /** @param {WorkerStatus} worker */
  const row = (worker) => [
    workerLink(worker.name),
    el("span.name", hostLabel(worker.host), {
      title: `Process ${worker.pid} on ${worker.host}${worker.job ? `, in job ${worker.job}` : ""}`,
    }),
    statePill(worker, status),
    `${worker.running ?? 0} / ${worker.nthreads}`,
    ...(actors ? [whole(worker.actors ?? 0)] : []),
    whole(worker.finished ?? 0),
    ...(restarts ? [whole(worker.restarts ?? 0)] : []),
    isSilent(worker)
      ? none
      : meter((worker.cpu_percent ?? 0) / 100 / worker.nthreads, `${whole(worker.cpu_percent ?? 0)}%`),
    meter(
      memoryShare(worker),
      `${bytes(worker.memory ?? 0)} / ${bytes(worker.memory_limit)}`,
      memoryShare(worker) > 0.9 ? "--bad" : undefined,
    ),
    bytes(worker.stored_bytes ?? 0),
    ...(spills ? [bytes(worker.spilled_bytes ?? 0)] : []),
    clipped(cpuRanges(worker.cpus) || none),
    typeof worker.time_left === "number" ? duration(worker.time_left) : none,
  ];
  showDeparted(status, view, hostLabel);
  show("workers", [
    all.length > pageSize && workerMap(all),
    matching.length === 0 ? hint(whyNoWorkers(status)) : pagedTable(view, "workers", headings, matching, row),
  ]);
}

/** Workers with the same transport, device and note share a row. @param {Status} status @param {View} view */
export function showTransports({ workers }, view) {
  /** @type {Map<string, {names: string[], all: Transport[]}>} */
  const kinds = new Map();
  for (const { name, transport } of workers) {
    if (!transport?.name || !name.includes(view.match)) continue;
    const key = JSON.stringify([transport.name, transport.device, transport.note]);
    const kind = kinds.get(key) ?? { names: [], all: [] };
    kind.names.push(name);
    kind.all.push(transport);
    kinds.set(key, kind);
  }
  byId("transports-panel").hidden = kinds.size === 0;
  /** @param {{names: string[], all: Transport[]}} kind */
  const row = ({ names, all }) => {
    /** @param {"fallbacks" | "bytes_sent" | "bytes_received"} field */
    const sum = (field) => all.reduce((total, each) => total + each[field], 0);
    return [
      el("span", `${workerLabel(names[0])}${names.length === 1 ? "" : ` and ${whole(names.length - 1)} more`}`),
      all[0].name,
      clipped(all[0].device || none),
      bytes(sum("bytes_sent")),
      bytes(sum("bytes_received")),
      sum("fallbacks") > 0 ? el("span.alarming", whole(sum("fallbacks"))) : "0",
      el("span.wrapped", all[0].note || none),
    ];
  };
  const headings = ["Workers", "Transport", "Device", ">Sent", ">Received", ">Fallbacks", "Note"];
  show("transports", pagedTable(view, "transports", headings, [...kinds.values()], row));
}

/** @param {Status} status @param {View} view */
export function showGpus({ workers, quarantined_gpus: quarantined }, view) {
  const inUse = workers.flatMap((worker) => (worker.gpu ? [{ worker, gpu: worker.gpu }] : []));
  byId("gpus-panel").hidden = inUse.length + quarantined.length === 0;
  const matching = inUse.filter(({ worker }) => worker.name.includes(view.match));
  matching.sort((a, b) => nameOrder.compare(a.worker.name, b.worker.name));
  const reports = quarantined.map((gpu) =>
    el("article", [
      el("p", [
        el("span.pill.bad", "quarantined"),
        ` ${gpu.name || "GPU"} at ${gpu.pci_bus_id} on ${gpu.host}: ${gpu.reason}`,
      ]),
      el("pre", gpu.report || gpu.uuid),
    ]),
  );
  /** @param {{worker: WorkerStatus, gpu: Gpu}} entry */
  const row = ({ worker, gpu }) => [
    workerLink(worker.name),
    clipped(gpu.name || none),
    gpu.pci_bus_id,
    clipped(gpu.uuid),
    typeof gpu.utilization === "number" ? meter(gpu.utilization / 100, `${whole(gpu.utilization)}%`) : none,
    gpu.memory_total
      ? meter((gpu.memory_used ?? 0) / gpu.memory_total, `${bytes(gpu.memory_used ?? 0)} / ${bytes(gpu.memory_total)}`)
      : none,
    gpu.array_kernels?.mode ?? none,
  ];
  const headings = ["Worker", "Model", "PCI address", "UUID", "Use", "Memory", "Array kernels"];
  show("gpus", [...reports, matching.length > 0 && el("article", pagedTable(view, "gpus", headings, matching, row))]);
}

/** @param {Status} status @param {View} view */
export function showJobs({ pools = [], jobs = [], workers }, view) {
  byId("jobs-panel").hidden = pools.length === 0 && jobs.length === 0;
  show(
    "pools",
    pagedTable(view, "pools", ["Pool", "Kind", "Each job", ">Jobs", ">Wanted", ">Range"], pools, (pool) => [
      clipped(pool.name),
      pool.kind || none,
      el("span.wrapped", pool.job),
      whole(pool.jobs),
      whole(pool.wanted_jobs),
      `${pool.min_jobs} to ${pool.max_jobs}`,
    ]),
  );
  show(
    "jobs",
    jobs.length === 0
      ? hint("No job is queued or running.")
      : pagedTable(view, "jobs", ["Job", "Pool", "State", "Reason", ">Workers"], jobs, (job) => [
          `${job.id}`,
          clipped(job.pool ?? none),
          el(/^running$/i.test(job.state) ? "span.pill.good" : "span.pill", job.state.toLowerCase()),
          el("span.wrapped", job.reason || none),
          whole(workers.filter((worker) => worker.job === `${job.id}`).length),
        ]),
  );
}
