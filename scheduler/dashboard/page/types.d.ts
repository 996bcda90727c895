// The types of the JSON that the scheduler sends. docs/dashboard.md says what the fields mean.

interface Gpu {
  uuid: string;
  pci_bus_id: string;
  name?: string;
  utilization?: number | null;
  memory_used?: number | null;
  memory_total?: number | null;
  array_kernels?: { mode: string } | null;
}

interface Transport {
  name: string;
  device: string;
  note: string;
  fallbacks: number;
  bytes_sent: number;
  bytes_received: number;
}

interface WorkerStatus {
  name: string;
  host: string;
  pid: number;
  state: string;
  nthreads: number;
  cpus: number[];
  memory_limit: number;
  gpu: Gpu | null;
  job: string;
  memory?: number;
  stored_bytes?: number;
  spilled_bytes?: number;
  transport?: Transport;
  running?: number;
  seceded?: number;
  finished?: number;
  cpu_percent?: number;
  time_left?: number | null;
}

interface FunctionStatus {
  name: string;
  pending: number;
  finished: number;
  failed: number;
  progress: number;
  rate: number;
  time_left: number | null;
}

interface WaitGroup {
  count: number;
  reason: string;
  function: string;
  needs: string;
  advice: string;
  stuck: boolean;
  workers: { count: number; example: string; has: string; verdict: string }[];
}

interface TaskFailure {
  at: number;
  function: string;
  worker: string;
  message: string;
  parents: string[];
  call: string;
  parent_calls: string[];
  repeats: number;
  workers: number;
}

interface Status {
  address: string;
  uptime: number;
  clients: number;
  tasks: Record<"waiting" | "running" | "seceded" | "finished" | "failed" | "held", number>;
  workers: WorkerStatus[];
  functions: FunctionStatus[];
  waiting: WaitGroup[];
  failures: TaskFailure[];
  failures_dropped: number;
  checkpoint?: { results: number; reused: number } | null;
  problems: { level: string; text: string }[];
  quarantined_gpus: (Gpu & { host: string; reason: string; report?: string })[];
  pools?: Pool[];
  jobs?: { id: string; state: string; reason: string; pool?: string }[];
}

interface Pool {
  name: string;
  kind: string;
  job: string;
  min_jobs: number;
  max_jobs: number;
  wanted_jobs: number;
  jobs: number;
}

interface Stream {
  start: number;
  step: number;
  columns: number;
  functions: string[];
  total: number;
  lanes: { worker: string; cells: number[] }[];
}

interface Logs {
  workers: string[];
  text: string;
}

interface SavedReport {
  version: number;
  written: number;
  status: Status;
  stream: Stream;
  logs: { worker: string; text: string }[];
}

/** What the user has chosen to look at. */
interface View {
  range: string;
  match: string;
  pages: Record<string, number>;
  logWorker: string;
}

interface Source {
  status(): Promise<Status>;
  stream(range: string, match: string, offset: number): Promise<Stream>;
  logs(worker: string): Promise<Logs>;
}

type Child = Node | string | false;
