// A real cluster on loopback, started with the weft command.
import { execFile } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { promisify } from "node:util";
import { built, start, until } from "./harness.js";

export const runTool = promisify(execFile);

export function scratchFolder(test) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "weft-test-"));
  test.after(() => fs.rmSync(folder, { recursive: true }));
  return folder;
}

/** Starts workload.cpp, or a program like it. `order` sends it one command, and returns once the command is done. */
export function startWorkload(test, variables, program = "dashboard_workload") {
  const workload = start(test, program, [], variables);
  workload.order = async (order) => {
    const before = workload.output.length;
    workload.child.stdin.write(`${order}\n`);
    await until(`${order}, after: ${workload.output}`, () => workload.output.includes(`did ${order}\n`, before));
  };
  return workload;
}

export async function startCluster(test, flags = []) {
  const file = path.join(scratchFolder(test), "cluster.json");
  const withFile = (words) => [words[0], "--scheduler-file", file, ...words.slice(1)];
  const command = (...words) => start(test, "weft", withFile(words), { USER: "ada" });
  const scheduler = command("scheduler", "--host", "127.0.0.1", "--dashboard-address", ":0", ...flags);
  const [link] = await until("the link", () => scheduler.output.match(/http:\S+(?=\n)/));
  const { token, dashboard } = JSON.parse(fs.readFileSync(file, "utf8"));
  return {
    scheduler,
    link,
    token,
    command,
    ask: async (...words) => (await runTool(built("weft"), withFile(words))).stdout,
    get: (name) => fetch(dashboard + name, { headers: { Authorization: `Bearer ${token}` } }),
    addWorkers: (...more) => command("worker", "--program", built("dashboard_workload"), "--name", "node", ...more),
    connect: (program) => startWorkload(test, { WEFT_SCHEDULER_FILE: file }, program),
  };
}
