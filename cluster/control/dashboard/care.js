// What the tuner and the forecaster say of a topology.

import { course } from "./charts.js";
import { duration, h, percent, section, short, table, whole } from "./dom.js";

const ROWS_SHOWN = 8;
const MOTIVES = { grow: "saturated", shrink: "mostly idle", roll_back: "rolled back" };

/**
 * @param {Tuning} tuning
 * @param {number} width
 */
export function search({ goals, skipped, trials }, width) {
  if (!trials.length) return section("Tuning", h("p.note", {}, "The first trial is under way."));
  const charts = goals.map(({ metric, is_maximised }) => course(metric, trials.map(({ metrics }) => metrics[metric] ?? null), skipped, is_maximised, width));
  const knobs = Object.keys(trials[0].config);
  const rows = trials.map(({ config, metrics, failure }, index) => [
    whole(skipped + index + 1),
    ...goals.map(({ metric }) => (failure ? h("span.remark", { title: failure }, "failed") : short(metrics[metric]))),
    ...knobs.map((knob) => String(config[knob])),
  ]);
  const header = ["trial", ...goals.map(({ metric }) => metric), ...knobs].map((name) => `#${name}`);
  return section("Tuning", h("div.columns", {}, charts), table("The last trials", header, rows.slice(-ROWS_SHOWN).toReversed()));
}

/** @param {Resizing[]} changes */
export function autotune(changes) {
  const rows = changes.map(({ time, motive, executors, rate }) => [
    duration(time),
    MOTIVES[motive],
    Object.entries(executors).map(([id, [before, after]]) => `${id} ${before} → ${after}`).join(", "),
    short(rate),
  ]);
  const all = table("Changes", ["after", "why", "executors", "#spout tuples/s before"], rows.slice(-ROWS_SHOWN).toReversed());
  return section("Autotune", rows.length ? all : h("p.note", {}, "It has changed nothing yet."));
}

/** @param {Forecast} forecast */
export function forecast({ standing, alerts, failures, actions, totals, detection_rate, false_alarm_rate, healthy_samples }) {
  const warnings = standing.map(({ subject, rule, seconds_left }) => h("p.problem", { role: "alert" }, `${subject} is expected to fail in ${duration(seconds_left)}: ${rule}.`));
  const events = [
    ...alerts.map((it) => ({ ...it, what: `alert, ${duration(it.seconds_left)} ahead`, words: it.rule })),
    ...failures.map((it) => ({ ...it, what: it.warned_secs === null ? "failure, without warning" : "failure", words: it.rule })),
    ...actions.map((it) => ({ ...it, what: "action", words: it.action })),
  ].toSorted((a, b) => a.time - b.time);
  const rows = events.slice(-ROWS_SHOWN).toReversed().map(({ time, subject, what, words }) => [duration(time), subject, what, words]);
  const announced = detection_rate === null ? "" : `, ${percent(detection_rate)} of them announced`;
  const alarms = healthy_samples ? ` False alarms: ${percent(false_alarm_rate)} of the healthy time.` : "";
  const summary = `Alerts: ${whole(totals.alerts)}. Failures: ${whole(totals.failures)}${announced}.${alarms}`;
  return section("Forecast", warnings, h("p.note", {}, warnings.length ? "" : "No failure is expected. ", summary), rows.length > 0 && table("Events", ["after", "subject", "event", "rule or action"], rows));
}
