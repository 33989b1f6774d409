"""Times a step the way that `stipple bench` does."""

import statistics
import time
from collections.abc import Callable

WARM_UP = 3


def median_ms(step: Callable[[], object], steps: int) -> float:
    times = []
    for _ in range(WARM_UP + steps):
        began = time.perf_counter()
        step()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times[WARM_UP:])
