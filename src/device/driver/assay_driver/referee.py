"""One job's referee. Each public method answers a request of the node, which plans the job and judges it."""

import importlib.metadata
import os
import platform
import signal
from typing import Any

import torch

from . import linux
from .arena import Arena, Layout
from .channel import Channel
from .contestant import Contestant
from .entrant import Entrant
from .foreign_problem import ForeignProblem
from .hardware import HARDWARE
from .nursery import Nursery
from .oracle import Oracle
from .peak import measure_peak
from .problem import Problem, ProblemFault
from .process import Fault
from .settings import Settings
from .visit import Draw, Visit

# For the reference and a kernel. A baseline's is worth keeping ready only where it is slow to start.
_WARM_CONTESTANTS = {"cpu": 2, "cuda": 3}
_KERNEL_LANGUAGES = ("triton", "tilelang", "nvidia-cutlass-dsl", "flydsl", "flashinfer-python", "numpy")


def serve(channel: Channel, settings: Settings) -> None:
    referee = Referee(settings)
    while (request := channel.receive()) and (operation := request.pop("operation")) != "close":
        try:
            channel.send({"result": getattr(referee, operation)(**request)})
        except ProblemFault as fault:
            channel.send({"problemFault": str(fault)})
    referee.close()


class Referee:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._hardware = [HARDWARE[settings.kind](0)]
        self._entrants: list[Entrant] = []
        self._contestants: list[Contestant] = []
        self._all_cores = os.sched_getaffinity(0)
        linux.adopt_orphans()
        self._nursery = Nursery(settings)
        self._family = {self._nursery.pid}
        self._facts = self._hardware[0].describe()
        self._warm: list[Contestant] = []
        if "missing" not in self._facts:
            self._warm = [self._new_contestant() for _ in range(_WARM_CONTESTANTS[settings.kind])]
            self._hardware[0].start()
        linux.hide_memory()

    def describe(self) -> dict[str, Any]:
        if "missing" in self._facts:
            raise ProblemFault(f"{self._facts['missing']}; pass --device cpu, or another --python")
        versions = {"python": platform.python_version(), "torch": str(torch.__version__), **_installed_languages()}
        return self._facts | {"versions": versions | self._facts.get("versions", {})}

    def peak(self) -> dict[str, Any]:
        self._take_cores(1)
        return measure_peak(self._hardware[0])

    def open(
        self, problem: dict[str, Any], kernels: list[dict[str, str]], building: dict[str, Any], seconds: float
    ) -> list[dict[str, Any]]:
        """The first of `kernels` is the reference. Returns the times of some spans with no call in them."""
        self._kernels, self._building, self._seconds = kernels, building, seconds
        self._cores = self._take_cores(problem["ranks"])
        if self._cores:
            os.sched_setaffinity(0, self._cores[:1])
        # Threads that wait by spinning would compete with the next span.
        torch.set_num_threads(1)
        for rank in range(1, problem["ranks"]):
            self._hardware.append(HARDWARE[self._settings.kind](rank))
            self._hardware[rank].start()
        # The reference's arena holds answers, and inputs that the kernels have yet to meet.
        self._arenas = [[Arena(hardware) for hardware in self._hardware] for _ in ("reference", "kernels")]
        self._problem = self._pose(problem)
        self._oracle = Oracle(self._problem, lambda: self._admit(0), building["seed"])
        idle = self._oracle.entrant.idle_spans()
        self._entrants = [self._admit(index) for index in range(1, len(kernels))]
        return [span.times(span.copy_ns) for span in idle]

    def visit(self, shape: str, draws: list[dict[str, Any]], turns: list[list[int]], **options: Any) -> dict[str, Any]:
        visit = Visit(self._oracle, shape, [Draw(**draw) for draw in draws], **options)
        return visit.play(self._entrants, turns)

    def inspect(self, side: int, shape: str, seed: int, what: str, options: dict[str, Any]) -> dict[str, Any]:
        entrant = self._entrants[side]
        order = {"do": "inspect", "shape": shape, "convention": self._oracle.convention(shape), "what": what}
        layouts = [Layout(self._problem.draw_first(shape, rank, seed), 0) for rank in range(len(self._hardware))]
        for arena, layout in zip(entrant.arenas, layouts, strict=True):
            arena.reserve(layout.end, 0)
            arena.fill(layout)
            arena.hardware.settle()
        try:
            reply = entrant.tell([{**order, "call": layout.arguments, "options": options} for layout in layouts])
        except Fault as fault:
            return {"fault": entrant.contestant.explain(fault), "printed": self.dismiss(side)}
        return {"found": reply.get("found")}

    def restart(self) -> None:
        """Every kernel that is still running gets new processes."""
        self._oracle.forget_calls()
        for side, entrant in enumerate(self._entrants):
            if entrant.contestant.is_alive:
                self.dismiss(side)
                self._entrants[side] = self._admit(side + 1)

    def dismiss(self, side: int) -> str:
        return self._entrants[side].contestant.end()

    def close(self) -> None:
        # Ending a process is slow, and they can all do it at once.
        living = [process.pid for one in self._contestants for process in one.ranks if process.is_alive]
        for pid in [self._nursery.pid, *living]:
            os.sched_setaffinity(pid, self._all_cores)
            os.kill(pid, signal.SIGKILL)
        for contestant in self._contestants:
            contestant.end()

    def _pose(self, problem: dict[str, Any]) -> Problem:
        terms = (problem, self._hardware, self._settings.memory_bytes, self._seconds)
        if not problem["foreignFiles"]:
            return Problem(*terms)
        # It has no cache, and no arena until one is reserved.
        drawer = self._new_contestant()
        drawer.admit("unused", {**self._kernels[0], "cache": ""}, len(self._hardware), self._cores, **self._building)
        arenas = [Arena(hardware) for hardware in self._hardware]
        return ForeignProblem(*terms, Entrant(drawer, arenas, self._seconds, self._settings.memory_bytes))

    def _admit(self, index: int) -> Entrant:
        contestant = self._warm.pop() if self._warm else self._new_contestant()
        filename = "kernel.py" if index else "reference.py"
        contestant.admit(filename, self._kernels[index], len(self._hardware), self._cores, **self._building)
        return Entrant(contestant, self._arenas[index > 0], self._seconds, self._settings.memory_bytes)

    def _new_contestant(self) -> Contestant:
        self._contestants.append(Contestant(self._nursery, self._settings, self._family))
        return self._contestants[-1]

    def _take_cores(self, ranks: int) -> list[int]:
        return [] if self._hardware[0].has_own_clock else linux.take_quiet_cores(self._settings.threads * ranks)


def _installed_languages() -> dict[str, str]:
    found = (next(iter(importlib.metadata.distributions(name=name)), None) for name in _KERNEL_LANGUAGES)
    return {package.name: package.version for package in found if package}
