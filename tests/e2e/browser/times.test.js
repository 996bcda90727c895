// Where the time goes, how far a run has come, and what was cancelled.
import assert from "node:assert/strict";
import path from "node:path";
import test from "node:test";
import { scratchFolder, startCluster, startWorkload } from "./cluster.js";
import { checkLayout, launchBrowser, open, until, waitForText } from "./harness.js";

const named = (name, { functions }) => functions.find((each) => each.name === name);

/**
 * Whether `leaf` has most of the time, and `rare` the longest tasks. A pause of a worker counts for whichever function
 * it hits, until it averages out.
 */
function hasSettledTimes(status) {
  const [leaf, middle, outer, sample, rare] = ["leaf", "middle", "outer", "sample", "rare"].map((name) =>
    named(name, status),
  );
  return (
    middle.seconds + outer.seconds < leaf.seconds / 2 &&
    sample.seconds + rare.seconds < leaf.seconds &&
    [leaf, middle, outer].every((each) => each.mean_seconds < rare.mean_seconds / 2)
  );
}

test("times and progress of a real cluster", async (t) => {
  const cluster = await startCluster(t);
  cluster.addWorkers("--nworkers", "3", "--nthreads", "2");
  const client = cluster.connect();
  const browser = await launchBrowser(t);
  const { page, violations } = await open(browser, cluster.link);
  const status = async () => (await cluster.get("api/v1/status")).json();
  const statusWith = (what, holds) => until(what, () => status().then((now) => holds(now) && now));
  const order = () => page.locator("#progress td:first-child").allTextContents();

  await t.test("a task that runs on is listed before its parent, and its time counts already", async () => {
    await client.order("visit");
    await waitForText(
      page,
      "#longest tbody tr:first-child",
      /sample\(99\) \[label "<b>last<\/b>"\].*node-\d.*computing/,
    );
    await waitForText(page, "#longest tbody tr:last-child", /visit\("north"\).*waiting/);
    await waitForText(page, "#run", "0 of 1 top-level task done · time left unknown");
    const now = await statusWith("a second of its time", (latest) => named("sample", latest)?.seconds >= 1);
    assert.deepEqual([named("sample", now).mean_seconds, named("visit", now).progress_known], [null, false]);
    assert.match(await cluster.ask("status"), /\n\d+ s +computing +node-\d +sample\(99\)/);
    await checkLayout(page, "longest");
    await client.order("cancel");
    await statusWith("an empty list", ({ longest_running }) => longest_running.length === 0);
    await statusWith("two cancelled tasks", ({ tasks }) => tasks.cancelled === 2);
  });

  await t.test("a nested run has one estimate, and its time goes to the innermost function", async () => {
    await client.order("rare");
    await client.order("nest");
    await waitForText(page, "#run", /about .* left/);
    const now = await statusWith("the times to have settled", hasSettledTimes);
    const [leaf, middle] = ["leaf", "middle"].map((name) => named(name, now));
    assert.deepEqual(
      [leaf.progress_known, leaf.time_left, middle.progress_known, middle.time_left],
      [false, null, false, null],
    );
    assert.equal(leaf.progress, now.progress.fraction ?? 0);
    assert.ok(leaf.mean_seconds >= 0.02 && leaf.seconds >= leaf.finished * 0.02);
    await checkLayout(page, "nested");
    await client.order("cancel");
  });

  await t.test("the functions are sorted by total time, or by any column", async () => {
    await until("the costliest first", async () => (await order())[0] === "leaf");
    await page.getByRole("button", { name: "Mean time" }).click();
    await until("the longest first", async () => (await order())[0] === "rare");
    await page.getByRole("button", { name: "Function" }).click();
    assert.deepEqual(await order(), ["leaf", "middle", "outer", "rare", "sample", "visit"]);
    await page.getByRole("button", { name: "Function" }).click();
    assert.equal((await order())[0], "visit");
  });

  await t.test("a slow worker is marked everywhere", async () => {
    await client.order("measure");
    await waitForText(page, "#workers tr", /node-1.*× slower/);
    await waitForText(page, "#problems", /Worker node-1 on \S+ is slow/);
    // The mark is lifted for a while if the other workers are held up.
    await until("the status", async () => /\nnode-1 .*serving, [\d.]+x slower/.test(await cluster.ask("status")));
    const metrics = async () => (await cluster.get("metrics")).text();
    await until("the metric", async () => /^weft_worker_slowdown_ratio\{worker="node-1"\} /m.test(await metrics()));
    await checkLayout(page, "slow");
    await client.order("cancel");
  });

  await t.test("cancelled tasks are not done", async () => {
    await client.order("sample");
    await client.order("cancel");
    await until("the last line", () => /^weft: 12\/200 done \(6%\), 188 cancelled after/m.test(client.output));
    const { finished, cancelled, progress } = named(
      "sample",
      await statusWith("all to have ended", (now) => named("sample", now).pending === 0),
    );
    assert.deepEqual([finished, cancelled, progress], [12, 189, 0.06]);
  });

  for (const end of ["SIGTERM", "return"]) {
    await t.test(`the report of a program that ends by ${end} counts what was left as cancelled`, async (step) => {
      const report = path.join(scratchFolder(step), "report.html");
      const variables = { WEFT_NWORKERS: "1", WEFT_DASHBOARD_ADDRESS: "off", WEFT_REPORT: report };
      const local = startWorkload(step, variables);
      await local.order("sample");
      if (end === "return") local.child.stdin.end();
      else local.child.kill(end);
      await local.ended;
      const saved = await open(browser, `file://${report}`);
      await waitForText(saved.page, "#run", /^12 of 200 top-level tasks done · 188 cancelled6%$/);
      await waitForText(saved.page, "#total-cancelled", /^188$/);
      await waitForText(saved.page, "#progress tr", /^sample6%/);
      await checkLayout(saved.page, "cancelled");
    });
  }

  assert.deepEqual(violations, []);
});
