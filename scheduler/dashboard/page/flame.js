// The flame graph of one worker's stacks. The worker samples only while this module keeps asking for samples.
import { duration } from "./format.js";
import { byId, el, hint, show } from "./dom.js";

const flameWindowSeconds = 10;
const flameRetryMilliseconds = 1000;
/** A worker that is reading symbols may have no samples for a moment. */
const maxQuietAnswers = 2;
const flameRowPixels = 20;
/** A narrower frame could be neither seen nor clicked. */
const minFrameShare = 0.002;
const maxFrameBoxes = 3000;
/** @type {[ThreadState, string][]} */
const threadStates = [
  ["computing", "computing"],
  ["blocked", "blocked in a system call"],
  ["waiting", "waiting for tasks"],
];

/**
 * @typedef {object} FlameNode
 * @property {ProfileFrame} frame
 * @property {string[]} path The full names of the frames from the root to this one.
 * @property {number} seconds Summed over threads.
 * @property {Record<ThreadState, number>} byState
 * @property {Map<string, FlameNode>} children
 */

const flame = {
  /** @type {ProfileSource | undefined} */
  fetch: undefined,
  worker: "",
  /** Counts the starts and stops, so that an answer to an earlier start is dropped. */
  session: 0,
  sampling: false,
  onlyComputing: false,
  /** @type {Profile[]} Oldest first. */
  profiles: [],
  emptyAnswers: 0,
  /** Why the latest request brought no samples. */
  problem: "",
  /** @type {string[]} The path of the frame that fills the width. */
  zoom: [],
  /** @type {FlameNode[]} The frames on the page, by their `data-frame`. */
  drawn: [],
};

/** @param {ProfileFrame} frame @param {string[]} path @returns {FlameNode} */
const flameNode = (frame, path) => ({
  frame,
  path,
  seconds: 0,
  byState: { computing: 0, blocked: 0, waiting: 0 },
  children: new Map(),
});

const sampledSeconds = () => flame.profiles.reduce((sum, profile) => sum + profile.seconds, 0);

function buildFlameTree() {
  const name = flame.onlyComputing ? "computing threads" : "all threads";
  const root = flameNode({ name, full_name: `${flame.worker}: ${name}`, library: true }, []);
  for (const { frames, stacks } of flame.profiles) {
    for (const stack of stacks) {
      if (flame.onlyComputing && stack.state !== "computing") continue;
      const nodes = [root];
      for (const frame of stack.frames.map((position) => frames[position])) {
        const parent = nodes[nodes.length - 1];
        const child = parent.children.get(frame.full_name) ?? flameNode(frame, [...parent.path, frame.full_name]);
        parent.children.set(frame.full_name, child);
        nodes.push(child);
      }
      for (const node of nodes) {
        node.seconds += stack.seconds;
        node.byState[stack.state] += stack.seconds;
      }
    }
  }
  return root;
}

/** "2.5 threads" is how many threads were in a frame on average. @param {number} seconds */
function threadsIn(seconds) {
  const text = (seconds / sampledSeconds()).toLocaleString("en-US", { maximumSignificantDigits: 2 });
  return `${text} thread${text === "1" ? "" : "s"}`;
}

/** @param {FlameNode} node @param {FlameNode} root */
function describeFrame(node, root) {
  const states = threadStates.filter(([state]) => node.byState[state] > 0);
  const parts = states.map(([state, words]) => `${threadsIn(node.byState[state])} ${words}`);
  return `${node.frame.full_name}\n${((100 * node.seconds) / root.seconds).toFixed(1)}%: ${parts.join(", ")}`;
}

/** @param {FlameNode} root */
function flameGraph(root) {
  // A zoomed frame that has left the samples gives way to its nearest caller.
  const line = [root];
  for (const name of flame.zoom) {
    const child = line[line.length - 1].children.get(name);
    if (!child) break;
    line.push(child);
  }
  const boxes = line.map((node) => ({ node, left: 0, width: 1 }));
  const fullSeconds = line[line.length - 1].seconds;
  // Breadth first, so that the limit drops the deepest frames. The order by name keeps frames in place over time.
  for (let i = boxes.length - 1; i < boxes.length && boxes.length < maxFrameBoxes; i += 1) {
    let { left } = boxes[i];
    for (const node of [...boxes[i].node.children.values()].sort((a, b) => a.frame.name.localeCompare(b.frame.name))) {
      const width = node.seconds / fullSeconds;
      if (width >= minFrameShare) boxes.push({ node, left, width });
      left += width;
    }
  }
  flame.drawn = boxes.map(({ node }) => node);
  const buttons = boxes.map(({ node, left, width }, i) => {
    const [state] = threadStates.reduce((a, b) => (node.byState[b[0]] > node.byState[a[0]] ? b : a));
    const kind = i === 0 ? "top" : node.frame.library ? `${state}.library` : state;
    const top = node.path.length * flameRowPixels;
    return el(`button.frame.${kind}`, width > 0.02 && node.frame.name, {
      "data-frame": `${i}`,
      "aria-label": node.frame.name,
      title: describeFrame(node, root),
      style: `top:${top}px;left:${(100 * left).toFixed(3)}%;width:${(100 * width).toFixed(3)}%`,
    });
  });
  const rows = boxes[boxes.length - 1].node.path.length + 1;
  return el("div.flame-view", el("div.flame", buttons, { style: `height:${rows * flameRowPixels}px` }));
}

