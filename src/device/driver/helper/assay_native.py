"""Calls C or C++ from a PyTorch kernel, through a plain C ABI. It needs only PyTorch and a compiler.

    scale = assay_native.function(SOURCE, "scale", defines={"UNROLL": 4})
    scale(x, out, x.numel(), 0.5)

A tensor arrives as a pointer to its first element, an int as int64_t, a float as double and None as NULL.
"""

import ctypes
import functools
import hashlib
import os
import platform
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

_COMPILERS = {"c": ("CC", "cc"), "c++": ("CXX", "c++")}
BASE_FLAGS: tuple[str, ...] = ("-O3", "-march=native", "-shared", "-fPIC")
_C_TYPES: dict[type, Any] = {
    int: ctypes.c_int64,
    bool: ctypes.c_int64,
    float: ctypes.c_double,
    type(None): ctypes.c_void_p,
}


class CompileError(Exception):
    pass


class Function:
    def __init__(self, library: ctypes.CDLL, name: str) -> None:
        self.name = name
        self.library_path = library._name
        try:
            self.symbol = library[name]
        except AttributeError:
            raise CompileError(f'the source exports no function {name}; in C++ declare it extern "C"') from None
        self.symbol.restype = None

    def __call__(self, *arguments: Any) -> None:
        self.enter(*map(_c_argument, arguments))

    def enter(self, *c_arguments: Any) -> None:
        """A method of its own, so that a profile can time the native code apart from the conversions."""
        self.symbol(*c_arguments)

    def __deepcopy__(self, _memo: object) -> "Function":
        return self


def function(
    source: str,
    name: str,
    *,
    language: str = "c",
    flags: Sequence[str] = (),
    defines: Mapping[str, object] | None = None,
) -> Function:
    """Compiles `source`, or finds it in the cache, and returns its function `name`. `flags` override the defaults."""
    options = (*BASE_FLAGS, *(f"-D{key}={_c_literal(value)}" for key, value in (defines or {}).items()), *flags)
    return Function(_library(source, language, options), name)


def _c_argument(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        if not value.is_contiguous():
            raise ValueError("a tensor is not contiguous: pass tensor.contiguous(), or tensor.data_ptr() and strides")
        return ctypes.c_void_p(value.data_ptr())
    if type(value) not in _C_TYPES:
        raise TypeError(f"a {type(value).__name__} cannot be passed to C; pass a tensor, int, float or None")
    return _C_TYPES[type(value)](value)


def _c_literal(value: object) -> object:
    return int(value) if isinstance(value, bool) else value


@functools.cache
def _library(source: str, language: str, options: tuple[str, ...]) -> ctypes.CDLL:
    if language not in _COMPILERS:
        raise ValueError(f'language must be "c" or "c++", not {language!r}')
    variable, default = _COMPILERS[language]
    command = [*shlex.split(os.environ.get(variable) or default), "-x", language, "-", "-x", "none", *options, "-lm"]
    identity = repr((source, command, _compiler_identity(command[0]), _processor_identity()))
    path = _cache_folder() / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.so"
    if not path.exists():
        _compile(command, source, path)
    return ctypes.CDLL(str(path))


def _compile(command: list[str], source: str, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        built = Path(folder, path.name)
        result = subprocess.run([*command, "-o", built], input=source, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise CompileError(result.stderr.strip())
        built.replace(path)


def _cache_folder() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("ASSAY_CACHE_DIR") or user_cache / "assay") / "native"


def _compiler_identity(compiler: str) -> tuple[str, int]:
    path = shutil.which(compiler)
    if path is None:
        raise CompileError(f"the compiler {compiler} is not on the PATH")
    return os.path.realpath(path), os.stat(path).st_mtime_ns


def _processor_identity() -> str:
    """-march=native ties a library to this processor, and a home folder may be shared between machines."""
    if not os.path.exists("/proc/cpuinfo"):
        return platform.node()
    with open("/proc/cpuinfo") as cpuinfo:
        return next((line for line in cpuinfo if line.startswith(("flags", "Features"))), platform.node())
