// Fetches the view that the address names, once a second, and carries out what the user asks for.

import { address, clusterView } from "./cluster.js";
import { h, update } from "./dom.js";
import { logs, overview } from "./topology.js";

const INTERVAL_MILLIS = 1000;
const NOTICE_MILLIS = 8000;
const [main, notice] = [document.getElementsByTagName("main")[0], document.getElementsByTagName("p")[0]];

// A cookie would go to every port of this host, so the token is kept by origin, and out of the address bar.
const given = new URLSearchParams(location.search).get("token");
if (given) {
  localStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname + location.hash);
}

/**
 * @param {string} path
 * @param {RequestInit} options
 */
async function call(path, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Error("Gale does not answer; what is shown is how it last was.");
  });
  const answer = await response.json().catch(() => ({ errorMessage: response.statusText }));
  if (!response.ok) throw new Error(answer.errorMessage);
  return answer;
}

let noticeUntil = 0;

/**
 * @param {unknown} message An error is shown as one.
 * @param {number} millis How long it stays, at least.
 */
function say(message, millis = 0) {
  if (millis === 0 && Date.now() < noticeUntil) return;
  noticeUntil = Date.now() + millis;
  const text = message instanceof Error ? message.message : String(message);
  if (notice.textContent !== text) notice.textContent = text;
  notice.className = message instanceof Error ? "problem" : "";
}

const route = () => location.hash.split("/").slice(1);

async function view() {
  const [kind, id, page] = route();
  if (kind === "topology") {
    /** @type {Topology} */
    const topology = await call(`gale/topology/${id}?logs=${page === "logs"}`);
    document.title = `${topology.name} · Gale`;
    return page === "logs" ? logs(topology) : overview(topology, main.clientWidth);
  }
  /** @type {Cluster} */
  const cluster = await call("gale/cluster");
  // A run in one process has one topology, which is what its link is for.
  if (!kind && cluster.nimbuses.length === 0 && cluster.topologies.length === 1) location.replace(address(cluster.topologies[0]));
  document.title = "Gale";
  return clusterView(cluster);
}

let [turn, timer] = [0, 0];

async function refresh() {
  const own = ++turn;
  clearTimeout(timer);
  try {
    const children = await view();
    if (own !== turn) return;
    update(main, h("main", {}, children));
    say("");
  } catch (error) {
    say(error);
  }
  if (own === turn && !document.hidden) timer = setTimeout(refresh, INTERVAL_MILLIS);
}

/**
 * @param {string} path
 * @param {string} done
 * @param {unknown} [body]
 */
async function order(path, done, body) {
  await call(path, { method: "POST", body: JSON.stringify(body) }).then(
    () => say(done, NOTICE_MILLIS / 2),
    (error) => say(error, NOTICE_MILLIS),
  );
  await refresh();
}

main.addEventListener("submit", async (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (event.target);
  const [{ knob = "", component }, input] = [form.dataset, form.getElementsByTagName("input")[0]];
  const number = input.value === "" ? null : input.valueAsNumber;
  const time = { secs: Math.floor((number ?? 0) / 1e3), nanos: Math.round(((number ?? 0) % 1e3) * 1e6) };
  const value = component === undefined ? (knob === "flush_deadline" ? time : number) : [component, number];
  await order(`gale/topology/${route()[1]}/knob`, `${input.ariaLabel}: ${number ?? "no limit"}`, { [knob]: value });
  // It follows the topology again.
  form.reset();
});

main.addEventListener("click", (event) => {
  const { action, question } = event.target instanceof HTMLButtonElement ? event.target.dataset : {};
  if (action && (!question || confirm(question))) order(`v1/topology/${route()[1]}/${action}`, "Done.");
});

addEventListener("hashchange", () => {
  main.replaceChildren();
  main.focus();
  refresh();
});
addEventListener("resize", refresh);
document.addEventListener("visibilitychange", refresh);
refresh();
