"""The shared memory through which every kernel gets its inputs, at the same addresses."""

import ctypes
import mmap
import os
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from . import linux

_MAP_NORESERVE = 0x4000
_ALIGNMENT = 64


@dataclass
class Placement:
    """Stands for a tensor in a call's arguments. It tells a kernel's process where to look, not what it will find."""

    start: int
    size: int
    dtype: torch.dtype
    shape: tuple[int, ...]
    stride: tuple[int, ...]
    offset: int

    def view(self, storage: torch.Tensor) -> torch.Tensor:
        return storage.view(self.dtype).as_strided(self.shape, self.stride, self.offset)


@dataclass
class Layout:
    """The arguments of a batch of calls, and the private storage behind each place in the arena."""

    calls: list[dict[str, Any]]
    storages: dict[int, torch.UntypedStorage]


class Arena:
    def __init__(self) -> None:
        # Pages cost nothing until they are touched.
        size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        self._memory = mmap.mmap(-1, size, flags=mmap.MAP_SHARED | _MAP_NORESERVE)
        self._address = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))

    def fill(self, layout: Layout) -> None:
        for start, storage in layout.storages.items():
            ctypes.memmove(self._address + start, storage.data_ptr(), storage.nbytes())

    def tensor(self, placement: Placement) -> torch.Tensor:
        if placement.size == 0:
            return torch.empty(placement.shape, dtype=placement.dtype)
        storage = torch.frombuffer(self._memory, dtype=torch.uint8, count=placement.size, offset=placement.start)
        return placement.view(storage)

    def arguments(self, call: dict[str, Any]) -> dict[str, Any]:
        return tree_map_only(Placement, self.tensor, call)

    def overwritten(self, layout: Layout, call: dict[str, Any]) -> list[str]:
        """The names of the arguments whose bytes are no longer those that `fill` wrote."""
        return [
            name
            for name, value in call.items()
            if not all(
                linux.same_bytes(self._address + leaf.start, layout.storages[leaf.start].data_ptr(), leaf.size)
                for leaf in tree_leaves(value)
                if isinstance(leaf, Placement)
            )
        ]


def lay_out(batch: list[dict[str, Any]]) -> Layout:
    """Whole storages are placed, so strides, offsets and aliases within one call survive."""
    layout = Layout([], {})
    end = 0
    starts: dict[int, int] = {}

    def place(tensor: torch.Tensor) -> Placement:
        nonlocal end
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in starts:
            starts[storage.data_ptr()] = end
            layout.storages[end] = storage
            end += (storage.nbytes() // _ALIGNMENT + 1) * _ALIGNMENT
        start = starts[storage.data_ptr()]
        return Placement(
            start, storage.nbytes(), tensor.dtype, tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset())
        )

    for arguments in batch:
        starts.clear()
        layout.calls.append(tree_map_only(torch.Tensor, place, arguments))
    return layout
