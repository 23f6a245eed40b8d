"""A problem whose input generator an Agent has replaced. That code is as untrusted as a kernel, and runs like one."""

import io
import pickle
from typing import Any

import torch

from .entrant import Entrant
from .formats.base import Inputs
from .hardware import Cpu
from .problem import Problem, ProblemFault
from .process import Fault


class ForeignProblem(Problem):
    def __init__(
        self, posed: dict[str, Any], hardware: list[Cpu], memory_bytes: int, seconds: float, drawer: Entrant
    ) -> None:
        super().__init__(posed, hardware, memory_bytes, seconds)
        self._posed = {**posed, "files": posed["files"] | posed["foreignFiles"]}
        self._drawer = drawer

    def generate(self, shape: str, rank: int, seed: int, is_marked: bool) -> Inputs:
        contestant, arena = self._drawer.contestant, self._drawer.arenas[0]
        order = dict(do="draw", posed=self._posed, shape=shape, rank=rank, seed=seed, is_marked=is_marked)
        try:
            reply = self._drawer.tell([order] * len(contestant.ranks))
            if "problemFault" in reply:
                raise ProblemFault(str(reply["problemFault"])[:8000])
            [saved] = contestant.ranks[0].read_outputs(reply, arena, self._memory_bytes).values()
            file = io.BytesIO(saved.tensor.cpu().numpy().data)
            return dict(torch.load(file, self._hardware[rank].device, weights_only=True))
        except (Fault, pickle.UnpicklingError, EOFError, RuntimeError, TypeError, ValueError) as error:
            raise ProblemFault(f"the inputs of shape {shape} cannot be made: {str(error)[:2000]}") from error
