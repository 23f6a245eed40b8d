"""Builds a reference or a kernel, so that the two come out with the same parameters."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

import torch

from .formats.base import Convention
from .hardware import Cpu
from .variations import nudged, unlike_constant

_CONSTANT_FILLS = ("ones_", "zeros_", "constant_")


def build_model(module: ModuleType, convention: Convention, hardware: Cpu, seed: int, is_varied: bool) -> Any:
    hardware.seed(seed)
    with _constant_parameters_varied(seed) if is_varied else contextlib.nullcontext():
        model = convention.construct(module)
    return model.to(hardware.device) if isinstance(model, torch.nn.Module) else model


def grad_mode(convention: Convention) -> contextlib.AbstractContextManager[Any]:
    return torch.inference_mode() if convention.inference_mode else torch.no_grad()


def weights_of(model: Any) -> list[torch.Tensor]:
    return list(model.parameters()) if isinstance(model, torch.nn.Module) else []


def nudge_weights(model: Any, step: float, seed: int) -> None:
    generator = torch.Generator().manual_seed(seed)
    for weight in weights_of(model):
        weight.data = nudged(weight.data, step, generator)


@contextlib.contextmanager
def _constant_parameters_varied(seed: int) -> Iterator[None]:
    """Ones and zeros would hide a dropped term. They are replaced as they are made, so a kernel may fold them in."""

    def vary(tensor: torch.Tensor | None) -> None:
        # The values depend on the size alone, and so not on how or when the parameter was made.
        if isinstance(tensor, torch.nn.Parameter) and not torch.nn.parameter.is_lazy(tensor):
            values = unlike_constant(tensor.data, torch.Generator().manual_seed(seed + tensor.numel()))
            if values is not None:
                tensor.data.copy_(values)

    def fill_then_vary(fill: Callable[..., torch.Tensor], *arguments: Any, **keywords: Any) -> torch.Tensor:
        tensor = fill(*arguments, **keywords)
        vary(tensor)
        return tensor

    fills = {name: getattr(torch.nn.init, name) for name in _CONSTANT_FILLS}
    vars(torch.nn.init).update({name: functools.partial(fill_then_vary, fill) for name, fill in fills.items()})
    try:
        with torch.nn.modules.module.register_module_parameter_registration_hook(lambda _, __, made: vary(made)):
            yield
    finally:
        vars(torch.nn.init).update(fills)
