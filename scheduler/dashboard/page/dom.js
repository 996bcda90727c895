// Helpers that build the DOM. Text only becomes text nodes and attribute values, so no name or message can be markup.
import { whole } from "./format.js";

export const pageSize = 16;

/**
 * Creates an element.
 * @param {string} kind A tag and its classes: "td.number".
 * @param {Child | Child[]} [children]
 * @param {Record<string, string>} [attributes]
 */
export function el(kind, children = [], attributes = {}) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  if (classes.length > 0) node.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes)) assign(node, name, value);
  for (const child of [children].flat()) if (child) node.append(child);
  return node;
}

/** @param {HTMLElement} node @param {string} name @param {string} value */
function assign(node, name, value) {
  // The content security policy refuses a style as an attribute.
  if (name === "style") node.style.cssText = value;
  else node.setAttribute(name, value);
}

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * Makes the children of `parent` equal to `wanted`. It changes only what differs, so that selections, scroll
 * positions, focus and clicks survive a refresh.
 * @param {Node} parent @param {Node[]} wanted
 */
function patch(parent, wanted) {
  wanted.forEach((fresh, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.appendChild(fresh);
    else if (old.nodeName !== fresh.nodeName) old.replaceWith(fresh);
    else if (old instanceof HTMLElement && fresh instanceof HTMLElement) {
      for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) assign(old, name, value);
      patch(old, [...fresh.childNodes]);
    } else if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/** Sets the content of the element with this id. @param {string} id @param {Child | Child[]} children */
export function show(id, children) {
  patch(byId(id), [...el("div", children).childNodes]);
}

/** @param {string} text */
export const hint = (text) => el("p.hint", text);

/** @param {number} share @param {string} [colour] A CSS variable. */
export function bar(share, colour = "--accent") {
  return el(
    "span.bar",
    el("i", [], { style: `width:${Math.min(100, share * 100).toFixed(1)}%;background:var(${colour})` }),
  );
}

/** @param {number} share @param {string} text @param {string} [colour] */
export const meter = (share, text, colour) => el("span.meter", [bar(share, colour), el("span", text)]);

/** Text that is truncated to fit, with the full text as its tooltip. @param {string} text */
export const clipped = (text) => el("span.clipped", text, { title: text });

/**
 * A ">" before a heading right-aligns its column.
 * @param {string[]} headings @param {Child[][]} rows @param {DrawHeading} [drawHeading]
 */
export function table(headings, rows, drawHeading = (text) => text) {
  /** @type {(tag: string, content: Child, i: number) => HTMLElement} */
  const cell = (tag, content, i) => el(headings[i].startsWith(">") ? `${tag}.number` : tag, content);
  const head = el(
    "tr",
    headings.map((heading, i) => cell("th", drawHeading(heading.replace(">", ""), i), i)),
  );
  const body = rows.map((row) =>
    el(
      "tr",
      row.map((content, i) => cell("td", content, i)),
    ),
  );
  return el("div.scroll", el("table", [el("thead", head), el("tbody", body)]));
}

/**
 * The index of the first row on the chosen page of a list, or on the last page if the list has shrunk.
 * @param {View} view @param {string} list @param {number} total
 */
export function offsetIn(view, list, total) {
  return Math.max(0, Math.min(view.pages[list] ?? 0, Math.ceil(total / pageSize) - 1)) * pageSize;
}

/** @param {View} view @param {string} list @param {number} total */
export function pager(view, list, total) {
  if (total <= pageSize) return false;
  const offset = offsetIn(view, list, total);
  /** @type {(label: string, step: number, possible: boolean) => HTMLElement} */
  const button = (label, step, possible) =>
    el("button", label, {
      "data-list": list,
      "data-page": `${offset / pageSize + step}`,
      ...(possible ? {} : { disabled: "" }),
    });
  return el("div.pager", [
    el("span", `${whole(offset + 1)}–${whole(Math.min(offset + pageSize, total))} of ${whole(total)}`),
    button("Previous", -1, offset > 0),
    button("Next", 1, offset + pageSize < total),
  ]);
}

/**
 * A table with one page of a long list, and buttons for the previous and next pages.
 * @template T
 * @param {View} view @param {string} list @param {string[]} headings @param {T[]} items @param {(item: T) => Child[]} row
 * @param {DrawHeading} [drawHeading]
 */
export function pagedTable(view, list, headings, items, row, drawHeading) {
  const offset = offsetIn(view, list, items.length);
  return el("div", [
    table(headings, items.slice(offset, offset + pageSize).map(row), drawHeading),
    pager(view, list, items.length),
  ]);
}
