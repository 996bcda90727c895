// The task stream: a lane for each worker, with compute above and transfer and seceded time as strips below.
import { assignHues, clock, clockOffset, counted, hasHue, hueOf } from "./format.js";
import { byId, el, hint, pager, show } from "./dom.js";
import { workerLink } from "./names.js";
import { pickedFunction, showLegend, streamName } from "./legend.js";

const numbersPerCell = 4;
const tickSteps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 604800];

/** @param {Stream} stream @param {number[]} cells @param {number} column */
function cellAt(stream, cells, column) {
  const [computing, transferring, seceded, number] = cells.slice(
    column * numbersPerCell,
    (column + 1) * numbersPerCell,
  );
  return { computing, transferring, seceded, name: stream.functions[number] };
}

/** @param {HTMLCanvasElement} canvas @param {Stream} stream @param {number[]} cells */
function paintLane(canvas, stream, cells) {
  const width = (canvas.width = Math.round(canvas.clientWidth * devicePixelRatio));
  const height = (canvas.height = Math.round(canvas.clientHeight * devicePixelRatio));
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const palette = getComputedStyle(canvas);
  const strip = Math.round(height / 9);
  const gap = Math.round(devicePixelRatio);
  const picked = pickedFunction();
  const floor = height - 2 * (strip + gap);
  for (let column = 0; column < stream.columns; column += 1) {
    const left = Math.round((column * width) / stream.columns);
    const right = Math.round(((column + 1) * width) / stream.columns);
    /** @type {(colour: string, opacity: number, top: number, size: number) => void} */
    const fill = (colour, opacity, top, size) => {
      context.fillStyle = palette.getPropertyValue(colour);
      context.globalAlpha = opacity;
      context.fillRect(left, top, right - left, size);
    };
    const { computing, transferring, seceded, name } = cellAt(stream, cells, column);
    const size = Math.ceil((floor * computing) / 100);
    if (computing > 0 && name === picked) fill(hasHue(name) ? hueOf(name) : "--ink", 1, floor - size, size);
    else if (computing > 0) fill(hueOf(name), picked === null ? 1 : 0.12, floor - size, size);
    if (transferring > 0) fill("--transfer", 0.4 + transferring / 167, floor + gap, strip);
    if (seceded > 0) fill("--seceded", 0.4 + seceded / 167, height - strip, strip);
  }
  canvas.onmousemove = (event) => {
    const column = Math.max(
      0,
      Math.min(stream.columns - 1, Math.floor((event.offsetX / canvas.clientWidth) * stream.columns)),
    );
    const { computing, transferring, seceded, name } = cellAt(stream, cells, column);
    const compute = computing > 0 ? `mostly ${streamName(name)}, compute ${computing}%` : "no compute";
    show(
      "readout",
      `${clock(stream.start + column * stream.step)}: ${compute}; transfer ${transferring}%; seceded ${seceded}%`,
    );
  };
  canvas.onmouseleave = () => show("readout", []);
}

/** @param {Stream} stream */
function axis({ start, step, columns }) {
  const span = step * columns;
  const labelWidth = 75;
  const room = (byId("stream").clientWidth * 0.65) / labelWidth;
  const every = tickSteps.find((each) => span / each <= Math.min(room, 8)) ?? span;
  const first = Math.ceil((start + clockOffset()) / every) * every - clockOffset();
  const ticks = [];
  for (let at = first; at < start + span * (1 - 0.75 / room); at += every)
    ticks.push(el("span", clock(at), { style: `left:${(((at - start) / span) * 100).toFixed(2)}%` }));
  return el("div.lane", [el("span"), el("div.axis", ticks)]);
}

/** How much of the picture each function takes. @param {Stream} stream */
function areasIn(stream) {
  /** @type {Map<string, number>} */
  const areas = new Map();
  for (const { cells } of stream.lanes) {
    for (let column = 0; column < stream.columns; column += 1) {
      const { computing, name } = cellAt(stream, cells, column);
      if (computing > 0) areas.set(name, (areas.get(name) ?? 0) + computing);
    }
  }
  return areas;
}

/** Call it before anything is drawn in colour. @param {Status} status @param {Stream} [stream] */
export function colourFunctions({ functions }, stream) {
  const weights = new Map(functions.map(({ name }) => [name, 0]));
  for (const [name, area] of stream ? areasIn(stream) : []) weights.set(name, area);
  assignHues(weights);
}

/** @param {Stream} stream @param {View} view */
export function showStream(stream, view) {
  if (stream.lanes.length === 0) {
    show("legend", []);
    return show(
      "stream",
      hint(view.match ? "No worker has such a name." : "Each worker gets a lane here when it joins."),
    );
  }
  showLegend([...areasIn(stream).keys()]);

  const lanes = stream.lanes.map(({ worker }) =>
    el("div.lane", [
      workerLink(worker),
      el("canvas", [], { role: "img", "aria-label": `What ${worker} has been doing` }),
    ]),
  );
  show("stream", [
    el(lanes.length > 6 ? "div.dense" : "div", lanes),
    axis(stream),
    pager(view, "stream", stream.total),
    !!stream.left_out &&
      el("p.quiet", `Only a report has the lanes of the other ${counted(stream.left_out, "worker")}.`),
  ]);
  byId("stream")
    .querySelectorAll("canvas")
    .forEach((canvas, i) => paintLane(canvas, stream, stream.lanes[i].cells));
}
