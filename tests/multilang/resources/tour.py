"""The components of tour.yaml, on pystorm. tour.js has the same."""

import io
import json
import os
import sys
import time

from pystorm import BatchingBolt, Bolt, Spout

MESSAGES = 60
WORDS = ["Größe", "φ→K⁺K⁻", "😀", 'a"b\\c', "end", "two\nend\nlines"]


class Notes:
    def tasks(self, component):
        return sorted(int(task) for task, owner in self.context["task->component"].items() if owner == component)

    def name(self, task):
        owner = self.context["task->component"][str(task)]
        return [owner, self.tasks(owner).index(task)]

    def note(self, *facts):
        with open(os.path.join(self.storm_conf["tour.notes"], f"{os.getpid()}.jsonl"), "a") as file:
            file.write(json.dumps([*self.name(self.task_id), *facts]) + "\n")


class Source(Notes, Spout):
    def initialize(self, conf, context):
        self.due, self.acked = [(number, 1) for number in range(MESSAGES)], 0

    def next_tuple(self):
        if not self.due:
            return time.sleep(0.005)
        number, attempt = self.due.pop(0)
        text = f"{WORDS[number % len(WORDS)]} w{number % 5}"
        self.emit([number, attempt, text, 2**64 + number], tup_id={"number": number, "attempt": attempt})

    def ack(self, message):
        self.note("ack", message["number"], message["attempt"])
        self.acked += 1
        if self.acked == MESSAGES:
            open(os.path.join(self.storm_conf["tour.notes"], "done"), "w").close()

    def fail(self, message):
        self.note("fail", message["number"], message["attempt"])
        self.due.append((message["number"], message["attempt"] + 1))


class Split(Notes, Bolt):
    auto_ack = False

    def process(self, tup):
        number, attempt = tup.values.number, tup.values.attempt
        if attempt == 1 and number % 7 == 0:
            return self.fail(tup)
        if attempt == 1 and number == 13 and self.storm_conf["tour.crash"]:
            raise ValueError("thirteen is unlucky")
        for word in tup.values.text.split(" "):
            tasks = self.emit([number, attempt, word, tup.values.large + 1], need_task_ids=True)
            self.note("sent", word, [self.name(task) for task in tasks])
        if number % 2:
            self.emit([number, attempt], stream="odd")
        if self.storm_conf["tour.direct"]:
            self.emit([number, attempt], stream="picked", direct_task=self.tasks("chosen")[number % 3])
        self.ack(tup)


class Words(Notes, Bolt):
    auto_ack = False

    def process(self, tup):
        number, attempt, word, large = tup.values
        self.note("got", tup.component, tup.stream, self.name(tup.task)[0], number, attempt, word, str(large))
        (self.fail if attempt == 1 and word == "w3" else self.ack)(tup)


class Batch(Notes, BatchingBolt):
    ticks_between_batches = 0

    def process_batch(self, key, tups):
        for tup in tups:
            self.note("got", tup.stream, *tup.values)


class Plain(Notes, Bolt):
    def process(self, tup):
        self.note("got", tup.stream, *tup.values)


class Any(Bolt):
    """Becomes the component that the handshake names."""

    def read_handshake(self):
        conf, context = super().read_handshake()
        kind = {"source": Source, "split": Split, "words": Words, "batch": Batch}.get(context["componentid"], Plain)
        component = kind(io.BytesIO(), io.BytesIO())
        component.serializer, component.read_handshake = self.serializer, lambda: (conf, context)
        print(f"{context['componentid']} starts", file=sys.stderr, flush=True)
        component.run()


Any().run()
