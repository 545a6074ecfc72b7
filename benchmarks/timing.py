"""Time our code beside a peer, and print the comparison."""

import math
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    """One line of the speed table. Build it only after checking that both sides agree."""

    work: str
    peer: str
    peer_seconds: float
    seconds: float
    target: float
    flop: float | None = None  # multiplications plus additions, for the share of the limit
    note: str = ""

    @property
    def ratio(self):
        return self.peer_seconds / self.seconds


def best_time(call, repeats=5):
    """Return the shortest time of several calls, and the last result."""
    best = math.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        best = min(best, time.perf_counter() - start)
    return best, result
