"""Loads problems and kernels, and words their failures for whoever wrote them."""

import linecache
import os
import sys
import traceback
import types
from typing import Any

_DRIVER_FOLDER = os.path.dirname(os.path.dirname(__file__))


def load_module(name: str, filename: str, source: str | bytes) -> types.ModuleType:
    module = types.ModuleType(name)
    module.__file__ = filename
    sys.modules[name] = module
    if isinstance(source, str):
        linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec"), module.__dict__)
    return module


def load_kernel(filename: str) -> types.ModuleType:
    """From a real file, because Triton and other compilers read a function's source."""
    with open(filename, "rb") as source:
        return load_module(filename.removesuffix(".py"), os.path.abspath(filename), source.read())


def require(module: types.ModuleType, name: str) -> Any:
    if not callable(getattr(module, name, None)):
        raise AttributeError(f"{os.path.basename(module.__file__ or '')} does not define {name}")
    return getattr(module, name)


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
