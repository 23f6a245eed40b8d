"""An Atrex-Bench operator: `Model` is built and called with keywords."""

import functools
import json
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import torch

from ..sources import load_module, require
from .base import Inputs


@dataclass
class Keywords:
    init: dict[str, Any]
    inference_mode: bool = True

    def construct(self, module: ModuleType) -> Any:
        model = require(module, "Model")(**self.init)
        return model.eval() if isinstance(model, torch.nn.Module) else model

    def bind(self, model: Any, inputs: Inputs, device: str) -> Callable[[], Any]:
        return functools.partial(model, **inputs)


class Atrex:
    declared_writes: frozenset[str] = frozenset()
    may_skip_writes = False

    def __init__(self, files: dict[str, str], attachments: dict[str, str]) -> None:
        # Parsed here, because JavaScript would turn 1.0 into 1.
        self._shapes = json.loads(files["shapes.json"])
        self._make_inputs = require(load_module("input", "input.py", files["input.py"]), "_make_inputs")

    def convention(self, shape: str) -> Keywords:
        return Keywords(self._shapes[shape].get("init_kwargs") or {})

    def draw(self, shape: str, device: str) -> Inputs:
        inputs = self._make_inputs(**self._shapes[shape]["input_kwargs"])
        if not isinstance(inputs, dict):
            raise TypeError(f"_make_inputs must return a dict of arguments, not a {type(inputs).__name__}")
        return inputs
