"""Gives other values to parameters that start as all ones or all zeros, which would hide a dropped term."""

import collections
import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from .variations import constant_of, unlike_constant

_CONSTANT_FILLS = ("ones_", "zeros_", "constant_")


class Varier:
    """For one model. A parameter's values depend on its size, its constant and how many like it came before."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self.varied: dict[tuple[int, int], list[torch.Tensor]] = collections.defaultdict(list)

    def vary(self, tensor: torch.Tensor | None) -> None:
        if not isinstance(tensor, torch.nn.Parameter) or torch.nn.parameter.is_lazy(tensor):
            return
        if (constant := constant_of(tensor.data)) is None:
            return
        alike = self.varied[tensor.numel(), constant]
        if not any(earlier is tensor for earlier in alike):
            alike.append(tensor)
        place = [earlier is tensor for earlier in alike].index(True)
        generator = torch.Generator().manual_seed(hash((self._seed, tensor.numel(), constant, place)) % 2**32)
        tensor.data.copy_(unlike_constant(tensor.data, generator))

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Varies parameters as they are made, so that a constructor may fold them in."""
        fills = {name: getattr(torch.nn.init, name) for name in _CONSTANT_FILLS}
        vars(torch.nn.init).update({name: functools.partial(self._fill, fill) for name, fill in fills.items()})
        # This fills new tensors with NaN, so that none holds zeros by chance. The public switch imports the compiler.
        torch._C._set_deterministic_algorithms(True, warn_only=True)
        try:
            with torch.nn.modules.module.register_module_parameter_registration_hook(lambda *made: self.vary(made[2])):
                yield
        finally:
            torch._C._set_deterministic_algorithms(False)
            vars(torch.nn.init).update(fills)

    def _fill(self, fill: Callable[..., torch.Tensor], *arguments: Any, **keywords: Any) -> torch.Tensor:
        tensor = fill(*arguments, **keywords)
        self.vary(tensor)
        return tensor
