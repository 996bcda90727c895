import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import test from "node:test";
import { scratchFolder, startCluster } from "./cluster.js";
import { checkLayout, launchBrowser, open, waitForText, startProxy, until } from "./harness.js";

const markup = "<img src=x onerror=alert(1)>";

test("the page of a real cluster, behind a proxy on another port", async (t) => {
  const report = path.join(scratchFolder(t), "report.html");
  const cluster = await startCluster(t, ["--report", report]);
  const proxy = await startProxy(t, cluster.link, "/user/x/proxy/1/");
  const browser = await launchBrowser(t);
  const { page, violations } = await open(browser, proxy.link);
  let client;

  await t.test("an empty cluster says what is missing", async () => {
    await waitForText(page, "#connection", "live");
    await waitForText(page, "#workers", "No worker has joined");
    await checkLayout(page, "empty");
  });

  await t.test("the key leaves the address bar, and the cookie takes over", async () => {
    assert.equal(new URL(page.url()).search, "");
    await page.reload();
    await waitForText(page, "#connection", "live");
  });

  await t.test("workers appear with their deadline, and nested tasks are counted exactly", async () => {
    cluster.addWorkers("--nworkers", "4", "--nthreads", "2", "--lifetime", "5h");
    client = cluster.connect();
    await waitForText(page, "#workers tr", /node-3.*serving.*4 h 59 min/);
    await waitForText(page, "#total-workers", /^4$/);
    await client.order("walk");
    await waitForText(page, "#total-finished", /^99,999$/);
    await waitForText(page, "#progress tr", /walk.*100%.*99,999/);
  });

  await t.test("the failure of a brief nested task has its message and its parents", async () => {
    await client.order("survey");
    await waitForText(page, "#failures .parents", /^survey\(7\) › read_sample\(7\) › parse_header\(7\)$/);
    await waitForText(page, "#failures pre", "sample 7 has no <b>header</b>");
    await waitForText(page, "#problems", "2 tasks failed.");
    assert.equal(await page.locator("#failures article").count(), 1);
  });

  await t.test("the stream shows compute, transfer and seceded time, and progress a time left", async () => {
    await client.order("pipeline");
    await waitForText(page, "#waiting", "waiting for inputs");
    await waitForText(page, "#progress tr", /publish.*\/s.*\d s$/);
    await until("all three kinds of time", async () => {
      const { lanes } = await (await cluster.get("api/v1/stream")).json();
      return [0, 1, 2].every((kind) =>
        lanes.some(({ cells }) => cells.some((value, i) => i % 4 === kind && value > 0)),
      );
    });
    await waitForText(page, "#legend", "simulate");
    const painted = (canvas) =>
      canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean);
    assert.ok(await page.$eval("#stream canvas", painted));
    if (process.env.WEFT_SCREENSHOTS) await waitForText(page, "#progress tr", /publish[4-9]\d%/);
    await checkLayout(page, "running");
    await client.order("drop");
  });

  await t.test("names and output are shown as text", async () => {
    await client.order("shout");
    await waitForText(page, "#progress", markup);
    await page.selectOption("#log-worker", "node-2");
    await waitForText(page, "#log", `</script>${markup}`);
    assert.equal(await page.locator("img").count(), 0);
  });

  await t.test("a crash is a problem, and the worker's last output is kept", async () => {
    await client.order("crash");
    await waitForText(page, "#problems", "SIGABRT");
    const [, name] = (await page.textContent("#problems")).match(/worker (\S+) on \S+ was killed/);
    await page.locator("#workers").getByText(name).click();
    await waitForText(page, "#log", "my last words");
    await waitForText(page, "#log", "was killed by SIGABRT");
  });

  await t.test("tasks that no worker can take are listed as a problem", async () => {
    await client.order("starve");
    await waitForText(page, "#problems .error", /3 tasks such as nap cannot start.*1 gpu/);
    await waitForText(page, "#waiting tr", /node-0 and 3 more have.*2 cpus.*too few GPUs/);
    await checkLayout(page, "problems");
  });

  await t.test("it says when the connection is lost, and comes back with it", async () => {
    proxy.up = false;
    await waitForText(page, "#outage", "The connection to the scheduler is lost");
    await checkLayout(page, "lost");
    proxy.up = true;
    await waitForText(page, "#connection", "live");
    assert.equal(await page.textContent("#outage"), "");
  });

  await t.test("without cookies, the page uses the link's key", async () => {
    proxy.cookies = false;
    await waitForText(page, "#outage", "does not know this page's key");
    await page.goto("about:blank");
    // The page's first two requests are refused together, and with its clock stopped it cannot try again later.
    const refused = [];
    await page.route(/(status|ending)\?$/, async (route) => {
      if (refused.push(route) === 2) await Promise.all(refused.map((each) => each.continue()));
    });
    await page.clock.install({ time: 0 });
    await page.clock.pauseAt(Date.now());
    await page.goto(proxy.link);
    await waitForText(page, "#connection", "live");
    await until("the request for the ending", () => proxy.forwarded.some((url) => url.includes("ending?key=")));
    await page.clock.resume();
    // The scheduler answers a later request only after it has read that one, which it must have before it ends.
    await cluster.get("api/v1/status");
  });

  await t.test("the report shows the same with no server, and holds no secret", async () => {
    await cluster.ask("shutdown");
    await cluster.scheduler.ended;
    await waitForText(page, "#ending", /^Shut down\..*`weft shutdown` was run on/);
    const text = fs.readFileSync(report, "utf8");
    assert.ok(!text.includes(cluster.token) && !text.includes(new URL(cluster.link).searchParams.get("key")));
    const saved = await open(browser, `file://${report}`);
    await waitForText(saved.page, "#connection", "report of");
    await waitForText(saved.page, "#progress tr", /walk.*99,999/);
    await waitForText(saved.page, "#log", `</script>${markup}`);
    assert.equal(await saved.page.locator("#stream canvas").count(), 4);
    await checkLayout(saved.page, "report");
    assert.deepEqual(saved.violations, []);
  });

  assert.deepEqual(violations, []);
});
