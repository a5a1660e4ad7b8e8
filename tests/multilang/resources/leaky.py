"""A bolt that passes its tuples on, and sooner or later leaks or loops. Each process draws its own onset and rate."""

import random
import resource
import sys
import time

from pystorm import Bolt

MEGABYTE = 1 << 20


class Leaky(Bolt):
    """Its arguments: the fault, the ranges of its onset and of its megabytes a second, and any limit on its growth."""

    auto_anchor = True

    def initialize(self, conf, context):
        self.fault, *numbers = sys.argv[1:]
        first, last, least, most, *room = map(float, numbers)
        self.onset, self.rate = time.monotonic() + random.uniform(first, last), random.uniform(least, most)
        self.lost = []
        if room:
            with open("/proc/self/statm") as sizes:
                limit = int(sizes.read().split()[0]) * resource.getpagesize() + int(room[0] * MEGABYTE)
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))

    def process(self, tup):
        age = time.monotonic() - self.onset
        while self.fault == "loop" and age > 0:
            pass
        while self.fault == "leak" and len(self.lost) < 16 * self.rate * age:
            self.lost.append(b"x" * (MEGABYTE // 16))
        self.emit(tup.values)


Leaky().run()
