import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { runTool, scratchFolder, startCluster, startWorkload } from "./cluster.js";
import { built, until } from "./harness.js";

test("a real cluster from a terminal", async (t) => {
  const cluster = await startCluster(t, ["--login-host", "gate.example"]);
  const client = cluster.connect();
  const { port } = new URL(cluster.link);
  let workers;

  await t.test("the log, the command, the status and the client give one link, without the token", async () => {
    const directions = await cluster.ask("dashboard");
    const status = JSON.parse(await cluster.ask("status", "--json"));
    await client.order("link");
    assert.match(status.ssh_command, new RegExp(`^ssh -N -L ${port}:127.0.0.1:${port} -J ada@gate.example ada@`));
    assert.equal(status.dashboard_link, cluster.link);
    for (const text of [cluster.scheduler.output, directions]) assert.ok(text.includes(status.ssh_command));
    for (const text of [cluster.scheduler.output, directions, client.output]) {
      assert.ok(text.includes(cluster.link) && !text.includes(cluster.token));
    }
  });

  await t.test("explain lists what tasks need beside what workers have", async () => {
    assert.match(await cluster.ask("explain"), /^No task is waiting/);
    await client.order("starve");
    await until("no workers", async () =>
      /3 tasks such as nap: there are no workers/.test(await cluster.ask("explain")),
    );
    workers = cluster.addWorkers("--nthreads", "2", "--resources", "licence=1");
    const table = /each needs +1 cpu, 1 gpu\n +node has +2 cpus.* too few GPUs\n.*Giving up in/;
    await until("the worker's row", async () => table.test(await cluster.ask("explain")));
    await client.order("drop");
    await client.order("queue");
    const held = /2 tasks such as hold_on: other tasks hold what it takes.\n +each needs +1 cpu, licence=1/;
    await until("the licence to be in use", async () => held.test(await cluster.ask("explain")));
    await client.order("drop");
  });

  await t.test("a flood of output reaches the worker's own log whole, and the dashboard's in part", async () => {
    await client.order("flood");
    await until("all lines", () => workers.output.match(/^line \d+$/gm)?.length === 100_000);
    const log = async () => (await (await cluster.get("api/v1/logs?worker=node")).json()).text;
    await until("the last line", async () => (await log()).endsWith("line 99999\n"));
    assert.ok((await log()).length <= 32768);
  });

  await t.test("promtool accepts the metrics, awkward names included", async (step) => {
    await client.order("shout");
    const input = await (await cluster.get("metrics")).text();
    assert.match(input, /^weft_tasks_finished_total 2$/m);
    const verdict = spawnSync("promtool", ["check", "metrics"], { input, encoding: "utf8" });
    if (verdict.error) return step.skip("promtool is not installed");
    assert.equal(verdict.status, 0, verdict.stderr);
  });

  await t.test("a storm of nested failures is counted exactly, and only some are listed", async () => {
    await client.order("storm");
    const { tasks, failures } = JSON.parse(await cluster.ask("status", "--json"));
    assert.equal(tasks.failed, 1000);
    assert.ok(failures.length <= 48);
    // The worker has two slots, so any child may be the first to fail.
    assert.match(failures[0].message, /sample \d+ has no/);
    assert.deepEqual(failures[0].parents, ["storm"]);
  });

  await t.test("status --watch follows the cluster to its end", async () => {
    const watch = cluster.command("status", "--watch");
    await until("a first status", () => watch.output.includes("3 finished"));
    await client.order("walk");
    await until("a later status", () => watch.output.includes("100002 finished"));
    await cluster.ask("shutdown");
    assert.deepEqual(await watch.ended, [0, null]);
    assert.match(watch.output, /\nshut down: 100002 tasks finished, 1000 failed.*`weft shutdown` was run on .*\n$/);
  });
});

const local = { WEFT_NWORKERS: "1", WEFT_DASHBOARD_ADDRESS: ":0" };

test("a local cluster has a dashboard and a report, and progress writes plain lines to a log", async (t) => {
  const report = path.join(scratchFolder(t), "report.html");
  const client = startWorkload(t, { ...local, WEFT_REPORT: report });
  await client.order("link");
  assert.equal((await fetch(client.output.match(/link: (\S+)/)[1].replace("localhost", "127.0.0.1"))).status, 200);
  await client.order("progress");
  await until("the last line", () => /^weft: 21\/21 done \(100%\), 1 failed after/m.test(client.output));
  assert.ok(!client.output.includes("\r"));
  client.child.stdin.end();
  assert.deepEqual(await client.ended, [0, null]);
  assert.match(fs.readFileSync(report, "utf8"), /"finished":20,"failed":1/);
});

test("progress draws a bar on a terminal", async (t) => {
  const gate = path.join(scratchFolder(t), "gate");
  const env = { ...process.env, ...local, TERM: "xterm", PROGRAM: built("dashboard_workload"), GATE: gate };
  const running = runTool("script", ["-qec", 'echo "progress until $GATE" | "$PROGRAM"', "/dev/null"], { env });
  let drawn = "";
  running.child.stdout.on("data", (text) => (drawn += text));
  await until("an unfinished bar", () => drawn.includes("/21 done")).finally(() => fs.writeFileSync(gate, ""));
  const { stdout } = await running;
  assert.match(stdout, /\r\[#* +\] \d+\/21 done.*\r\[#+\] 21\/21 done/s);
});

test("the dashboard can be off, and settings that cannot work are refused at the start", async (t) => {
  const client = startWorkload(t, { ...local, WEFT_DASHBOARD_ADDRESS: "off" });
  await client.order("link");
  assert.match(client.output, /^link: \n/);

  const folder = scratchFolder(t);
  const scheduler = ["scheduler", "--host", "127.0.0.1", "--scheduler-file", path.join(folder, "cluster.json")];
  const refusal = (...flags) => runTool(built("weft"), [...scheduler, ...flags], { timeout: 30_000 });
  await assert.rejects(refusal("--dashboard-address", ":70000"), {
    code: 2,
    stderr: /--dashboard-address: .*HOST:PORT/,
  });
  await assert.rejects(refusal("--report", path.join(folder, "absent/report.html")), { code: 2, stderr: /--report: / });
});
