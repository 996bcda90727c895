// The task stream: a lane for each worker, with compute above and transfer and seceded time as strips below.
import { duration, hueOf } from "./format.js";
import { byId, el, hint, pager, show } from "./dom.js";

const numbersPerCell = 4;
const tickSteps = [0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400, 604800];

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
    if (computing > 0) fill(hueOf(name), 1, floor - size, size);
    if (transferring > 0) fill("--transfer", 0.4 + transferring / 167, floor + gap, strip);
    if (seceded > 0) fill("--seceded", 0.4 + seceded / 167, height - strip, strip);
  }
  canvas.onmousemove = (event) => {
    const column = Math.max(
      0,
      Math.min(stream.columns - 1, Math.floor((event.offsetX / canvas.clientWidth) * stream.columns)),
    );
    const { computing, transferring, seceded, name } = cellAt(stream, cells, column);
    const compute = computing > 0 ? `compute ${computing}%, mostly ${name}` : "no compute";
    show(
      "readout",
      `At ${duration(stream.start + column * stream.step)}: ${compute}; transfer ${transferring}%; seceded ${seceded}%`,
    );
  };
  canvas.onmouseleave = () => show("readout", []);
}

/** @param {Stream} stream */
function axis({ start, step, columns }) {
  const span = step * columns;
  const every = tickSteps.find((each) => span / each <= 8) ?? span;
  const ticks = [];
  for (let at = Math.ceil(start / every) * every; at < start + span * 0.95; at += every) {
    const label = every < 1 ? `${at} s` : duration(at);
    ticks.push(el("span", label, { style: `left:${(((at - start) / span) * 100).toFixed(2)}%` }));
  }
  return el("div.lane", [el("span"), el("div.axis", ticks)]);
}

/** @param {Stream} stream @param {View} view */
export function showStream(stream, view) {
  /** @type {(label: string, colour: string, kind: string) => HTMLElement} */
  const key = (label, colour, kind) =>
    el("span.named", [el(kind, [], { style: `background:var(${colour})` }), el("span.clipped", label)]);
  const shown = new Set(stream.lanes.flatMap(({ cells }) => cells.filter((_, i) => i % numbersPerCell === 3)));
  const names = stream.functions.filter((name, i) => name !== "" && shown.has(i));
  const empty = stream.lanes.length === 0;
  show(
    "legend",
    empty
      ? []
      : [
          ...names.slice(0, 12).map((name) => key(name, hueOf(name), "i.swatch")),
          key("transfer", "--transfer", "i.swatch.strip"),
          key("seceded", "--seceded", "i.swatch.strip"),
        ],
  );
  if (empty)
    return show(
      "stream",
      hint(view.match ? "No worker has such a name." : "Each worker gets a lane here when it joins."),
    );

  const lanes = stream.lanes.map(({ worker }) =>
    el("div.lane", [
      el("button.link.clipped", worker, { "data-log": worker, title: worker }),
      el("canvas", [], { role: "img", "aria-label": `What ${worker} has been doing` }),
    ]),
  );
  show("stream", [
    el(lanes.length > 6 ? "div.dense" : "div", lanes),
    axis(stream),
    pager(view, "stream", stream.total),
  ]);
  byId("stream")
    .querySelectorAll("canvas")
    .forEach((canvas, i) => paintLane(canvas, stream, stream.lanes[i].cells));
}
