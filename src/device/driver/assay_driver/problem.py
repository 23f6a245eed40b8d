"""A problem in any format, as the referee sees it: it draws inputs, and says how a kernel is called."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from .formats import FORMATS
from .formats.base import Convention, Inputs
from .hardware import Cpu
from .sources import explain
from .variations import find_variations, mark, nudged, sample_of, vary
from .watchdog import watched

# Inputs are held three times over: as drawn, for the reference and for the kernels. Outputs need room too.
_INPUT_SHARE = 1 / 4
_UNREPEATING_STEP = 0.25
_OUT_OF_MEMORY = re.compile(r"can't allocate memory|out of memory|MemoryError|bad_alloc|size calculation overflowed")
_RANDOM = (torch.rand, torch.randn, torch.rand_like, torch.randn_like, torch.Tensor.uniform_, torch.Tensor.normal_)


class ProblemFault(Exception):
    """The problem's own files are to blame."""


class _Drawing(TorchFunctionMode):
    """Published problems ask for `device='cuda'` whatever they run on, and some bring a generator with a fixed seed."""

    def __init__(self, device: str, is_marked: bool) -> None:
        self._device = device
        self._is_marked = is_marked

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.Tensor.cuda:
            return args[0].to(self._device)
        if func is torch.Tensor.to:
            args = tuple(map(self._redirect, args))
        keywords = {name: self._redirect(value) for name, value in (kwargs or {}).items() if name != "generator"}
        result = func(*args, **keywords)
        if self._is_marked and func in _RANDOM:
            mark(result)
        return result

    def _redirect(self, value: Any) -> Any:
        return self._device if isinstance(value, str | torch.device) and str(value).startswith("cuda") else value


class Problem:
    def __init__(self, posed: dict[str, Any], hardware: list[Cpu], memory_bytes: int, seconds: float) -> None:
        self._hardware = hardware
        self._memory_bytes = memory_bytes
        self._seconds = seconds
        self._variations: dict[str, dict[str, list[str]]] = {}
        self._firsts: dict[tuple[str, int], tuple[int, list[list[int]]] | None] = {}
        attachments = {name: attachment["path"] for name, attachment in posed["attachments"].items()}
        with self._running("the problem cannot be loaded"):
            self.format = FORMATS[posed["format"]](posed["files"], attachments)

    def convention(self, shape: str, seed: int) -> Convention:
        with self._running(f"shape {shape} cannot be set up"):
            self._hardware[0].seed(seed)
            return self.format.convention(shape)

    def draw(self, shape: str, rank: int, seed: int, variation: str | None = None) -> Inputs:
        inputs = self.generate(shape, rank, seed, False)
        if self._repeats(shape, rank, seed, inputs):
            generator = torch.Generator().manual_seed(seed)
            inputs = tree_map_only(torch.Tensor, lambda tensor: nudged(tensor, _UNREPEATING_STEP, generator), inputs)
        if variation:
            vary(inputs, variation, self._variations[shape][variation], seed)
        return inputs

    def draw_first(self, shape: str, rank: int, seed: int) -> Inputs:
        """Refuses a shape that is too large before its memory is taken."""
        try:
            with self._hardware[rank].allocation_limit(_INPUT_SHARE, self._memory_bytes):
                return self.draw(shape, rank, seed)
        except ProblemFault as fault:
            if not _OUT_OF_MEMORY.search(str(fault)):
                raise
            raise ProblemFault(f"shape {shape} is too large: its inputs need over a quarter of the memory") from None

    def variations(self, shape: str, seed: int, plain: Inputs) -> list[str]:
        """`plain` is what `seed` draws."""
        try:
            marked = self.generate(shape, 0, seed, True)
        except ProblemFault:
            marked = {}
        self._variations[shape] = find_variations(plain, marked)
        return list(self._variations[shape])

    def generate(self, shape: str, rank: int, seed: int, is_marked: bool) -> Inputs:
        """Runs the problem's own code."""
        hardware = self._hardware[rank]
        if len(self._hardware) > 1:
            os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE=str(len(self._hardware)))
        hardware.seed((seed + rank) % 2**32)
        with self._running(f"the inputs of shape {shape} cannot be made", rank, is_marked):
            inputs = self.format.draw(shape, hardware.device)
        if hardware.has_own_clock:
            return tree_map_only(torch.Tensor, lambda tensor: tensor.to(hardware.device), inputs)
        return inputs

    def _repeats(self, shape: str, rank: int, seed: int, inputs: Inputs) -> bool:
        """Whether the generator has given another seed's values again. A kernel could remember the answer."""
        if (shape, rank) not in self._firsts:
            self._firsts[shape, rank] = seed, sample_of(inputs)
        first = self._firsts[shape, rank]
        if first and seed != first[0] and sample_of(inputs) != first[1]:
            self._firsts[shape, rank] = first = None
        return first is not None and seed != first[0]

    @contextlib.contextmanager
    def _running(self, what: str, rank: int = 0, is_marked: bool = False) -> Iterator[None]:
        # A problem that sets its own seed would give the same values every time.
        manual_seed = torch.manual_seed
        torch.manual_seed = lambda seed: torch.default_generator
        try:
            with watched(self._seconds, TimeoutError), _Drawing(self._hardware[rank].device, is_marked):
                yield
        except (Exception, SystemExit) as error:
            raise ProblemFault(f"{what}: {explain(error)}") from error
        finally:
            torch.manual_seed = manual_seed
