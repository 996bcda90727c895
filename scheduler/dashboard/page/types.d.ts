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
  actors?: number;
  finished?: number;
  restarts?: number;
  silent_for?: number | null;
  slowdown?: number | null;
  cpu_percent?: number;
  time_left?: number | null;
}

interface DepartedWorker {
  name: string;
  host: string;
  at: number;
  reason: string;
  planned: boolean;
  finished: number;
  restarts: number;
}

interface FunctionStatus {
  name: string;
  pending: number;
  finished: number;
  failed: number;
  cancelled: number;
  seconds: number;
  mean_seconds: number | null;
  progress: number;
  progress_known: boolean;
  rate: number;
  time_left: number | null;
}

interface RunProgress {
  done: number;
  pending: number;
  cancelled: number;
  fraction: number | null;
  time_left: number | null;
}

interface RunningTask {
  function: string;
  call: string;
  worker: string;
  age: number;
  waiting: boolean;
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
  started: number;
  uptime: number;
  ending: { outcome: string; reason: string; counts: string } | null;
  clients: number;
  tasks: Record<"waiting" | "running" | "seceded" | "finished" | "failed" | "cancelled" | "held", number>;
  workers: WorkerStatus[];
  worker_joins: number;
  departed_workers: DepartedWorker[];
  departed_workers_unlisted: number;
  functions: FunctionStatus[];
  progress: RunProgress;
  longest_running: RunningTask[];
  waiting: WaitGroup[];
  failures: TaskFailure[];
  failures_dropped: number;
  checkpoint?: { results: number; reused: number } | null;
  problems: { level: string; text: string; at?: number; event?: string }[];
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
  left_out?: number;
  lanes: { worker: string; cells: number[] }[];
}

interface LogEntry {
  id: number;
  at: number;
  worker: string;
  task: string;
  note: boolean;
  text: string;
}

interface LogQuery {
  worker: string;
  search: string;
  after: number;
}

interface LogLines {
  workers: string[];
  last: number;
  gap: boolean;
  entries: LogEntry[];
}

/** The last state of a run. */
interface SavedRun {
  version: number;
  written: number;
  status: Status;
  stream: Stream;
  log: LogLines;
}

/** How the table of functions is sorted. */
interface Order {
  field: keyof FunctionStatus;
  descending: boolean;
}

/** What the user has chosen to look at. */
interface View {
  range: string;
  match: string;
  pages: Record<string, number>;
  order: Order;
  /** Empty for all. */
  logWorker: string;
  logSearch: string;
}

type ThreadState = "computing" | "blocked" | "waiting";

interface ProfileFrame {
  name: string;
  full_name: string;
  library: boolean;
}

interface Profile {
  seconds: number;
  note: string;
  frames: ProfileFrame[];
  stacks: { frames: number[]; state: ThreadState; seconds: number }[];
}

/** Has a worker sampled for a second, and gives those samples. */
type ProfileSource = (worker: string) => Promise<Profile>;

interface Source {
  status(): Promise<Status>;
  stream(range: string, match: string, offset: number): Promise<Stream>;
  lines(query: LogQuery): Promise<LogLines>;
}

type Child = Node | string | false;
type DrawHeading = (text: string, column: number) => Child;
