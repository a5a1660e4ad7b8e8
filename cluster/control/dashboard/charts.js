// Lines over time, and histograms.

import { duration, h, short } from "./dom.js";

const [LOW, TALL] = [190, 340];
const MARGIN = { left: 58, right: 14, top: 10, bottom: 26 };

/**
 * Round values between two others, about so many.
 * @param {number} low
 * @param {number} high
 * @param {number} count
 */
function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, index) => (first + index) * step);
}

/**
 * @typedef {(value: number) => number} Scale
 * @param {{title: string, width: number, height?: number, from: number, to: number, top: number, xText: (x: number) => string, yText: (y: number) => string}} frame
 * @param {(x: Scale, y: Scale) => Child} draw
 */
function plot({ title, width, height = LOW, from, to, top, xText, yText }, draw) {
  const ceiling = 1.08 * top || 1;
  /** @type {Scale} */
  const x = (value) => MARGIN.left + ((value - from) / (to - from)) * (width - MARGIN.left - MARGIN.right);
  /** @type {Scale} */
  const y = (value) => height - MARGIN.bottom - (value / ceiling) * (height - MARGIN.top - MARGIN.bottom);
  const rows = ticks(0, ceiling, 4).map((value) => [
    h("line.grid", { x1: x(from), x2: x(to), y1: y(value), y2: y(value) }),
    h("text", { x: x(from) - 6, y: y(value) + 4, "text-anchor": "end" }, yText(value)),
  ]);
  const columns = ticks(from, to, width / 110).map((value) => h("text", { x: x(value), y: height - 8, "text-anchor": "middle" }, xText(value)));
  return h("svg.chart", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title }, rows, columns, draw(x, y));
}

/**
 * @param {string} title
 * @param {Sample[]} points
 * @param {(keyof Sample)[]} keys
 * @param {(value: number) => string} yText
 * @param {number} width
 */
export function overTime(title, points, keys, yText, width) {
  const end = points.at(-1)?.time ?? 0;
  const top = Math.max(0, ...points.flatMap((point) => keys.map((key) => point[key] ?? 0)));
  const from = Math.min(-30, (points[0]?.time ?? 0) - end);
  /** @param {number} seconds */
  const xText = (seconds) => (seconds ? `−${duration(-seconds).replace(" 0 s", "")}` : "now");
  const lines = plot({ title, width, from, to: 0, top, xText, yText }, (x, y) =>
    keys.map((key) => {
      const steps = points.map(({ time, [key]: value }, index) => {
        const pen = points[index - 1]?.[key] == null ? "M" : "L";
        return value === null ? "" : `${pen}${x(time - end).toFixed(1)} ${y(value).toFixed(1)}`;
      });
      return h(`path.series.${key}`, { d: steps.join("") });
    }),
  );
  const legend = keys.map((key) => {
    const value = points.at(-1)?.[key];
    return h(`span.key.${key}`, {}, `${keys.length > 1 ? key : "mean"} ${value == null ? "–" : yText(value)}`);
  });
  return h("figure", {}, h("figcaption", {}, h("strong", {}, title), legend), lines);
}

/**
 * A search: a dot for each trial after those that are `skipped`, and the best of them so far.
 * @param {string} title
 * @param {(number | null)[]} values
 * @param {number} skipped
 * @param {boolean} isMaximised
 * @param {number} width
 */
export function course(title, values, skipped, isMaximised, width) {
  const points = values.flatMap((value, index) => (value === null ? [] : [{ trial: skipped + index + 1, value }]));
  const frame = { title, width, from: skipped, to: skipped + Math.max(10, values.length + 1), top: Math.max(0, ...points.map(({ value }) => value)), xText: String, yText: short };
  const chart = plot(frame, (x, y) => {
    const best = points.map((_, index) => (isMaximised ? Math.max : Math.min)(...points.slice(0, index + 1).map(({ value }) => value)));
    const steps = points.map(({ trial }, index) => (index ? `H${x(trial)}V${y(best[index])}` : `M${x(trial)} ${y(best[0])}`));
    return [h("path.series.acked", { d: steps.join("") }), h("path.series.dots", { d: points.map(({ trial, value }) => `M${x(trial)} ${y(value)}h0`).join("") })];
  });
  return h("figure", {}, h("figcaption", {}, h("strong", {}, `${title} by trial`), h("span.key.acked", {}, "best so far")), chart);
}

/**
 * @param {Found["histogram"]} histogram
 * @param {number} width
 */
export function spectrum({ low, bin_width, counts, weights }, width) {
  const contents = (weights ?? counts).map((content) => Math.max(content, 0));
  const title = `${weights ? "Weighted candidates" : "Candidates"} per ${Number(bin_width.toPrecision(3))} MeV, by mass in MeV`;
  const frame = { title, width, height: Math.min(TALL, 0.7 * width), from: low, to: low + bin_width * Math.max(contents.length, 1), top: Math.max(0, ...contents), xText: String, yText: short };
  const bars = plot(frame, (x, y) => {
    const steps = contents.map((content, bin) => `V${y(content).toFixed(1)}H${x(low + bin_width * (bin + 1)).toFixed(1)}`);
    return h("path.area", { d: `M${x(low)} ${y(0)}${steps.join("")}V${y(0)}Z` });
  });
  return h("figure", {}, h("figcaption", {}, title), bars);
}
