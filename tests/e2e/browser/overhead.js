// node overhead.js WEFT_BENCH WORKLOAD SIZE [PAIRS]: measures how much an open dashboard page slows a benchmark. No
// browser is started, since a user's browser runs on another machine.
//
// Each pair is one run with the dashboard off and one with the page's requests, back to back and in alternating order,
// so that a machine whose speed drifts favours neither. Choose a SIZE that runs for two seconds or more.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as pause } from "node:timers/promises";

const [program, workload, size, pairs = "12"] = process.argv.slice(2);
if (!size || !(Number(pairs) >= 6)) {
  console.error("usage: node overhead.js WEFT_BENCH WORKLOAD SIZE [PAIRS], with at least 6 pairs");
  process.exit(2);
}

/** Makes the page's requests once a second until the cluster has ended, and returns the number of refreshes. */
async function actAsPage(link) {
  const { port, search } = new URL(link);
  for (let refreshes = 0; ; refreshes += 1) {
    for (const query of [`status${search}`, `stream${search}`, `logs${search}&worker=worker-0`]) {
      const answer = await fetch(`http://127.0.0.1:${port}/api/v1/${query}`)
        .then(async (response) => (await response.arrayBuffer()) && response)
        .catch(() => null);
      if (!answer) return refreshes;
      if (!answer.ok) throw new Error(`the dashboard answered ${answer.status}`);
    }
    await pause(1000);
  }
}

async function measure(open) {
  const env = { ...process.env, WEFT_DASHBOARD_ADDRESS: open ? ":0" : "off", WEFT_LOG_LEVEL: "info" };
  const bench = spawn(program, [workload, "--size", size], { env });
  let output = "";
  let log = "";
  let page;
  bench.stdout.on("data", (text) => (output += text));
  bench.stderr.on("data", (text) => {
    const link = (log += text).match(/http:\S+(?=\n)/);
    if (link) page ??= actAsPage(link[0]);
  });
  const [status] = await once(bench, "close");
  if (status !== 0) throw new Error(`the benchmark failed:\n${log}`);
  // A run without the page pauses too, so that both kinds of run start after the same idle time.
  const [refreshes] = await Promise.all([page, pause(1000)]);
  if (open && !(refreshes >= 2)) throw new Error("the run ended before the page's second refresh: raise SIZE");
  return JSON.parse(output).rate;
}

const ascending = (values) => values.toSorted((a, b) => a - b);
const median = (values) => (ascending(values)[(values.length - 1) >> 1] + ascending(values)[values.length >> 1]) / 2;

/** The values between which the true median lies with a chance of at least 95%, by the sign test. */
function interval(values) {
  const count = values.length;
  let rank = 0;
  for (let chance = 0.5 ** count, below = chance; below <= 0.025; below += chance) {
    rank += 1;
    chance *= (count - rank + 1) / rank;
  }
  return [ascending(values)[rank - 1], ascending(values)[count - rank]];
}

await measure(true); // Warms the caches, and Node's fetch.
const runs = [];
for (let pair = 0; pair < Number(pairs); pair += 1) {
  const run = {};
  for (const open of pair % 2 === 0 ? [false, true] : [true, false]) run[open ? "open" : "off"] = await measure(open);
  runs.push(run);
}
const losses = runs.map(({ off, open }) => 100 * (1 - open / off));
const [least, most] = interval(losses);
const rate = (kind) => Math.round(median(runs.map((run) => run[kind])));
console.log(`${workload}: ${rate("off")}/s with the dashboard off, ${rate("open")}/s with the page open`);
console.log(`loss: median ${median(losses).toFixed(1)}%, 95% interval ${least.toFixed(1)}% to ${most.toFixed(1)}%`);
console.log(most < 5 ? "under 5%" : least >= 5 ? "5% or more" : "undecided: use more pairs, or a quieter machine");
