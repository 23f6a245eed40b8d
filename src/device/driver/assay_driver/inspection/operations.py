"""Where the time of a call goes, and how much work there is in it."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any
from unittest.mock import patch

import torch
from torch.autograd import DeviceType, profiler
from torch.utils._pytree import tree_leaves

from ..subject import Subject

_CALL = "assay::call"
_SECONDS_EACH_PASS = 0.25
_MOST_CALLS = 50


def time_operations(subject: Subject) -> dict[str, Any]:
    """PyTorch's profiler slows Python down, so the call as a whole and native functions are timed without it."""
    subject.call()
    calls, natives = _time_calls(subject)
    with profiler.profile(use_kineto=False) as trace:
        for _ in _while_time_remains():
            with profiler.record_function(_CALL):
                subject.call()
    operators = [_tally(_operators(event)) for event in trace.function_events if event.name == _CALL]
    interpreted = "triton.runtime.interpreter" in sys.modules
    return {"call_us": calls, "natives": natives, "operators": operators, "interpreted": interpreted}


def _time_calls(subject: Subject) -> tuple[list[float], list[dict[str, Any]]]:
    import assay_native

    entered: list[tuple[str, float]] = []

    def enter(function: Any, *c_arguments: Any) -> None:
        started = time.perf_counter()
        function.symbol(*c_arguments)
        entered.append((function.name, (time.perf_counter() - started) * 1e6))

    calls, natives = [], []
    with patch.object(assay_native.Function, "enter", enter):
        for _ in _while_time_remains():
            started = time.perf_counter()
            subject.call()
            calls.append((time.perf_counter() - started) * 1e6)
            natives.append(_tally(iter(entered)))
            entered.clear()
    return calls, natives


def _while_time_remains() -> Iterator[None]:
    deadline = time.perf_counter() + _SECONDS_EACH_PASS
    for _ in range(_MOST_CALLS):
        yield
        if time.perf_counter() > deadline:
            return


def _operators(parent: Any) -> Iterator[tuple[str, float]]:
    """An operator includes those that it calls. Other regions, such as torch.compile's, count only their own time."""
    for event in parent.cpu_children:
        if event.name.startswith("aten::"):
            yield event.name, event.cpu_time_total
        else:
            yield event.name, event.self_cpu_time_total
            yield from _operators(event)


def _tally(spans: Iterator[tuple[str, float]]) -> dict[str, Any]:
    totals: dict[str, Any] = {}
    for name, microseconds in spans:
        total = totals.setdefault(name, {"launches": 0, "us": 0.0})
        total["launches"] += 1
        total["us"] += microseconds
    return totals


def time_launches(subject: Subject) -> list[dict[str, Any]]:
    """The GPU's kernels in one warm call, in order."""
    for _ in range(3):
        subject.call()
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as trace:
        subject.call()
    launches = [event for event in trace.events() if event.device_type == DeviceType.CUDA]
    return [
        {"name": event.name, "us": event.time_range.elapsed_us()}
        for event in sorted(launches, key=lambda event: event.time_range.start)
        if not event.is_user_annotation
    ]


def count_work(subject: Subject) -> dict[str, Any]:
    """The bytes of the inputs, parameters and outputs by type, and the FLOPs of the operators that PyTorch counts."""
    from torch.utils.flop_counter import FlopCounterMode

    held: list[torch.Tensor] = []

    def note_state(module: torch.nn.Module, _arguments: Any) -> None:
        held.extend([*module.parameters(), *module.buffers()])

    counter = FlopCounterMode(display=False)
    with torch.nn.modules.module.register_module_forward_pre_hook(note_state), counter:
        outputs = subject.call()
    leaves = tree_leaves([subject.inputs, held, outputs])
    sizes: Counter[str] = Counter()
    for tensor in {id(leaf): leaf for leaf in leaves if isinstance(leaf, torch.Tensor)}.values():
        sizes[str(tensor.dtype).removeprefix("torch.")] += tensor.numel() * tensor.element_size()
    return {"bytes_by_type": sizes, "flops": counter.get_total_flops()}
