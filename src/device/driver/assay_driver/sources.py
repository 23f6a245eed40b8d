"""Loads problems and kernels, and words their failures for whoever wrote them."""

import linecache
import os
import random
import sys
import traceback
import types
from typing import Any

import torch

_DRIVER_FOLDER = os.path.dirname(os.path.dirname(__file__))


def load_module(name: str, filename: str, source: str | bytes) -> types.ModuleType:
    module = types.ModuleType(name)
    module.__file__ = filename
    sys.modules[name] = module
    if isinstance(source, str):
        linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), module.__dict__)
    return module


def require(module: types.ModuleType, name: str) -> Any:
    if not callable(getattr(module, name, None)):
        raise AttributeError(f"{os.path.basename(module.__file__ or '')} does not define {name}")
    return getattr(module, name)


def seed_everything(seed: int) -> None:
    random.seed(seed)
    torch.default_generator.manual_seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)


def build_model(model_class: Any, arguments: dict[str, Any], seed: int) -> Any:
    """Parameters agree between reference and kernel because both are built from the same seed."""
    seed_everything(seed)
    model = model_class(**arguments)
    return model.eval() if isinstance(model, torch.nn.Module) else model


def explain(error: BaseException) -> str:
    """The error, then the author's own frames, innermost first."""
    frames = [
        f"  at {os.path.basename(frame.filename)}:{frame.lineno}: {frame.line}"
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(_DRIVER_FOLDER) and "site-packages" not in frame.filename
    ]
    if isinstance(error, SyntaxError) and error.filename:
        return f"SyntaxError: {error.msg}\n  at {os.path.basename(error.filename)}:{error.lineno}"
    return "\n".join([f"{type(error).__name__}: {str(error)[:6000]}", *frames[::-1][:8]])
