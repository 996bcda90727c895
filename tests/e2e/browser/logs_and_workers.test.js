import assert from "node:assert/strict";
import test from "node:test";
import { startCluster } from "./cluster.js";
import { built, checkLayout, launchBrowser, open, startProxy, until, waitForRefresh, waitForText } from "./harness.js";

const prefix = "allocation-4711-on-a-node-with-a-long-name";

test("the logs and the workers of a real cluster", async (t) => {
  // The frozen worker must not be dropped while the page is being looked at.
  const cluster = await startCluster(t, ["--worker-ttl", "1h"]);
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
    // The child may run on the other worker, and standard error has a pipe of its own.
    for (const last of ["ended by another", "child 8", "100%"]) await waitForText(page, "#log", last);
    const printed = (await lines()).filter(([, , , text]) => !text.startsWith("scheduler:"));
    for (const [time] of printed) assert.match(time, /\d\d:\d\d:\d\d$/);
    const writers = Object.fromEntries(printed.map(([, , task, text]) => [text, task]));
    for (const text of ["red by printf", "by cout"]) assert.equal(writers[text], "speak(7)");
    assert.equal(writers["child 8"], "child(8)");
    for (const text of ["by descriptor", "by another thread", "by another process", "begun by one, ended by another"])
      assert.equal(writers[text], "", text);
    await checkLayout(page, "log");
  });

  await t.test("tasks that print at the same time each have their own lines, which a search finds", async () => {
    await client.order("count");
    await page.fill("#log-search", "NUMBER");
    const found = await until("all lines, and no others", async () => {
      const shown = await lines();
      return shown.length === 120 && shown.every(([, , , text]) => /^number \d+$/.test(text)) && shown;
    });
    const named = found.filter(([, , task]) => task !== "");
    // Each of the 20 tasks can take the name from one line as it begins, and from one as it ends.
    assert.ok(named.length >= 80, `only ${named.length} lines are named`);
    for (const [, , task, text] of named) assert.equal(task.match(/\d+/)[0], text.match(/\d+/)[0]);
    await page.fill("#log-search", "");
  });

  await t.test("a busy log stands still while it is paused or has a selection, and then catches up", async () => {
    let printed = 0;
    const printTicks = async () => {
      await client.order(`tick ${printed}`);
      printed += 100;
      const search = `api/v1/lines?search=tick+${printed - 1}`;
      await until("the scheduler to have them", async () => (await (await cluster.get(search)).json()).entries.length);
    };
    const catchesUp = async () => {
      await waitForText(page, "#log", `tick ${printed - 1}`);
      assert.deepEqual(
        (await lines()).map(([, , , text]) => text).filter((text) => text.startsWith("tick")),
        Array.from({ length: printed }, (_, i) => `tick ${i}`),
      );
    };
    // A request that was under way at the pause brings new lines, and so would any later one.
    const staysStill = async (pause) => {
      const held = [];
      await page.route(/api\/v1\/lines/, (route) => held.push(route), { times: 1 });
      const request = await until("a request for lines", () => held[0]);
      await pause();
      await page.locator("#log-paused").waitFor();
      const before = await lines();
      await printTicks();
      await request.continue();
      await waitForRefresh(page);
      assert.deepEqual(await lines(), before);
    };
    await printTicks();
    await catchesUp();
    await staysStill(() => page.click("#log-follow"));
    await page.click("#log-follow");
    await catchesUp();
    const lastTick = page.locator("#log .text", { hasText: "tick 199" });
    await staysStill(() => lastTick.evaluate((text) => getSelection().selectAllChildren(text)));
    assert.equal(await page.evaluate(() => `${getSelection()}`), "tick 199");
    await page.click("#log-follow");
    await catchesUp();
  });

  await t.test("without a connection, a worker's log still has only its own lines", async () => {
    await client.order("greet");
    await until("a line of each", async () => (await lines()).filter(([, , , text]) => text === "hello").length === 2);
    proxy.up = false;
    await page.selectOption("#log-worker", `${prefix}-1`);
    await waitForText(page, "#log-note", "Without a connection");
    const shown = await lines();
    proxy.up = true;
    assert.deepEqual([...new Set(shown.map(([, worker]) => worker.at(-1)))], ["1"]);
  });

  await t.test("a restarted worker keeps its count, and a frozen one is shown as silent", async () => {
    const [killed, frozen] = (await status()).workers.sort((a, b) => a.name.localeCompare(b.name));
    assert.ok(killed.finished > 0);
    process.kill(frozen.pid, "SIGSTOP");
    try {
      process.kill(killed.pid, "SIGKILL");
      const restarted = await until("the restart", async () => (await status()).workers.find((each) => each.restarts));
      assert.deepEqual([restarted.name, restarted.finished, restarted.restarts], [killed.name, killed.finished, 1]);
      await waitForText(page, "#workers th", "Restarts");
      await waitForText(page, "#workers tr", /name-1.*silent for \d+ s/);
      await waitForText(
        page,
        "#problems",
        /Nothing has been heard from .*name-1.*At .*\d\d:\d\d:\d\d, worker .*SIGKILL/,
      );
      await checkLayout(page, "silent");
    } finally {
      process.kill(frozen.pid, "SIGKILL");
    }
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
