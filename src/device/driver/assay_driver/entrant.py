"""Makes calls on one contestant: writes the inputs, times the span and takes the outputs."""

import time
from dataclasses import dataclass, field
from typing import Any

from .arena import Arena, Layout
from .contestant import Contestant
from .formats.base import Inputs
from .process import Fault, Output

_IDLE_SPANS = 24


@dataclass
class Attempt:
    """What one call did on one rank."""

    outputs: dict[str, Output]
    overwritten: Inputs = field(default_factory=dict)
    """Copies of the arguments that it changed."""


@dataclass
class Span:
    wall_ns: int
    device_ns: int | None
    """By the kernel's own account."""
    copy_ns: int
    """What it takes to copy a GPU's outputs. The span holds that twice: the kernel's process hands them over first."""
    attempts: list[Attempt]

    def times(self, copy_ns: int) -> dict[str, int | None]:
        return {"wallNs": max(1, self.wall_ns - 2 * copy_ns), "deviceNs": self.device_ns}


class Entrant:
    def __init__(self, contestant: Contestant, arenas: list[Arena], seconds: float, memory_bytes: int) -> None:
        self.contestant = contestant
        self.arenas = arenas
        self._seconds = seconds
        self._memory_bytes = memory_bytes

    def tell(self, orders: list[dict[str, Any]]) -> dict[str, Any]:
        """One order for each rank, carried out untimed. Returns the first rank's reply."""
        pairs = list(zip(self.contestant.ranks, self.arenas, strict=True))
        if any(process.attached_bytes != arena.size for process, arena in pairs):
            self.contestant.run([process.offer(arena) for process, arena in pairs], self._seconds)
        self.contestant.run(orders, self._seconds)
        return self.contestant.ranks[0].reply()

    def expect(self, draws: list[list[Layout]], **order: Any) -> dict[str, Any]:
        """Says where the arguments of the next spans will be."""
        calls = [[draw[rank].arguments for draw in draws] for rank in range(len(self.arenas))]
        pairs = zip(calls, self.arenas, strict=True)
        return self.tell([{"do": "call", "calls": own, "outbox": arena.outbox, **order} for own, arena in pairs])

    def span(self, draw: list[Layout]) -> Span:
        for arena, layout in zip(self.arenas, draw, strict=True):
            arena.fill(layout)
            arena.hardware.make_ready()
        processes = self.contestant.ranks
        wall_ns = self.contestant.run([None] * len(processes), self._seconds)
        stopped = time.perf_counter_ns()
        replies = [process.reply() for process in processes]
        outputs = self._take_outputs(replies)
        device_ns, copy_ns = None, 0
        if self.arenas[0].hardware.has_own_clock:
            # A GPU works on while its process is stopped, so the clock runs until the outputs have been taken.
            taken = time.perf_counter_ns()
            self._take_outputs(replies)
            wall_ns, copy_ns = wall_ns + taken - stopped, time.perf_counter_ns() - taken
            device_ns = max(_reported_ns(reply) for reply in replies)
            for arena in self.arenas:
                arena.memory[arena.outbox :].zero_()
        overwritten = [arena.overwritten(layout) for arena, layout in zip(self.arenas, draw, strict=True)]
        for process in processes:
            process.require_stopped()
        return Span(wall_ns, device_ns, copy_ns, list(map(Attempt, outputs, overwritten)))

    def idle_spans(self) -> list[Span]:
        """What a span costs with no call in it. The kernel has not been loaded yet."""
        for arena in self.arenas:
            arena.reserve(1, 1)
        try:
            self.tell([{"do": "idle", "outbox": arena.outbox, "count": _IDLE_SPANS} for arena in self.arenas])
            return [self.span([Layout({}, 0) for _ in self.arenas]) for _ in range(_IDLE_SPANS)]
        except Fault as fault:
            hint = "Yama's ptrace_scope must be 0 or 1"
            raise RuntimeError(f"an empty kernel cannot be run ({hint}): {fault}") from None

    def _take_outputs(self, replies: list[dict[str, Any]]) -> list[dict[str, Output]]:
        ranks = zip(self.contestant.ranks, replies, self.arenas, strict=True)
        outputs = [process.read_outputs(reply, arena, self._memory_bytes) for process, reply, arena in ranks]
        for arena in self.arenas:
            arena.hardware.settle()
        return outputs


def _reported_ns(reply: dict[str, Any]) -> int:
    reported = reply.get("deviceNs")
    if type(reported) is not int or not 0 <= reported < 2**53:
        raise Fault("it reported no time")
    return reported
