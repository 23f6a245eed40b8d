"""Builds a reference or a kernel, so that the two come out with the same parameters."""

import contextlib
from types import ModuleType
from typing import Any

import torch

from .formats.base import Convention
from .hardware import Cpu
from .parameters import Varier
from .variations import nudged


def build_model(module: ModuleType, convention: Convention, hardware: Cpu, seed: int, varier: Varier | None) -> Any:
    hardware.seed(seed)
    with varier.watching() if varier else contextlib.nullcontext():
        model = convention.construct(module)
    if varier:
        for weight in weights_of(model):
            varier.vary(weight)
    return model.to(hardware.device) if isinstance(model, torch.nn.Module) else model


def grad_mode(convention: Convention) -> contextlib.AbstractContextManager[Any]:
    return torch.inference_mode() if convention.inference_mode else torch.no_grad()


def weights_of(model: Any) -> list[torch.Tensor]:
    return list(model.parameters()) if isinstance(model, torch.nn.Module) else []


def nudge_weights(model: Any, step: float, seed: int) -> None:
    generator = torch.Generator().manual_seed(seed)
    for weight in weights_of(model):
        weight.data = nudged(weight.data, step, generator)
