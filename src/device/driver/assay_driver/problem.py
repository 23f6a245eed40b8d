"""An Atrex-Bench problem: draws its inputs and computes the answers."""

import contextlib
import copy
import inspect
import json
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from .contestant import time_limit
from .outputs import flatten
from .sources import build_model, explain, load_module, require, seed_everything


class ProblemFault(Exception):
    """The problem's own files are to blame."""


class _CudaMeansCpu(TorchFunctionMode):
    """Published problems ask for `device='cuda'` whatever they run on."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is torch.Tensor.cuda:
            return args[0]
        if func is torch.Tensor.to:
            args = tuple(map(_redirect, args))
        return func(*args, **{name: _redirect(value) for name, value in (kwargs or {}).items()})


def _redirect(value: Any) -> Any:
    return "cpu" if isinstance(value, str | torch.device) and str(value).startswith("cuda") else value


class Problem:
    def __init__(self, files: dict[str, str], model_seed: int, seconds: float) -> None:
        self.model_seed = model_seed
        self._seconds = seconds
        self._models: dict[str, Any] = {}
        # Parsed here, because JavaScript would turn 1.0 into 1.
        self._shapes = json.loads(files["shapes.json"])
        with self._blamed("reference.py cannot be loaded"):
            self._model_class = require(load_module("reference", "reference.py", files["reference.py"]), "Model")
        with self._blamed("input.py cannot be loaded"), _CudaMeansCpu():
            self._make_inputs = require(load_module("input", "input.py", files["input.py"]), "_make_inputs")

    def init_arguments(self, shape: str) -> dict[str, Any]:
        return self._shapes[shape].get("init_kwargs") or {}

    def check_signatures(self, shape: str) -> None:
        with self._blamed(f"the init_kwargs of shape {shape} do not fit Model"):
            inspect.signature(self._model_class).bind(**self.init_arguments(shape))
        with self._blamed(f"the input_kwargs of shape {shape} do not fit _make_inputs"):
            inspect.signature(self._make_inputs).bind(**self._shapes[shape]["input_kwargs"])

    def draw(self, shape: str, seed: int) -> dict[str, Any]:
        with self._blamed(f"_make_inputs fails on shape {shape}"), _CudaMeansCpu():
            seed_everything(seed)
            inputs = self._make_inputs(**self._shapes[shape]["input_kwargs"])
            if not isinstance(inputs, dict):
                raise TypeError(f"it must return a dict of arguments, not a {type(inputs).__name__}")
            return inputs

    def solve(self, shape: str, inputs: dict[str, Any]) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
        """Returns the outputs, and the arguments as the reference left them."""
        with self._blamed(f"the reference fails on shape {shape}"):
            if shape not in self._models:
                self._models[shape] = build_model(self._model_class, self.init_arguments(shape), self.model_seed)
            arguments = copy.deepcopy(inputs)
            with torch.inference_mode():
                return flatten(self._models[shape](**arguments)), arguments

    @contextlib.contextmanager
    def _blamed(self, what: str) -> Iterator[None]:
        try:
            with time_limit(self._seconds, TimeoutError(f"it did not finish within {self._seconds:g} s")):
                yield
        except (Exception, SystemExit) as error:
            raise ProblemFault(f"{what}: {explain(error)}") from error
