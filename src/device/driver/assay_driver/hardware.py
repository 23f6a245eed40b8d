"""The little that differs between a CPU and a GPU."""

import contextlib
import ctypes
import mmap
import platform
import random
import sys
from collections.abc import Callable
from typing import Any

import torch

from . import gpu_memory, linux
from .mailbox import shared_file


class Cpu:
    has_own_clock = False
    """Whether the device runs beside the process, with memory and a clock of its own."""

    def __init__(self, rank: int) -> None:
        self.device = "cpu"
        self.backend = "gloo"

    def describe(self) -> dict[str, Any]:
        return {"arch": platform.machine()}

    def start(self) -> None:
        """Does whatever is slow the first time."""

    def seed(self, seed: int) -> None:
        random.seed(seed)
        torch.default_generator.manual_seed(seed)
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed(seed)

    def allocation_limit(self, share: float, host_bytes: int) -> contextlib.AbstractContextManager[None]:
        return linux.allocation_limit(int(share * host_bytes))

    def share(self, size: int) -> int:
        """New memory on the device, as a descriptor that any process can `attach`."""
        return shared_file(size)

    def attach(self, descriptor: int, size: int) -> torch.Tensor:
        return torch.frombuffer(mmap.mmap(descriptor, size), dtype=torch.uint8)

    def copy(self, source: torch.Tensor, target: torch.Tensor) -> None:
        ctypes.memmove(target.data_ptr(), source.data_ptr(), source.nbytes)

    def same_bytes(self, first: torch.Tensor, second: torch.Tensor) -> bool:
        """For contiguous tensors of one size."""
        return first.nbytes == 0 or linux.libc.memcmp(first.data_ptr(), second.data_ptr(), first.nbytes) == 0

    def settle(self) -> None:
        """Waits for the device."""

    def make_ready(self) -> None:
        """Leaves the caches as a call is to find them: on a CPU, holding the inputs just written."""

    def timed(self, call: Callable[[], Any]) -> tuple[Any, int | None]:
        """The result, and the nanoseconds that it took by the device's clock."""
        return call(), None


class Gpu(Cpu):
    has_own_clock = True

    def __init__(self, rank: int) -> None:
        self._index = rank
        self.device = f"cuda:{rank}"
        self.backend = "nccl"

    def describe(self) -> dict[str, Any]:
        if not torch.cuda.is_available():
            return {"missing": f"PyTorch {torch.__version__} finds no GPU"}
        found = torch.cuda.get_device_properties(self._index)
        arch = found.gcnArchName.split(":")[0] if torch.version.hip else f"sm_{found.major}{found.minor}"
        versions = {"runtime": str(torch.version.hip or torch.version.cuda), "driver": gpu_memory.driver_version()}
        facts = {"name": found.name, "arch": arch, "count": torch.cuda.device_count(), "versions": versions}
        return facts | {"memoryBytes": found.total_memory}

    def start(self) -> None:
        torch.cuda.set_device(self._index)
        self._events = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        self.timed(lambda: torch.zeros(1, device=self.device))

    def seed(self, seed: int) -> None:
        super().seed(seed)
        torch.cuda.set_device(self._index)
        torch.cuda.manual_seed(seed)

    @contextlib.contextmanager
    def allocation_limit(self, share: float, host_bytes: int) -> Any:
        held = torch.cuda.memory_reserved(self._index) / torch.cuda.get_device_properties(self._index).total_memory
        torch.cuda.set_per_process_memory_fraction(min(1.0, held + share), self._index)
        try:
            yield
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0, self._index)

    def share(self, size: int) -> int:
        return gpu_memory.share(size, self._index)

    def attach(self, descriptor: int, size: int) -> torch.Tensor:
        return torch.as_tensor(gpu_memory.Mapping(descriptor, size, self._index), device=self.device)

    def copy(self, source: torch.Tensor, target: torch.Tensor) -> None:
        target.copy_(source)

    def same_bytes(self, first: torch.Tensor, second: torch.Tensor) -> bool:
        return torch.equal(first.view(-1).view(torch.uint8), second.view(-1).view(torch.uint8))

    def settle(self) -> None:
        torch.cuda.synchronize(self._index)

    def make_ready(self) -> None:
        # Reading leaves clean lines, so the call does not pay for writing ours back.
        size = 4 * torch.cuda.get_device_properties(self._index).L2_cache_size
        torch.empty(size // 4, dtype=torch.float32, device=self.device).sum()
        self.settle()

    def timed(self, call: Callable[[], Any]) -> tuple[Any, int | None]:
        started, ended = self._events
        started.record()
        result = call()
        # Work on any other stream is waited for too.
        self.settle()
        ended.record()
        ended.synchronize()
        return result, round(started.elapsed_time(ended) * 1e6)


HARDWARE: dict[str, type[Cpu]] = {"cpu": Cpu, "cuda": Gpu}
