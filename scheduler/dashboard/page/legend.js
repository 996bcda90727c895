// The task stream's legend. Pointing at a function there picks it out in the stream.
import { counted, hasHue, hueOf } from "./format.js";
import { byId, el, show } from "./dom.js";

const legend = {
  /** The function under the pointer, or with the keyboard's focus. @type {string | null} */
  picked: null,
  listsOthers: false,
};

export const pickedFunction = () => legend.picked;

/** The name for a function in the stream, where an empty one stands for those over its limit. @param {string} name */
export const streamName = (name) => name || "other functions";

/** @param {string[]} names The functions in the stream. */
export function showLegend(names) {
  /** @type {(kind: string, colour: string) => HTMLElement} */
  const swatch = (kind, colour) => el(kind, [], { style: `background:var(${colour})` });
  /** @param {string} name */
  const key = (name) =>
    el("span.named", [swatch("i.swatch", hueOf(name)), el("span.clipped", streamName(name))], {
      "data-function": name,
      title: name,
      tabindex: "0",
    });
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const others = names.filter((name) => !hasHue(name)).sort(byName);
  show("legend", [
    ...names.filter(hasHue).sort(byName).map(key),
    el("span.named", [swatch("i.swatch.strip", "--transfer"), "transfer"]),
    el("span.named", [swatch("i.swatch.strip", "--seceded"), "seceded"]),
    others.length > 0 &&
      el("span.named", [
        swatch("i.swatch", "--hue-other"),
        el("button.link", counted(others.length, "other"), { "aria-expanded": `${legend.listsOthers}` }),
      ]),
    legend.listsOthers && others.length > 0 && el("div.others", others.map(key)),
  ]);
}

/** @param {() => void} redraw */
export function handleLegendInput(redraw) {
  /** @param {EventTarget | null} target */
  const pick = (target) => {
    const key = target instanceof Element ? target.closest("[data-function]") : null;
    const picked = key?.getAttribute("data-function") ?? null;
    if (picked === legend.picked) return;
    legend.picked = picked;
    redraw();
  };
  for (const type of ["mouseover", "focusin"]) byId("legend").addEventListener(type, ({ target }) => pick(target));
  for (const type of ["mouseleave", "focusout"]) byId("legend").addEventListener(type, () => pick(null));
  byId("legend").addEventListener("click", ({ target }) => {
    if (!(target instanceof HTMLButtonElement)) return;
    legend.listsOthers = !legend.listsOthers;
    redraw();
  });
}
