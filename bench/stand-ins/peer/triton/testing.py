"""Atrex-Bench times with Triton's `do_bench`, which needs a GPU. This one keeps its meaning on a CPU."""

import time
from collections.abc import Callable


def do_bench(call: Callable[[], object], warmup: float = 25, rep: float = 100, **_: object) -> float:
    """Calls for `warmup` milliseconds, then for `rep`, and returns the mean of the latter in milliseconds."""
    for budget_ms in (warmup, rep):
        started, calls = time.perf_counter(), 0
        while not calls or 1000 * (time.perf_counter() - started) < budget_ms:
            call()
            calls += 1
    return 1000 * (time.perf_counter() - started) / calls
