// The views of one topology.

import { autotune, forecast, search } from "./care.js";
import { overTime, spectrum } from "./charts.js";
import { badge, bar, duration, h, latency, percent, section, short, table, whole } from "./dom.js";
import { graph } from "./graph.js";

/** Each with its name in requests, its setting, and what it is. */
const KNOBS = [
  ["threads", "gale.threads", "Threads in each worker"],
  ["batch_size", "topology.producer.batch.size", "Most tuples in a batch"],
  ["flush_deadline", "topology.batch.flush.interval.millis", "Flush deadline, ms"],
  ["queue_bytes", "gale.queue.bytes", "Bytes queued for a bolt"],
  ["max_pending", "topology.max.spout.pending", "Pending trees of a spout task"],
];
const TWO_COLUMNS_FROM = 860;
const COLUMN_GAP = 28;

/** @param {Topology} topology */
const isOver = ({ status }) => ["FINISHED", "FAILED", "KILLED"].includes(status);

/**
 * A number that Enter sets.
 * @param {Topology} topology
 * @param {{knob: string, component?: string, label: string, value: number | null | undefined}} field
 */
function setter(topology, { knob, component, label, value }) {
  const [isTime, mayBeEmpty] = [knob === "flush_deadline", knob === "max_pending"];
  const limits = { min: isTime ? 0 : 1, step: isTime ? "any" : 1, required: !mayBeEmpty, placeholder: mayBeEmpty && "no limit" };
  const input = h("input", { type: "number", name: "value", value: value ?? "", "aria-label": label, disabled: isOver(topology), ...limits });
  return h("form", { "data-knob": knob, "data-component": component ?? null }, input, h("button", { tabindex: -1, disabled: isOver(topology) }, "Set"));
}

/**
 * @param {Topology} topology
 * @param {string} page
 */
function heading(topology, page) {
  const { id, name, status, reason, owner, uptime_secs, errors } = topology;
  const [toggle, verb] = status === "INACTIVE" ? ["activate", "Activate"] : ["deactivate", "Deactivate"];
  const pages = [["", "Overview"], ["logs", `Workers and logs${errors.length ? ` (${errors.length})` : ""}`]];
  return [
    h(
      "div.heading",
      {},
      h("h1", {}, name),
      badge(status),
      h("span.note", {}, `${owner}, ${duration(uptime_secs)}`),
      h(
        "div.actions",
        {},
        h("button", { "data-action": toggle, disabled: isOver(topology) }, verb),
        h("button", { "data-action": "rebalance/30", disabled: isOver(topology) }, "Rebalance"),
        h("button.danger", { "data-action": "kill/30", "data-question": `Kill ${name}?` }, "Kill"),
      ),
    ),
    h("p.problem", {}, reason),
    h("nav", {}, pages.map(([path, text]) => h("a", { href: `#/topology/${encodeURIComponent(id)}/${path}`, "aria-current": path === page && "page" }, text))),
  ];
}

/**
 * @param {Results} results
 * @param {number} width
 */
function selections({ tracks, events, done, selections, more }, width) {
  const progress = `${whole(tracks)} tracks in ${whole(events)} events so far${done === null ? "" : `, ${percent(done)} of the input`}`;
  const each = selections.map(({ name, decay, candidates, histogram, cut_flow }) => {
    const lines = cut_flow.map(({ particle, cut, reached, passed }) => [particle, h("code", {}, cut), whole(passed), reached ? bar(passed / reached, percent(passed / reached)) : ""]);
    return [
      h("h3", {}, `${name}: ${whole(candidates)} candidates `, h("code.note", {}, decay)),
      h("div.columns", {}, spectrum(histogram, width), table(`Cut flow of ${name}`, ["particle", "cut", "#passed", "#share"], lines)),
    ];
  });
  return section("Selection", h("p.note", {}, progress, more > 0 && `. The summary at the end has ${more} more selections.`), each);
}

/**
 * @param {Topology} topology
 * @param {number} width
 */
function energy({ power: { source, scope, is_estimate, nodes, problem }, points }, width) {
  if (!nodes) return section("Energy", h("p.note", {}, problem ? `Unavailable: ${problem}.` : "Measuring…"));
  const [whose, how] = [nodes.length > 6 ? `${nodes.length} nodes` : nodes.join(", "), is_estimate ? "estimated by a power model" : `by ${source}, scope ${scope}`];
  const label = is_estimate ? ", estimated" : "";
  return section(
    "Energy",
    h("p.note", {}, `All that runs on ${whose}, ${how}. The power is the mean of a meter's last ten updates.`),
    h("div.columns", {}, overTime(`Power${label}`, points, ["watts"], (watts) => `${short(watts)} W`, width), overTime(`Spout tuples per Joule${label}`, points, ["tuples_per_joule"], short, width)),
  );
}

