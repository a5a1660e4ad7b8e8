// The components of tour.yaml, on node-storm. tour.py has the same.

const fs = require("fs");
const storm = require("node-storm");

const MESSAGES = 60;
const WORDS = ["Größe", "φ→K⁺K⁻", "😀", 'a"b\\c', "end", "two\nend\nlines"];

// The library keeps the map of tasks to itself, so the handshake is read here too.
let start = "";
let owners, own, conf;
process.stdin.setEncoding("utf8").on("data", (text) => {
  if (!owners && (start += text).includes("\nend\n")) {
    const handshake = JSON.parse(start.split("\nend\n")[0]);
    [owners, own, conf] = [handshake.context["task->component"], handshake.context.taskid, handshake.conf];
    process.stderr.write(`${owners[own]} starts\n`);
  }
});
const tasks = (component) => Object.keys(owners).map(Number).filter((task) => owners[task] === component);
const name = (task) => [owners[task], tasks(owners[task]).indexOf(task)];
const note = (...facts) =>
  fs.appendFileSync(`${conf["tour.notes"]}/${process.pid}.jsonl`, JSON.stringify([...name(own), ...facts]) + "\n");

const due = Array.from({ length: MESSAGES }, (_, number) => ({ number, attempt: 1 }));
let acked = 0;
const source = storm.spout(function (sync) {
  const id = due.shift();
  if (id) {
    const text = `${WORDS[id.number % WORDS.length]} w${id.number % 5}`;
    this.emit([id.number, id.attempt, text, 2 ** 53 - 100 + id.number], { id }).then(sync);
  } else {
    sync();
  }
});
source.on("ack", ({ id }) => {
  note("ack", id.number, id.attempt);
  if (++acked === MESSAGES) fs.writeFileSync(`${conf["tour.notes"]}/done`, "");
});
source.on("fail", ({ id }) => {
  note("fail", id.number, id.attempt);
  due.push({ number: id.number, attempt: id.attempt + 1 });
});
for (const command of ["ack", "fail", "activate", "deactivate"]) source.on(command, () => source.collector.sync());

const split = storm.bolt(async function (data) {
  const [[number, attempt, text, large], anchors] = [data.tuple, [data.id]];
  if (attempt === 1 && number % 7 === 0) return this.fail(data);
  if (attempt === 1 && number === 13 && conf["tour.crash"]) throw new Error("thirteen is unlucky");
  for (const word of text.split(" ")) {
    note("sent", word, (await this.emit([number, attempt, word, large + 1], { anchors })).map(name));
  }
  if (number % 2) this.emit([number, attempt], { anchors, stream: "odd" });
  if (conf["tour.direct"]) this.emit([number, attempt], { anchors, stream: "picked", task: tasks("chosen")[number % 3] });
  this.ack(data);
});

const words = storm.bolt(function (data) {
  const [number, attempt, word, large] = data.tuple;
  note("got", data.comp, data.stream, owners[data.task], number, attempt, word, String(large));
  this[attempt === 1 && word === "w3" ? "fail" : "ack"](data);
});

const waiting = [];
const batch = storm.bolt(function (data) {
  if (data.stream !== "__tick") return waiting.push(data);
  for (const held of waiting.splice(0)) {
    note("got", held.stream, ...held.tuple);
    this.ack(held);
  }
  this.ack(data);
});

const plain = () => storm.basicbolt((data) => note("got", data.stream, ...data.tuple));

const builder = storm.topologybuilder();
builder.setSpout("source", source);
for (const [id, bolt] of Object.entries({ split, words, batch, every: plain(), first: plain(), chosen: plain() })) {
  builder.setBolt(id, bolt);
}
require("node-storm/lib/worker")(builder.createTopology()).run();
