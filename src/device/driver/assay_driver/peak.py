"""Measures the best that a device can do: bytes a second for each size of data, and operations a second."""

import functools
import time
from collections.abc import Callable
from typing import Any

import torch

from .hardware import Cpu

_WORKING_SETS = (2**17, 2**19, 2**22, 2**24, 2**28)
_SECONDS_EACH = 0.01
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def measure_peak(hardware: Cpu) -> dict[str, Any]:
    sizes = (*_WORKING_SETS, 2**30) if hardware.has_own_clock else _WORKING_SETS
    rates = [_bandwidth(size, hardware) for size in sizes]
    # A small set that looks slower than a larger one shows only what a call costs.
    bandwidth = [{"bytes": size, "bytesPerSecond": max(rates[at:])} for at, size in enumerate(sizes)]
    flops = {name: _flops(dtype, hardware) for name, dtype in _DTYPES.items()}
    return {"bandwidth": bandwidth, "flopsPerSecond": {name: max(rate, flops["fp32"]) for name, rate in flops.items()}}


def _bandwidth(size: int, hardware: Cpu) -> float:
    values = torch.zeros(size // 4, device=hardware.device)
    low, high = values.chunk(2)
    uses: list[Callable[[], Any]] = [values.sum, values.zero_, functools.partial(low.copy_, high)]
    return size / min(_fastest(use, hardware) for use in uses)


def _flops(dtype: torch.dtype, hardware: Cpu) -> float:
    """Matrices grow until one product takes a while, so a slow type is not waited for."""
    best, seconds, size = 0.0, 0.0, 64
    while seconds < _SECONDS_EACH / 4:
        matrix = torch.rand(size, size, device=hardware.device).to(dtype)
        seconds = _fastest(functools.partial(torch.mm, matrix, matrix), hardware)
        best, size = max(best, 2 * size**3 / seconds), size * 2
    return best


def _fastest(call: Callable[[], Any], hardware: Cpu) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times[1:]) < _SECONDS_EACH / 2:
        started = time.perf_counter()
        call()
        hardware.settle()
        times.append(time.perf_counter() - started)
    return min(times)
