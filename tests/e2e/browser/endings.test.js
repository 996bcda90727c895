import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { scratchFolder, startWorkload } from "./cluster.js";
import { checkLayout, launchBrowser, open, start, until, waitForRefresh, waitForText } from "./harness.js";

const local = { WEFT_NWORKERS: "1", WEFT_DASHBOARD_ADDRESS: ":0" };
const dataOf = (report) => JSON.parse(fs.readFileSync(report, "utf8").match(/id="report">(.*?)<\/script>/)[1]);

test("how a run ends", async (t) => {
  const browser = await launchBrowser(t);
  const report = path.join(scratchFolder(t), "report.html");
  const startProgram = (variables = {}) =>
    startWorkload(t, { ...local, WEFT_REPORT: report, ...variables }, "dashboard_printer");
  /** Runs a program to its end, and returns all its output. */
  const run = async (orders, variables) => {
    const program = startProgram(variables);
    program.child.stdin.end(`${orders.join("\n")}\n`);
    await program.ended;
    return program.output;
  };
  const watch = async (program) => {
    await program.order("link");
    const opened = await open(browser, program.output.match(/link: (\S+)/)[1]);
    await waitForText(opened.page, "#connection", "live");
    // The page gets the ending only if its request for it has arrived, as it has once a later one is answered.
    await until("the request for the ending", () => opened.requests.some((url) => url.includes("api/v1/ending")));
    await waitForRefresh(opened.page);
    return opened;
  };

  await t.test("an open page gets the final counts, stream and log, although the program exits at once", async () => {
    const program = startProgram({ WEFT_REPORT: "" });
    const { page, violations } = await watch(program);
    program.child.stdin.end("count\nlast words\n");
    await program.ended;
    await waitForText(page, "#connection .good", /^finished$/);
    await waitForText(page, "#ending", "Finished. 21 tasks finished.");
    await waitForText(page, "#total-finished", /^21$/);
    await waitForText(page, "#log", "no line end");
    await page.fill("#log-search", "number 19");
    await until("the search", async () => (await page.locator("#log .line").count()) === 6);
    assert.equal(await page.textContent("#outage"), "");
    await checkLayout(page, "finished");
    assert.deepEqual(violations, []);
  });

  await t.test("a signal is named, on the page and in the report, which has the stream up to then", async () => {
    const trace = `${report}.json`;
    const program = startProgram({ WEFT_TRACE: trace });
    const { page } = await watch(program);
    await program.order("chatter");
    await waitForText(page, "#log", "tick 1");
    program.child.kill("SIGTERM");
    assert.deepEqual(await program.ended, [null, "SIGTERM"]);
    await waitForText(page, "#ending", /^Terminated\. 0 tasks finished, 1 cancelled\..*got SIGTERM/);
    const { status, stream } = dataOf(report);
    assert.equal(status.ending.outcome, "terminated");
    assert.equal(status.workers[0].running, 0);
    assert.match(fs.readFileSync(trace, "utf8"), /"unfinished".*"end of trace"/s);
    assert.ok(stream.lanes[0].cells.slice(-8).some((value, i) => i % 4 === 0 && value > 0));
  });

  await t.test("a report has failures, an exit status or an uncaught exception", async () => {
    const { page } = await open(browser, `file://${report}`);
    for (const [order, expected] of [
      ["fail", /^Finished with failures\. 0 tasks finished, 1 failed\./],
      ["exit", /^Failed\..*exited with status 4\.$/],
      ["return", /^Failed\..*then exited with status 3\.$/],
      ["throw", /^Failed\..*did not catch weft::TaskFailed: .*as planned/s],
    ]) {
      await run([order]);
      await page.reload();
      await waitForText(page, "#ending", expected);
    }
    await checkLayout(page, "failed");
  });

  await t.test("a scheduler reports its idle timeout", async () => {
    const file = path.join(path.dirname(report), "cluster.json");
    const flags = ["--host", "127.0.0.1", "--dashboard-address", ":0", "--scheduler-file", file, "--report", report];
    await start(t, "weft", ["scheduler", ...flags, "--idle-timeout", "500ms"]).ended;
    assert.equal(dataOf(report).status.ending.outcome, "idle timeout");
  });

  await t.test("naming the writers changes no byte of the output, whatever tasks do to their streams", async () => {
    const program = startProgram();
    const streams = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"]) program.child[name].on("data", (text) => (streams[name] += text));
    program.child.stdin.end("speak\ncapture\nclose\n");
    await program.ended;
    assert.equal(streams.stderr, "by cerr\n10%\r55%\r100%\n");
    assert.ok(streams.stdout.includes("file has: captured\n"));
    assert.equal(
      streams.stdout.replace(/(did|file has:) .*\n/g, ""),
      "\x1b[1;31mred\x1b[0m by printf\nby cout\nchild 8\nby descriptor\nby another thread\nby another process\n" +
        "begun by one, ended by another\nclosed\n",
    );
    const tasks = Object.fromEntries(dataOf(report).log.entries.map(({ text, task }) => [text, task]));
    assert.equal(tasks["closed\n"], "close_stream");
    for (const [text, task] of Object.entries(tasks)) if (text.includes("begun by one")) assert.equal(task, "");
    await run(["hoard"]);
    assert.equal(dataOf(report).log.entries.find(({ text }) => text.includes("second hoarded")).task, "");
    assert.match(await run(["copy", "speak"]), /^through a copy$.*by printf/ms);
    assert.match(await run(["wide", "reopen"]), /^(?=.*^wide 1$)(?=.*^reopened$)/ms);
  });
});
