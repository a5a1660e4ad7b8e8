"""A word count on pystorm. The arguments are the component, and for the spout its sentences and a progress file."""

import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from pystorm import Bolt, Spout


class Sentences(Spout):
    def initialize(self, conf: Any, context: Any) -> None:
        self.sentences, self.emitted, self.acked = Path(sys.argv[2]).read_text().splitlines(), 0, 0
        self.progress = open(sys.argv[3], "w", buffering=1)

    def next_tuple(self) -> None:
        self.emit([self.sentences[self.emitted % len(self.sentences)]], tup_id=self.emitted)
        self.emitted += 1

    def ack(self, message: int) -> None:
        self.acked += 1
        if self.acked % 100 == 0:
            print(time.monotonic(), self.acked, file=self.progress)


class Split(Bolt):
    def process(self, tup: Any) -> None:
        for word in tup.values[0].split():
            self.emit([word])


class Count(Bolt):
    def initialize(self, conf: Any, context: Any) -> None:
        self.counts: Counter[str] = Counter()

    def process(self, tup: Any) -> None:
        self.counts[tup.values[0]] += 1


components: dict[str, type[Bolt | Spout]] = {"sentences": Sentences, "split": Split, "count": Count}
components[sys.argv[1]]().run()
