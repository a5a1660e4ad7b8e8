"""A word count, as a user of streamparse writes one."""

from collections import Counter
from pathlib import Path

from streamparse import Bolt, Spout


class Sentences(Spout):
    outputs = ["sentence"]

    def initialize(self, conf, context):
        self.lines = enumerate(Path(conf["words.input"]).read_text().splitlines())

    def next_tuple(self):
        if line := next(self.lines, None):
            self.emit([line[1]], tup_id=str(line[0]))


class Split(Bolt):
    outputs = ["word"]

    def process(self, tup):
        for word in tup.values.sentence.split():
            self.emit([word])


class Count(Bolt):
    def initialize(self, conf, context):
        self.counts, self.output = Counter(), open(conf["words.output"], "a", buffering=1)

    def process(self, tup):
        self.counts[tup.values.word] += 1
        self.output.write(f"{tup.values.word} {self.counts[tup.values.word]}\n")