/** @param {Topology} topology */
function predicted({ model, components: all }) {
  const title = "Predicted and measured";
  if (!model?.components) return section(title, h("p.note", {}, model?.problem ?? ["Record a profile with ", h("code", {}, "--record FILE"), ", and start it with ", h("code", {}, "-c gale.profile=FILE"), "."]));
  const rows = model.components.map(({ tuples, utilisation }, position) => {
    const { id, now } = all[position];
    return [id, short(tuples), now && short(now.tuples), bar(utilisation, percent(utilisation)), now && bar(now.utilisation, percent(now.utilisation))];
  });
  const { rate_max, bottleneck } = model;
  const limit = rate_max != null && bottleneck && `The model gives at most ${short(rate_max)} spout tuples/s. The limit is ${bottleneck.component}: ${bottleneck.cause}.`;
  return section(title, h("p", {}, limit), table(title, ["component", "#tuples/s, predicted", "#measured", "#busy, predicted", "#measured"], rows));
}

/** @param {Topology} topology */
function components(topology) {
  const rows = topology.components.map(({ id, class: code, kind, executors, totals, now, bottleneck }) => [
    [h("span", { title: code }, id), bottleneck && h("span.remark", {}, " bottleneck")],
    setter(topology, { knob: "parallelism", component: id, label: `Executors of ${id}`, value: executors }),
    now && short(now.tuples),
    now && bar(now.utilisation, percent(now.utilisation)),
    now && percent(now.held_up),
    now && kind === "bolt" && percent(now.queue_fill),
    now?.latency_ms != null && latency(now.latency_ms),
    totals && whole(kind === "spout" ? totals.emitted : totals.executed),
    totals && whole(totals.failed),
  ]);
  return table("Components", ["component", "executors", "#tuples/s", "#busy", "#held up", "#queue", "#latency", "#tuples", "#failed"], rows);
}

/**
 * @param {Topology} topology
 * @param {number} room
 */
export function overview(topology, room) {
  const width = room >= TWO_COLUMNS_FROM ? (room - COLUMN_GAP) / 2 : room;
  const { published } = topology;
  const slowest = topology.components.find((component) => component.bottleneck);
  const verdict = slowest ? [h("span.remark", {}, `The bottleneck is ${slowest.id}: `), `${slowest.bottleneck}.`] : topology.status === "ACTIVE" && "Nothing holds it back but its input.";
  const knobs = KNOBS.map(([knob, key, label]) => {
    const value = topology.configuration[key] ?? (knob === "threads" ? topology.workers[0]?.threads : null);
    return h("div.knob", {}, h("span", { title: key }, label), setter(topology, { knob, label, value }));
  });
  return [
    heading(topology, ""),
    h("div", {}, published.forecast && forecast(published.forecast), published.tuning && search(published.tuning, published.tuning.goals.length > 1 ? width : room)),
    h("section", {}, h("p", {}, topology.points.length ? verdict : "Measuring…"), graph(topology.components, room)),
    h(
      "section.columns",
      {},
      overTime("Spout tuples/s", topology.points, ["emitted", "acked", "failed"], short, width),
      overTime("From emit to ack", topology.points, ["latency_ms"], latency, width),
    ),
    h("div", {}, published.results && selections(published.results, width), published.autotune && autotune(published.autotune)),
    energy(topology, width),
    section("Knobs", h("div.knobs", {}, knobs)),
    section("Components", components(topology)),
    predicted(topology),
  ];
}

/** @param {Topology} topology */
export function logs(topology) {
  const errors = topology.errors.toReversed().map(({ millis, node, message }) => [new Date(millis).toLocaleString("sv"), node, h("code", {}, message)]);
  const workers = topology.workers.map(({ node, port, pid, threads, uptime_secs, tasks, log }) => {
    const name = port ? `${node}:${port}` : node;
    const facts = pid === null ? "not running" : `process ${pid}, up ${duration(uptime_secs)}, ${threads} thread${threads === 1 ? "" : "s"}`;
    const counts = Object.entries(tasks).map(([component, count]) => `${component} × ${count}`);
    const listed = counts.length > 12 ? `${counts.slice(0, 12).join(", ")} and ${counts.length - 12} more` : counts.join(", ");
    const text = log === null ? "Fetching its log…" : log || "Its log is empty.";
    return [h("h3", {}, `${name} `, h("span.note", {}, facts)), h("p.note", {}, listed), h("div.log", { tabindex: 0, role: "region", "aria-label": `Log of ${name}` }, h("pre", {}, text))];
  });
  return [
    heading(topology, "logs"),
    section("Warnings and errors", errors.length ? table("Warnings and errors", ["time", "node", "message"], errors) : h("p", {}, "There are none.")),
    section("Workers", workers),
  ];
}
