import assert from "node:assert/strict";
import test from "node:test";
import { startCluster } from "./cluster.js";
import { built, checkLayout, launchBrowser, open, startProxy, until, waitForText } from "./harness.js";

const prefix = "allocation-4711-on-a-node-with-a-long-name";

test("the logs and the workers of a real cluster", async (t) => {
  const cluster = await startCluster(t, ["--worker-ttl", "8s"]);
  const flags = ["--program", built("dashboard_printer"), "--name", prefix, "--nworkers", "2", "--nthreads", "4"];
  const supervisor = cluster.command("worker", ...flags);
  const client = cluster.connect("dashboard_printer");
  const proxy = await startProxy(t, cluster.link, "/");
  const { page, violations } = await open(await launchBrowser(t), proxy.link);
  const status = async () => (await cluster.get("api/v1/status")).json();
  const lines = () =>
    page.$$eval("#log .line", (rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent)));

  await t.test("long names keep the end that tells them apart", async () => {
    for (const place of ["#stream .name", "#workers .name", "#log-worker option"]) {
      for (const end of [/….*name-0$/, /….*name-1$/])
        await page.locator(place, { hasText: end }).waitFor({ state: "attached" });
    }
  });

  await t.test("a line has its time and its task, and no task that did not write all of it", async () => {
    await client.order("speak");
    await waitForText(page, "#log", "ended by another");
    await waitForText(page, "#log", "100%");
    const printed = (await lines()).filter(([, , , text]) => !text.startsWith("scheduler:"));
    for (const [time] of printed) assert.match(time, /\d\d:\d\d:\d\d$/);
    const writers = Object.fromEntries(printed.map(([, , task, text]) => [text, task]));
    for (const text of ["red by printf", "by cout"]) assert.equal(writers[text], "speak(7)");
    assert.equal(writers["child 8"], "child(8)");
    for (const text of ["by descriptor", "by another thread", "by another process"]) assert.equal(writers[text], "");
    await checkLayout(page, "log");
  });

  await t.test("tasks that print at the same time each have their own lines, which a search finds", async () => {
    await client.order("count");
    await page.fill("#log-search", "NUMBER");
    await until("all lines", async () => (await lines()).length === 180);
    const named = (await lines()).filter(([, , task]) => task !== "");
    assert.ok(named.length > 90);
    for (const [, , task, text] of named) assert.equal(task.match(/\d+/)[0], text.match(/\d+/)[0]);
    await page.fill("#log-search", "");
  });

  await t.test("a busy log stands still while it is paused or has a selection, and then catches up", async () => {
    const staysStill = async () => {
      await page.locator("#log-paused").waitFor();
      const before = await lines();
      await page.waitForResponse(/api\/v1\/stream/);
      assert.deepEqual(await lines(), before);
      return before.length;
    };
    await client.order("chatter");
    await waitForText(page, "#log", "tick 1");
    await page.click("#log-follow");
    await staysStill();
    await page.click("#log-follow");
    await page.$eval("#log .line:last-child .text", (text) => getSelection().selectAllChildren(text));
    const count = await staysStill();
    assert.match(await page.evaluate(() => `${getSelection()}`), /^tick \d+$/);
    await client.order("hush");
    await page.click("#log-follow");
    await until("more lines", async () => (await lines()).length > count);
    const ticks = (await lines()).map(([, , , text]) => text).filter((text) => text.startsWith("tick"));
    ticks.forEach((text, i) => assert.equal(text, `tick ${i}`));
  });

  await t.test("without a connection, a worker's log still has only its own lines", async () => {
    proxy.up = false;
    await page.selectOption("#log-worker", `${prefix}-1`);
    await waitForText(page, "#log-note", "Without a connection");
    assert.deepEqual([...new Set((await lines()).map(([, worker]) => worker.at(-1)))], ["1"]);
    proxy.up = true;
  });

  await t.test("a restarted worker keeps its count, and a frozen one is shown as silent", async () => {
    const [killed, frozen] = (await status()).workers;
    assert.ok(killed.finished > 0);
    process.kill(frozen.pid, "SIGSTOP");
    process.kill(killed.pid, "SIGKILL");
    const restarted = await until("the restart", async () => (await status()).workers.find((each) => each.restarts));
    assert.deepEqual([restarted.name, restarted.finished, restarted.restarts], [killed.name, killed.finished, 1]);
    await waitForText(page, "#workers th", "Restarts");
    await waitForText(page, "#workers tr", /name-1.*silent for \d s/);
    await waitForText(page, "#problems", /Nothing has been heard from .*name-1.*At .*\d\d:\d\d:\d\d, worker .*SIGKILL/);
    await checkLayout(page, "silent");
    process.kill(frozen.pid, "SIGKILL");
    await until("both to be back", async () => (await status()).workers.filter((each) => each.restarts).length === 2);
  });

  await t.test("workers that have left are listed with the reason", async () => {
    supervisor.child.kill("SIGTERM");
    await waitForText(page, "#workers", "No worker is connected now");
    await waitForText(page, "#departed tr", /name-0.*\d\d:\d\d:\d\d.*has drained/);
    await checkLayout(page, "departed");
  });

  await t.test("a scheduler that is killed gives a lost connection, and no ending", async () => {
    cluster.scheduler.child.kill("SIGKILL");
    await waitForText(page, "#connection", "connection lost");
    assert.equal(await page.textContent("#ending"), "");
  });

  assert.deepEqual(violations, []);
});
