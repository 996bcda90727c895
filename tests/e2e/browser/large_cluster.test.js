import assert from "node:assert/strict";
import test from "node:test";
import { checkLayout, launchBrowser, open, waitForText, start, until } from "./harness.js";

test("a thousand workers, with GPUs and jobs", async (t) => {
  const dashboard = start(t, "dashboard_large_cluster");
  const [link] = await until("the link", () => dashboard.output.match(/http:\S+(?=\n)/));
  const { page, violations } = await open(await launchBrowser(t), link);

  await t.test("all are on the map, and a page of them in the table and the stream", async () => {
    await waitForText(page, "#total-workers", "1,000");
    await waitForText(page, "#totals", /Checkpointed481,50012,000 reused/);
    assert.equal(await page.locator(".map i").count(), 1000);
    assert.equal(await page.locator("#workers tbody tr").count(), 16);
    await until("16 lanes", async () => (await page.locator("#stream canvas").count()) === 16);
    await waitForText(page, "#workers th", "Spilled");
    await checkLayout(page, "large-cluster");
  });

  await t.test("GPUs, quarantines, jobs, transports and full memory are shown", async () => {
    await waitForText(page, "#gpus tr", /NVIDIA A100.*97%.*31 GiB \/ 40 GiB/);
    await waitForText(page, "#gpus pre", "A test kernel failed three times.");
    await waitForText(page, "#pools tr", /<i>gpu<\/i>GPU4 workers with 8 cpus.*0 to 2/);
    await waitForText(page, "#jobs tr", /7120<i>gpu.*pending.*Priority/);
    await waitForText(page, "#transports tr", /job-7100-0 and 974 more.*ucx.*mlx5_0:1.*975 GiB.*2/);
    await waitForText(page, "#transports tr", /tcp.*this node has no <b>adapter<\/b>/);
    await waitForText(page, "#problems", /GPU 0000:4b:00.0 on node000 is quarantined.*Memory is over 90%/);
  });

  await t.test("of 200 functions, no two share a colour but grey, and any can be picked out", async () => {
    await page.locator("#stream").getByText("Next").click();
    await waitForText(page, "#stream .lane", /^job-7100-16$/);
    await page.getByText("Whole run").click();
    await page.locator("#legend").getByText("180 others").click();
    await page.mouse.move(0, 0); // Off the legend, where it could come to pick out a function.
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      const colours = await page.$$eval("#legend > .named i", (all) =>
        all.map((swatch) => getComputedStyle(swatch).backgroundColor),
      );
      assert.deepEqual([colours.length, new Set(colours).size], [23, 23]);
    }
    await checkLayout(page, "many-functions");
    const isStrong = (canvas) =>
      canvas
        .getContext("2d")
        .getImageData(0, canvas.height / 2, canvas.width, 1)
        .data.some((value, i) => i % 4 === 3 && value === 255);
    const strongLanes = async () =>
      (await Promise.all((await page.locator("#stream canvas").all()).map((lane) => lane.evaluate(isStrong)))).filter(
        Boolean,
      ).length;
    assert.equal(await strongLanes(), 16);
    await page.locator("#legend .others > *").nth(90).hover();
    assert.equal(await strongLanes(), 2);
  });

  await t.test("the filter and the map lead to any worker and its log", async () => {
    await page.fill("#filter", "7119-4");
    await until("11 lanes", async () => (await page.locator("#stream canvas").count()) === 11);
    await page.locator(".map i").nth(777).click();
    await page.locator("#workers").getByText("job-7115-27").click();
    await waitForText(page, "#log", "hello from job-7115-27");
  });

  assert.deepEqual(violations, []);
});
