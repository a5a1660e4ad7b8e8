// Builds elements, and formats figures. Text only ever becomes text nodes and attribute values.

const SVG_TAGS = new Set(["svg", "g", "path", "rect", "line", "text", "title", "marker"]);

/**
 * @param {string} name A tag, and perhaps classes, as in "td.figure".
 * @param {Record<string, string | number | boolean | null>} attributes
 * @param {Child[]} children
 */
export function h(name, attributes, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = SVG_TAGS.has(tag) ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (value !== false && value !== null) element.setAttribute(key, value === true ? "" : String(value));
  }
  /** @param {Child} child */
  const add = (child) => (Array.isArray(child) ? child.forEach(add) : child && element.append(child));
  add(children);
  return element;
}

/**
 * Makes the children of `old` those of `fresh`, in place, so that focus, scrolling and half-typed values stay.
 * @param {Element} old
 * @param {Element} fresh
 */
export function update(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild?.remove();
  wanted.forEach((next, position) => {
    const present = old.childNodes[position];
    if (!present) {
      old.append(next);
    } else if (present instanceof Element && next instanceof Element && present.tagName === next.tagName && present.id === next.id) {
      present.getAttributeNames().forEach((key) => next.hasAttribute(key) || present.removeAttribute(key));
      for (const { name, value } of next.attributes) {
        if (present.getAttribute(name) !== value) present.setAttribute(name, value);
      }
      update(present, next);
    } else if (!present.isEqualNode(next)) {
      present.replaceWith(next);
    }
  });
}

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} number */
export const short = (number) => compact.format(number).replace("B", "G");

/** @param {number} number */
export const whole = (number) => Math.round(number).toLocaleString("en");

/** @param {number} share */
export const percent = (share) => `${Math.round(100 * share)}%`;

/** @param {number} millis */
export function latency(millis) {
  const [scale, unit] = millis >= 1e3 ? [1e-3, "s"] : millis >= 1 || millis === 0 ? [1, "ms"] : millis >= 1e-3 ? [1e3, "µs"] : [1e6, "ns"];
  return `${Number((millis * scale).toPrecision(3))} ${unit}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  const [days, hours, minutes, rest] = [seconds / 86400, (seconds / 3600) % 24, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  return days ? `${days} d ${hours} h` : hours ? `${hours} h ${minutes} min` : minutes ? `${minutes} min ${rest} s` : `${rest} s`;
}

/**
 * @param {number} share
 * @param {string} text
 */
export const bar = (share, text) => [text, h("meter", { value: Math.min(share, 1).toFixed(3), "aria-hidden": "true" })];

/** @param {string} status */
export const badge = (status) => h(`span.status.${status.toLowerCase()}`, {}, status);

/**
 * @param {string} label
 * @param {string[]} header Those that start with "#" are of figures.
 * @param {Child[][]} rows
 */
export function table(label, header, rows) {
  /** @param {number} column */
  const style = (column) => (header[column].startsWith("#") ? ".figure" : "");
  const head = header.map((name, column) => h(`th${style(column)}`, { scope: "col" }, name.replace("#", "")));
  const body = rows.map((row) => h("tr", {}, row.map((cell, column) => h(`td${style(column)}`, {}, cell))));
  return h("div.scroll", { tabindex: 0, role: "region", "aria-label": label }, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export const section = (title, ...children) => h("section", {}, h("h2", {}, title), children);
