"""One job's referee. It draws inputs, times spans and compares outputs, in the order that the node asks."""

import copy
import functools
import os
from typing import Any

import torch

from . import linux
from .answer import Answer, Attempt
from .arena import Arena, Layout, lay_out
from .channel import Channel
from .contestant import Contestant, Fault, Span
from .problem import Problem, ProblemFault

# Comparing between spans would disturb the caches, so outputs wait until they take this much room.
_MAX_WAITING_BYTES = 2**26
_CALIBRATION_SPANS = 12


def serve(channel: Channel) -> None:
    referee = Referee(channel)
    while (request := channel.receive()) and (operation := request.pop("operation")) != "close":
        try:
            channel.send({"result": getattr(referee, operation)(**request)})
        except ProblemFault as fault:
            channel.send({"problemFault": str(fault)})


class Referee:
    problem: Problem

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._arena = Arena()
        self._contestants: list[Contestant] = []
        linux.adopt_orphans()

    def admit(self, kernels: list[str], threads: int) -> dict[str, Any]:
        """Comes first, so that kernels inherit nothing of the problem. Returns the cost of an empty span."""
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-threads:])
        for path in kernels:
            self._contestants.append(Contestant(path, self._arena, threads, self._forget_secrets))
        linux.hide_memory()
        # Threads that wait by spinning would compete with the next span.
        torch.set_num_threads(1)
        for contestant in self._contestants:
            contestant.start()
        empty = [self._empty_span(side) for side in self._contestants[:1] for _ in range(_CALIBRATION_SPANS)]
        return {"overheadNs": min(empty, default=0)}

    def pose(self, files: dict[str, str], shapes: list[str], model_seed: int, seconds: float) -> None:
        self.problem = Problem(files, model_seed, seconds)
        for shape in shapes:
            self.problem.check_signatures(shape)

    def visit(
        self,
        shape: str,
        draws: list[list[int]],
        spans: list[dict[str, Any]],
        warm_up: dict[str, Any],
        atol: float,
        rtol: float,
        seconds: float,
    ) -> list[dict[str, Any] | None]:
        """Runs each span: one contestant on one draw, which is a batch of inputs given by their seeds."""
        inputs = functools.cache(functools.partial(self.problem.draw, shape))
        answer = functools.cache(lambda seed: Answer(self.problem, shape, inputs(seed), atol, rtol))
        layouts = [lay_out([inputs(seed) for seed in seeds]) for seeds in draws]
        warm = lay_out([inputs(seed) for seed in warm_up["seeds"]])
        init, seed = self.problem.init_arguments(shape), self.problem.model_seed
        order = {"shape": shape, "init": init, "seed": seed, "warm_up": warm.calls, "passes": warm_up["passes"]}
        results: list[dict[str, Any] | None] = []
        waiting: list[tuple[dict[str, Any], int, Attempt]] = []

        def compare_waiting() -> None:
            for result, seed, attempt in waiting:
                result["differences"] += answer(seed).compare(attempt)
            waiting.clear()

        for plan in spans:
            contestant, layout = self._contestants[plan["side"]], layouts[plan["draw"]]
            if not contestant.is_alive:
                results.append(None)
                continue
            try:
                self._arena.fill(warm)
                contestant.prepare({**order, "calls": layout.calls}, seconds)
                span, attempts = self._span(contestant, layout, seconds)
            except Fault as fault:
                results.append({"fault": str(fault), "printed": self.dismiss(plan["side"])})
                # If the reference fails on this input too, the problem is to blame.
                answer(draws[plan["draw"]][0])
                continue
            result: dict[str, Any] = {"wallNs": span.wall_ns, "cpuNs": span.cpu_ns, "differences": []}
            results.append(result)
            waiting += ((result, *pair) for pair in zip(draws[plan["draw"]], attempts, strict=True))
            if sum(leaf.nbytes for *_, attempt in waiting for leaf in attempt.outputs.values()) > _MAX_WAITING_BYTES:
                compare_waiting()
        compare_waiting()
        return results

    def dismiss(self, side: int) -> str:
        printed = self._contestants[side].end()
        self._kill_strays()
        return printed

    def _span(self, contestant: Contestant, layout: Layout, seconds: float) -> tuple[Span, list[Attempt]]:
        self._kill_helpers(contestant)
        self._arena.fill(layout)
        span = contestant.run(seconds)
        self._kill_helpers(contestant)
        overwritten = [self._overwritten(layout, call) for call in layout.calls]
        return span, list(map(Attempt, contestant.read_outputs(len(layout.calls)), overwritten))

    def _overwritten(self, layout: Layout, call: dict[str, Any]) -> dict[str, Any]:
        names = self._arena.overwritten(layout, call)
        return copy.deepcopy(self._arena.arguments({name: call[name] for name in names})) if names else {}

    def _empty_span(self, contestant: Contestant) -> int:
        contestant.prepare({"warm_up": [], "passes": 0, "calls": []}, 60)
        return contestant.run(60).wall_ns

    def _kill_helpers(self, contestant: Contestant) -> None:
        """A process that a kernel started would go on working, or watching, while the kernel is stopped."""
        for helper in linux.children_of(contestant.pid):
            linux.kill_and_wait(helper)
        self._kill_strays()

    def _kill_strays(self) -> None:
        linux.kill_children(spare={contestant.pid for contestant in self._contestants if contestant.is_alive})

    def _forget_secrets(self) -> None:
        self._channel.close()
        for contestant in self._contestants:
            contestant.close_in_sibling()
