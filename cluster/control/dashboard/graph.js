// A topology as boxes and arrows. It runs from left to right, and winds back and forth when it is too long for that.

import { h, percent, short } from "./dom.js";

const ROOMY = { width: 176, height: 74, gapX: 62, gapY: 22, letters: 20 };
const DENSE = { width: 92, height: 36, gapX: 22, gapY: 12, letters: 12 };
const ROOMY_COMPONENTS_MAX = 24;
const COLUMN_MAX = 14;
const MARGIN = 12;

/**
 * The components in columns, each after those that feed it. A stream that closes a cycle does not count.
 * @param {Component[]} components
 */
function columnsOf(components) {
  const byId = new Map(components.map((component) => [component.id, component]));
  /** @type {Map<string, number>} */
  const depths = new Map();
  /** @type {(id: string) => number} */
  const depth = (id) => {
    if (!depths.has(id)) {
      depths.set(id, -1);
      depths.set(id, 1 + Math.max(-1, ...(byId.get(id)?.inputs ?? []).map((input) => depth(input.from))));
    }
    return depths.get(id) ?? 0;
  };
  /** @type {Component[][]} */
  const layers = [];
  components.forEach((component) => (layers[depth(component.id)] ??= []).push(component));
  return layers.flatMap((layer) => {
    const rows = Math.ceil(layer.length / Math.ceil(layer.length / COLUMN_MAX));
    return Array.from({ length: Math.ceil(layer.length / rows) }, (_, part) => layer.slice(part * rows, (part + 1) * rows));
  });
}

/**
 * The centre of each component, and the size of the whole.
 * @param {Component[]} components
 * @param {typeof ROOMY} box
 * @param {number} room
 */
function layOut(components, box, room) {
  const [columns, stepX, stepY] = [columnsOf(components), box.width + box.gapX, box.height + box.gapY];
  const across = Math.max(1, Math.min(columns.length, Math.floor((room - 2 * MARGIN + box.gapX) / stepX)));
  /** @type {Map<string, {x: number, y: number}>} */
  const centres = new Map();
  let top = MARGIN;
  for (let band = 0; band * across < columns.length; band++) {
    const some = columns.slice(band * across, (band + 1) * across);
    const rows = Math.max(...some.map((column) => column.length));
    some.forEach((column, position) => {
      const x = MARGIN + box.width / 2 + stepX * (band % 2 ? across - 1 - position : position);
      column.forEach(({ id }, row) => centres.set(id, { x, y: top + box.height / 2 + stepY * (row + (rows - column.length) / 2) }));
    });
    top += rows * stepY + box.gapY / 2;
  }
  return { centres, width: across * stepX - box.gapX + 2 * MARGIN, height: top - 1.5 * box.gapY + MARGIN, stepX, stepY };
}

/**
 * @param {Component} component
 * @param {{x: number, y: number}} centre
 * @param {typeof ROOMY} box
 */
function node({ id, kind, executors, now, bottleneck }, { x, y }, box) {
  const isHeldUp = (now?.held_up ?? 0) >= 0.1;
  const facts = now ? `${short(now.tuples)}/s, ${percent(now.utilisation)} busy` : "";
  const remark = bottleneck ? "bottleneck" : isHeldUp && now ? `held up ${percent(now.held_up)}` : "";
  const name = id.length > box.letters ? `${id.slice(0, box.letters - 1)}…` : id;
  const lines =
    box === DENSE
      ? [h("text.name", { x: 6, y: 14 }, name), h("text", { x: 6, y: 27 }, now && `${short(now.tuples)}/s`)]
      : [
          h("text.name", { x: 10, y: 21 }, name),
          h("text", { x: 10, y: 40 }, facts),
          h("text", { x: 10, y: 58 }, `${kind} × ${executors ?? "?"}`),
          h("text.remark", { x: box.width - 10, y: 58, "text-anchor": "end" }, remark),
        ];
  return h(
    `g.node.${bottleneck ? "bottleneck" : isHeldUp ? "held" : ""}`,
    { transform: `translate(${x - box.width / 2} ${y - box.height / 2})` },
    h("title", {}, [id, facts, remark].filter(Boolean).join("\n")),
    h("rect.box", { width: box.width, height: box.height, rx: 6 }),
    h("rect.busy", { x: 4, y: box.height - (box === DENSE ? 6 : 9), width: (box.width - 8) * (now?.utilisation ?? 0), height: box === DENSE ? 3 : 5, rx: 2 }),
    lines,
  );
}

/**
 * @param {Component[]} components
 * @param {number} room The width that it may take.
 */
export function graph(components, room) {
  const box = components.length > ROOMY_COMPONENTS_MAX ? DENSE : ROOMY;
  const { centres, width, height, stepX, stepY } = layOut(components, box, room);
  const edges = components.flatMap((component) =>
    // All streams between two components are one arrow.
    [...new Set(component.inputs.map((input) => input.from))].map((from) => {
      const [start, end] = [centres.get(from), centres.get(component.id)];
      if (!start || !end) return null;
      const streams = component.inputs.map((input, position) => ({ ...input, rate: component.now?.inputs[position] ?? 0 })).filter((input) => input.from === from);
      const [across, down] = [end.x - start.x, end.y - start.y];
      const [towardsX, towardsY] = [Math.sign(across), across ? 0 : Math.sign(down) || 1];
      const [fromX, fromY] = [start.x + (towardsX * box.width) / 2, start.y + (towardsY * box.height) / 2];
      const [toX, toY] = [end.x - towardsX * (box.width / 2 + 2), end.y - towardsY * (box.height / 2 + 2)];
      // One that passes other boxes in a straight line bows out around them.
      const passes = Math.abs(across) > 1.5 * stepX || (!across && Math.abs(down) > 1.5 * stepY);
      const [bowX, bowY] = [passes && !across ? 0.9 * box.width : 0, passes && across && !down ? 0.85 * box.height : 0];
      const [pullX, pullY] = [(towardsX * box.gapX) / 2, (towardsY * box.gapY) / 2];
      const d = `M${fromX} ${fromY}C${fromX + pullX + bowX} ${fromY + pullY + bowY} ${toX - pullX + bowX} ${toY - pullY + bowY} ${toX} ${toY}`;
      const rate = short(streams.reduce((sum, stream) => sum + stream.rate, 0));
      const label = { x: (fromX + toX) / 2 + (across ? 0 : 8), y: (fromY + toY) / 2 + (across ? -7 : 4), "text-anchor": across ? "middle" : "start" };
      return h(
        `g.edge.${(component.now?.queue_fill ?? 0) >= 0.5 ? "full" : ""}.${passes ? "far" : ""}`,
        {},
        h("title", {}, streams.map(({ stream, grouping, rate }) => `${from} → ${component.id}: ${stream}, ${grouping}, ${short(rate)}/s`).join("\n")),
        h("path", { d, "marker-end": "url(#arrow)" }),
        box === ROOMY && !passes && component.now && h("text", label, `${rate}/s`),
      );
    }),
  );
  const arrow = h("marker", { id: "arrow", viewBox: "0 0 8 8", refX: 7, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto" }, h("path", { d: "M0 0L8 4L0 8Z" }));
  const nodes = components.map((component) => node(component, centres.get(component.id) ?? { x: 0, y: 0 }, box));
  const frame = { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The topology as a graph. The table of components has the same figures." };
  return h(`svg.graph.${box === DENSE ? "dense" : ""}`, frame, arrow, edges, nodes);
}
