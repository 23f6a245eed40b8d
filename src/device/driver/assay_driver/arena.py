"""The shared memory through which kernels get their inputs."""

import os
from dataclasses import dataclass

import torch
from torch.utils._pytree import tree_map_only

from .formats.base import Inputs
from .hardware import Cpu

_ALIGNMENT = 256
_GRANULE = 2**21


@dataclass
class Placement:
    """Stands for a tensor in a call's arguments. It tells a kernel's process where to look, not what it will find."""

    start: int
    size: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int

    def view(self, memory: torch.Tensor) -> torch.Tensor:
        """It has a storage of its own, as it had when it was drawn."""
        storage = memory.untyped_storage()[self.start : self.start + self.size]
        return memory.new_empty(0, dtype=self.dtype).set_(storage, self.offset, self.shape, self.stride)


class Layout:
    """One call's arguments in the arena. Whole storages are placed, so strides, offsets and aliases survive."""

    def __init__(self, inputs: Inputs, start: int) -> None:
        self.inputs = inputs
        self.end = start
        self.contents: dict[int, torch.Tensor] = {}
        """The private bytes behind each place."""
        self.users: dict[int, set[str]] = {}
        self._starts: dict[int, int] = {}
        self.arguments = {name: self._place_all(name, value) for name, value in inputs.items()}

    def _place_all(self, name: str, value: object) -> object:
        if isinstance(value, torch.Tensor):
            return self._place(name, value)
        return tree_map_only(torch.Tensor, lambda tensor: self._place(name, tensor), value)

    def _place(self, name: str, tensor: torch.Tensor) -> Placement:
        storage = tensor.untyped_storage()
        start = self._starts.setdefault(storage.data_ptr(), self.end)
        if start == self.end:
            self.contents[start] = tensor.new_empty(0, dtype=torch.uint8).set_(storage)
            self.end = aligned(start + storage.nbytes() + 1)
        self.users.setdefault(start, set()).add(name)
        shape, offset = tuple(tensor.shape), int(tensor.storage_offset())
        return Placement(start, storage.nbytes(), tensor.dtype, shape, tensor.stride(), offset)


class Arena:
    """The referee's end. It holds inputs up to `outbox`; a GPU's outputs come back after that."""

    memory: torch.Tensor

    def __init__(self, hardware: Cpu) -> None:
        self.hardware = hardware
        self.descriptor = -1
        self.size = 0
        self.outbox = 0

    def reserve(self, input_bytes: int, output_bytes: int) -> None:
        self.outbox = max(self.outbox, input_bytes)
        needed = self.outbox + (output_bytes if self.hardware.has_own_clock else 0)
        if needed < self.size:
            return
        if self.size:
            os.close(self.descriptor)
            del self.memory
        self.size = (needed // _GRANULE + 1) * _GRANULE
        self.descriptor = self.hardware.share(self.size)
        self.memory = self.hardware.attach(self.descriptor, self.size)

    def fill(self, layout: Layout) -> None:
        for start, content in layout.contents.items():
            self.hardware.copy(content, self.memory[start : start + len(content)])

    def overwritten(self, layout: Layout) -> Inputs:
        """Copies of the arguments whose bytes are no longer those that `fill` wrote."""
        names = {
            name
            for start, content in layout.contents.items()
            if not self.hardware.same_bytes(content, self.memory[start : start + len(content)])
            for name in layout.users[start]
        }
        return {
            name: tree_map_only(Placement, lambda place: place.view(self.memory).clone(), layout.arguments[name])
            for name in names
        }


def aligned(position: int) -> int:
    return -(-position // _ALIGNMENT) * _ALIGNMENT