/** @param {FlameNode} root */
function flameKey(root) {
  const states = threadStates.map(([state, words]) => el("span.named", [el(`i.swatch.frame.${state}`), words]));
  const period = `${flame.sampling ? "The last" : "Stopped after"} ${duration(sampledSeconds())}`;
  const summary = `${period}, ${threadsIn(root.seconds)}. Faint frames are weft's or the standard library's. Click to zoom.`;
  return el("div.flame-key", [...states, el("span", summary)]);
}

function drawFlame() {
  const root = buildFlameTree();
  const note = flame.problem || flame.profiles[flame.profiles.length - 1]?.note;
  const empty = flame.onlyComputing ? "No thread is computing." : "No thread is running a task.";
  let content = [hint("See where a worker's threads are now. Nothing is sampled until you start.")];
  if (root.seconds > 0) content = [flameGraph(root), flameKey(root)];
  else if (flame.profiles.length > 0) content = [hint(empty)];
  else if (flame.sampling) content = note ? [] : [hint("Waiting for the first samples…")];
  show("flame", [note && el("p.notice", note), ...content]);
  show("flame-toggle", flame.sampling ? "Stop" : "Start sampling");
  byId("flame-computing").setAttribute("aria-pressed", `${flame.onlyComputing}`);
}

/** @param {Profile} profile */
function addProfile(profile) {
  flame.problem = "";
  flame.emptyAnswers = profile.seconds === 0 ? flame.emptyAnswers + 1 : 0;
  if (flame.emptyAnswers > 0) {
    const silence = `${flame.worker} sends no samples. It may be stopped, or still reading its symbols.`;
    flame.problem = profile.note || (flame.emptyAnswers > maxQuietAnswers ? silence : "");
    return;
  }
  flame.profiles.push(profile);
  while (sampledSeconds() - flame.profiles[0].seconds >= flameWindowSeconds) flame.profiles.shift();
}

/** Each request lasts as long as it samples. A hidden tab makes none, so the worker soon stops by itself. */
async function keepSampling() {
  const { session } = flame;
  while (session === flame.session) {
    const answer = document.hidden ? undefined : await flame.fetch?.(flame.worker).catch(() => null);
    if (session !== flame.session) return;
    if (answer) addProfile(answer);
    else if (answer === null) flame.problem = `No samples can be had from ${flame.worker}. It may have left.`;
    else flame.profiles = [];
    drawFlame();
    if (!answer) await new Promise((resume) => setTimeout(resume, flameRetryMilliseconds));
  }
}

/** @param {boolean} sampling */
function setSampling(sampling) {
  Object.assign(flame, { sampling, session: flame.session + 1, problem: "", emptyAnswers: 0 });
  if (sampling) {
    Object.assign(flame, { profiles: [], zoom: [] });
    keepSampling();
  }
  drawFlame();
}

/** Offers the workers that match the filter. The panel is hidden in a report. @param {Status} status @param {View} view */
export function showFlame(status, view) {
  const names = status.workers.map((worker) => worker.name).filter((name) => name.includes(view.match));
  const inUse = flame.sampling || flame.profiles.length > 0;
  if (!inUse && !names.includes(flame.worker)) flame.worker = names[0] ?? "";
  if (inUse && !names.includes(flame.worker)) names.unshift(flame.worker);
  byId("flame-panel").hidden = !inUse && (!flame.fetch || names.length === 0);
  show(
    "flame-worker",
    names.map((name) => el("option", name, { value: name })),
  );
  /** @type {HTMLSelectElement} */ (byId("flame-worker")).value = flame.worker;
}

/** The run has ended. A graph that is on the page stays. */
export function endFlame() {
  flame.fetch = undefined;
  for (const id of ["flame-worker", "flame-toggle"]) byId(id).setAttribute("disabled", "");
  setSampling(false);
}

/** @param {ProfileSource} fetchProfile */
export function startFlame(fetchProfile) {
  flame.fetch = fetchProfile;
  byId("flame-toggle").addEventListener("click", () => setSampling(!flame.sampling));
  byId("flame-worker").addEventListener("change", ({ target }) => {
    Object.assign(flame, { worker: /** @type {HTMLSelectElement} */ (target).value, profiles: [] });
    setSampling(flame.sampling);
  });
  byId("flame-computing").addEventListener("click", () => {
    flame.onlyComputing = !flame.onlyComputing;
    drawFlame();
  });
  byId("flame").addEventListener("click", ({ target }) => {
    const position = target instanceof HTMLElement ? target.dataset.frame : undefined;
    if (position === undefined) return;
    flame.zoom = flame.drawn[Number(position)].path;
    drawFlame();
  });
  drawFlame();
}
