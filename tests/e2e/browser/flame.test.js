import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { startCluster } from "./cluster.js";
import { built, checkLayout, launchBrowser, open, until, waitForText } from "./harness.js";

const markup = "<img src=x onerror=alert(1)>";

function isSampling(pid) {
  const nameOf = (thread) => fs.promises.readFile(`/proc/${pid}/task/${thread}/comm`, "utf8").catch(() => "");
  return Promise.all(fs.readdirSync(`/proc/${pid}/task`).map(nameOf)).then((all) => all.includes("weft-profiler\n"));
}

test("the flame graph of a real worker", async (t) => {
  const cluster = await startCluster(t);
  const workers = cluster.command("worker", "--program", built("dashboard_stacks"), "--name", "w", "--nthreads", "5");
  const client = cluster.connect("dashboard_stacks");
  const { page, violations } = await open(await launchBrowser(t), cluster.link);
  const frame = (name) => page.locator("#flame").getByRole("button", { name, exact: true }).first();
  await waitForText(page, "#flame-worker", "w");
  const [{ pid, name: worker }] = (await (await cluster.get("api/v1/status")).json()).workers;

  await t.test("nothing is sampled until it is asked for", async () => {
    await waitForText(page, "#flame", "Nothing is sampled");
    assert.ok(!(await isSampling(pid)));
    await page.click("#flame-toggle");
    await until("the profiler", () => isSampling(pid));
  });

  await t.test("folded stacks start at the tasks, whether those compute, sleep, read or wait", async () => {
    let text = "";
    const wanted = [
      /^simulate;model::integrate\S* \d+$/m,
      /^simulate;model::median;std::sort;/m,
      /^<img .*>;doze;usleep;\S*nanosleep\S* \d+$/m,
      /^stuck;await_reply;\S*read \d+$/m,
      /^rest;\S*pause \d+$/m,
      /^survey;weft::[^;]+ \d+$/m,
    ];
    await until("every kind of stack", async () => {
      text += await (await cluster.get(`api/v1/profile?worker=${worker}&seconds=0.5&format=folded`)).text();
      return wanted.every((pattern) => pattern.test(text));
    }).catch(() => assert.fail(text));
    assert.doesNotMatch(text, /invoke_function|TaskExecutor/);
    assert.equal((await cluster.get("api/v1/profile?worker=nobody")).status, 404);
  });

  await t.test("names are short, whole on hover, and text", async () => {
    // The page has its own samples. A frame that appears later would move the others, and could take a click.
    for (const task of ["simulate", "stuck", "rest", "survey", markup]) await frame(task).waitFor();
    assert.match(await frame("model::integrate").getAttribute("title"), /^double model::integrate<double>\(int\)\n/);
    await until("the wait", async () => /waiting for tasks/.test(await frame("survey").getAttribute("title")));
    assert.equal(await frame(markup).textContent(), markup);
    assert.equal(await page.locator("img").count(), 0);
    await checkLayout(page, "flame");
  });

  await t.test("a click zooms, and a switch leaves only what computes", async () => {
    await frame("simulate").click();
    assert.equal((await frame("simulate").boundingBox()).width, (await frame("all threads").boundingBox()).width);
    assert.equal(await frame("stuck").count(), 0);
    await checkLayout(page, "flame-zoomed");
    await frame("all threads").click();
    await frame("stuck").waitFor();
    await page.click("#flame-computing");
    await frame("computing threads").waitFor();
    // A task computes as it starts, and such a sample stays in the graph for some seconds.
    await frame("stuck").waitFor({ state: "detached" });
  });

  await t.test("the worker stops by itself once the page is gone, and no task has noticed", async () => {
    await page.close();
    await until("the profiler's end", async () => !(await isSampling(pid)));
    assert.doesNotMatch(workers.output + client.output, /interrupted/);
  });

  assert.deepEqual(violations, []);
});
