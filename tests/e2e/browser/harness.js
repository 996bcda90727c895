// Processes, a browser and a proxy for the tests, all on loopback. Each ends with the test that started it.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import path from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { chromium } from "playwright-core";

const timeoutMilliseconds = 30_000;

/** Polls until `condition` gives something true, and returns that. */
export async function until(what, condition) {
  for (const deadline = Date.now() + timeoutMilliseconds; Date.now() < deadline; await pause(25)) {
    const result = await condition();
    if (result) return result;
  }
  throw new Error(`gave up waiting for ${what}`);
}

export const built = (name) => path.join(process.env.WEFT_BIN, name);

/** Starts a program of the build. `output` collects its standard output and error. */
export function start(test, name, args = [], variables = {}) {
  const child = spawn(built(name), args, { env: { ...process.env, ...variables } });
  const started = { child, output: "", ended: once(child, "close") };
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (started.output += text));
  test.after(async () => {
    child.kill("SIGINT");
    await started.ended;
  });
  return started;
}

export async function launchBrowser(test) {
  const lookup = ["-c", 'command -v "$0"', process.env.CHROMIUM ?? "chromium"];
  const browser = await chromium.launch({
    executablePath: execFileSync("sh", lookup, { encoding: "utf8" }).trim(),
    ignoreDefaultArgs: ["--headless=old"],
    args: ["--headless", "--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost"],
  });
  test.after(() => browser.close());
  return browser;
}

/**
 * Opens `link` in a laptop-sized page. `violations` collects script errors, breaches of the content security policy
 * and requests outside the link's folder. `requests` lists the URLs that the page has asked for.
 */
export async function open(browser, link) {
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
  page.setDefaultTimeout(timeoutMilliseconds);
  const violations = [];
  const requests = [];
  page.on("request", (request) => requests.push(request.url()));
  page.on("pageerror", (error) => violations.push(error.message));
  page.on(
    "console",
    (message) => message.text().includes("Content Security Policy") && violations.push(message.text()),
  );
  page.on("request", (request) => request.url().startsWith(new URL(".", link).href) || violations.push(request.url()));
  await page.goto(link);
  return { page, violations, requests };
}

/** Waits until an element's text matches. */
export const waitForText = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();

/** Waits until the page has fetched and drawn a state that is newer than this call. Its refreshes never overlap. */
export async function waitForRefresh(page) {
  let begun = 0;
  await page.waitForRequest((request) => request.url().includes("api/v1/status") && (begun += 1) === 2);
}

/** Checks in both themes that nothing overflows horizontally. With WEFT_SCREENSHOTS, it also saves screenshots. */
export async function checkLayout(page, name) {
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    const overflowing = await page.$$eval(
      "html, .scroll",
      (all) => all.filter((e) => e.scrollWidth > e.clientWidth).length,
    );
    const folder = process.env.WEFT_SCREENSHOTS;
    if (folder) await page.screenshot({ path: path.join(folder, `${name}-${colorScheme}.png`), fullPage: true });
    assert.equal(overflowing, 0);
  }
}

/**
 * Serves `link`'s port under `prefix` on another port, without websockets, as JupyterHub does.
 * Clearing `up` or `cookies` makes it drop connections or cookies. `forwarded` lists the requests that it has passed on.
 */
export async function startProxy(test, link, prefix) {
  const target = new URL(link);
  const proxy = { up: true, cookies: true, forwarded: [] };
  const server = http.createServer((request, response) => {
    if (!proxy.up) return request.destroy();
    if (!request.url.startsWith(prefix)) return response.writeHead(404).end();
    const headers = { ...request.headers, ...(proxy.cookies ? {} : { cookie: "" }) };
    const options = { host: "127.0.0.1", port: target.port, path: request.url.slice(prefix.length - 1), headers };
    http
      .get(options, (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers)))
      .on("finish", () => proxy.forwarded.push(options.path))
      .on("error", () => (response.headersSent ? response.destroy() : response.writeHead(502).end()));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  test.after(() => server.close().closeAllConnections());
  proxy.link = `http://localhost:${server.address().port}${prefix}${target.search}`;
  return proxy;
}
