"""Launches CUDA C++ from a PyTorch kernel. It compiles with NVRTC, which comes with PyTorch, so nvcc is not needed.

    scale = assay_cuda.kernel(SOURCE, "scale", defines={"BLOCK": 256})
    scale(x, out, x.numel(), 0.5, grid=blocks, block=256)

A tensor arrives as a pointer to its first element, and a number as whichever type the kernel declares.
"""

import ctypes
import functools
import hashlib
import json
import os
import re
import struct
import tempfile
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

Extent = int | Sequence[int]

_BASE_FLAGS = ("-std=c++17", "-lineinfo")
_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8
_PACKAGES = Path(torch.__file__).parent.parent
_TOOLKIT = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda")

# NVRTC has no C library. Its mathematical functions are built in; these give the rest of what kernels often include.
_INTEGERS = "".join(
    f"typedef signed {c_type} int{bits}_t; typedef unsigned {c_type} uint{bits}_t;\n"
    for bits, c_type in ((8, "char"), (16, "short"), (32, "int"), (64, "long long"))
)
_HEADERS = {
    "stdint.h": f"{_INTEGERS}typedef uint64_t uintptr_t;\n",
    "math.h": "#ifndef INFINITY\n#define INFINITY __int_as_float(0x7f800000)\n#endif\n",
    "float.h": "#ifndef FLT_MAX\n#define FLT_MAX 3.402823466e+38f\n#endif\n",
    "cstdint": "#include <stdint.h>\n",
    "cmath": "#include <math.h>\n",
    "cfloat": "#include <float.h>\n",
}


class CompileError(Exception):
    pass


class Binary(NamedTuple):
    symbol: str
    ptx: str
    cubin: bytes


class Kernel:
    """Compiled at its first launch, when the GPU is known."""

    def __init__(self, source: str, name: str, options: tuple[str, ...]) -> None:
        self.source, self.name, self.options = source, name, options

    def __call__(self, *arguments: Any, grid: Extent, block: Extent, shared_bytes: int = 0) -> None:
        """Launches on PyTorch's current device and stream, and does not wait."""
        if not _has_gpu():
            raise RuntimeError(f"{self.name} needs an NVIDIA GPU to run. Without one it can be compiled, given an arch")
        device = torch.cuda.current_device()
        _load(self.source, self.name, self.options, device).launch(arguments, grid, block, shared_bytes)

    def compile(self, arch: str) -> Binary:
        """Needs no GPU. `arch` is like sm_90."""
        return _binary(self.source, self.name, self.options, arch)


def kernel(source: str, name: str, *, flags: Sequence[str] = (), defines: Mapping[str, object] | None = None) -> Kernel:
    """`name` is a __global__ function, or an instance of a template such as "scale<float>". `flags` are NVRTC's."""
    literals = {key: int(value) if isinstance(value, bool) else value for key, value in (defines or {}).items()}
    defaults = [flag for flag in _BASE_FLAGS if not any(_option_of(own) == _option_of(flag) for own in flags)]
    return Kernel(source, name, (*defaults, *(f"-D{key}={value}" for key, value in literals.items()), *flags))


def _option_of(flag: str) -> str:
    return flag.lstrip("-").split("=")[0]


class Parameters:
    """Lays arguments out as the compiled kernel takes them, which its PTX says."""

    def __init__(self, name: str, binary: Binary) -> None:
        entry = re.search(rf"\.entry {re.escape(binary.symbol)}\(([^)]*)\)", binary.ptx)
        declared = re.findall(r"\.param [^,]*?\.([usbf])(\d+)\b[^,\[]*(?:\[(\d+)\])?", entry[1] if entry else "")
        slots = [_slot(kind, int(bits), int(length or 0)) for kind, bits, length in declared]
        codes = [code for code, _ in slots]
        self._name = name
        self._converters = [convert for _, convert in slots]
        self._layout = struct.Struct("=" + "".join(codes))
        self._buffer = ctypes.create_string_buffer(self._layout.size)
        offsets = [struct.calcsize("=" + "".join(codes[:at])) for at in range(len(codes))]
        self.pointers = (ctypes.c_void_p * len(codes))(*(ctypes.addressof(self._buffer) + at for at in offsets))

    def fill(self, arguments: Sequence[Any]) -> None:
        if len(arguments) != len(self._converters):
            raise TypeError(f"{self._name} takes {len(self._converters)} arguments, and was given {len(arguments)}")
        values = [convert(value) for convert, value in zip(self._converters, arguments, strict=True)]
        self._layout.pack_into(self._buffer, 0, *values)


def _slot(kind: str, bits: int, length: int) -> tuple[str, Callable[[Any], Any]]:
    if length:
        return f"{length}s", functools.partial(_structure, length)
    if kind == "f":
        return {32: "f", 64: "d"}[bits], _real
    return {8: "B", 16: "H", 32: "I", 64: "Q"}[bits], functools.partial(_integer, bits)


def _structure(length: int, value: Any) -> bytes:
    if not isinstance(value, bytes) or len(value) != length:
        raise TypeError(f"a structure that is passed by value must be given as its {length} bytes")
    return value


def _real(value: Any) -> float:
    if not isinstance(value, int | float):
        raise TypeError(f"a {type(value).__name__} was passed where the kernel takes a float or double")
    return value


def _integer(bits: int, value: Any) -> int:
    """PTX tells neither a pointer from an integer nor signed from unsigned."""
    if isinstance(value, int):
        if not -(1 << bits - 1) <= value < 1 << bits:
            raise OverflowError(f"{value} does not fit the kernel's parameter of {bits} bits")
        return value & (1 << bits) - 1
    if bits == 64 and isinstance(value, torch.Tensor):
        if not value.is_contiguous():
            raise ValueError("a tensor is not contiguous: pass tensor.contiguous(), or tensor.data_ptr() and strides")
        if not value.is_cuda and _has_gpu():
            raise ValueError(f"a tensor is on the {value.device}, not the GPU")
        return value.data_ptr()
    if bits == 64 and value is None:
        return 0
    raise TypeError(f"a {type(value).__name__} was passed where the kernel takes an integer or pointer of {bits} bits")


class _Loaded:
    """A kernel in the primary context of one device, which is the context that PyTorch uses."""

    def __init__(self, name: str, binary: Binary, device: int) -> None:
        self._device = device
        self._parameters = Parameters(name, binary)
        self._filling = threading.Lock()
        self._shared_bytes_allowed = 0
        self._context, module, self._function = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
        driver, handle = _driver(), ctypes.c_int()
        _check(driver.cuDeviceGet(ctypes.byref(handle), device))
        _check(driver.cuDevicePrimaryCtxRetain(ctypes.byref(self._context), handle))
        _check(driver.cuCtxSetCurrent(self._context))
        _check(driver.cuModuleLoadData(ctypes.byref(module), binary.cubin))
        _check(driver.cuModuleGetFunction(ctypes.byref(self._function), module, binary.symbol.encode()))

    def launch(self, arguments: Sequence[Any], grid: Extent, block: Extent, shared_bytes: int) -> None:
        blocks, threads = _three(grid), _three(block)
        if 0 in blocks:
            return
        driver, function, pointers = _driver(), self._function, self._parameters.pointers
        stream = ctypes.c_void_p(torch._C._cuda_getCurrentRawStream(self._device))
        with self._filling:
            self._parameters.fill(arguments)
            # A thread that has not yet called CUDA has no context.
            _check(driver.cuCtxSetCurrent(self._context))
            if shared_bytes > self._shared_bytes_allowed:
                _check(driver.cuFuncSetAttribute(function, _MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes))
                self._shared_bytes_allowed = shared_bytes
            _check(driver.cuLaunchKernel(function, *blocks, *threads, shared_bytes, stream, pointers, None))


def _three(extent: Extent) -> tuple[int, ...]:
    if isinstance(extent, int):
        return (extent, 1, 1)
    if not 1 <= len(extent) <= 3:
        raise ValueError(f"a grid or block has one to three sizes, not {len(extent)}")
    return (*extent, 1, 1)[:3]


@functools.cache
def _load(source: str, name: str, options: tuple[str, ...], device: int) -> _Loaded:
    major, minor = torch.cuda.get_device_capability(device)
    return _Loaded(name, _binary(source, name, options, f"sm_{major}{minor}"), device)


@functools.cache
def _has_gpu() -> bool:
    return torch.version.cuda is not None and torch.cuda.is_available()


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _check(status: int) -> None:
    if status:
        text = ctypes.c_char_p()
        _driver().cuGetErrorString(status, ctypes.byref(text))
        raise RuntimeError(f"CUDA error {status}: {(text.value or b'unknown').decode()}")


@functools.cache
def _binary(source: str, name: str, options: tuple[str, ...], arch: str) -> Binary:
    if not arch.startswith("sm_"):
        raise CompileError(f"CUDA C++ is compiled for NVIDIA's GPUs, not for {arch}")
    # From Hopper on, instructions such as wgmma are only in the target that is particular to one chip.
    target = f"{arch}a" if arch[3:].isdigit() and int(arch[3:]) >= 90 else arch
    options = (f"--gpu-architecture={target}", *options, *(f"-I{folder}" for folder in _include_folders()))
    identity = repr((source, name, options, torch.version.cuda))
    path = _cache_folder() / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.json"
    if not path.exists():
        symbol, ptx, cubin = _compile(source, name, options)
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
            json.dump([symbol, ptx, cubin.hex()], file)
        os.replace(file.name, path)
    symbol, ptx, digits = json.loads(path.read_text())
    return Binary(symbol, ptx, bytes.fromhex(digits))


def _compile(source: str, name: str, options: tuple[str, ...]) -> Binary:
    nvrtc, program, symbol = _nvrtc(), ctypes.c_void_p(), ctypes.c_char_p()

    def fetch(what: str) -> bytes:
        size = ctypes.c_size_t()
        nvrtc[f"nvrtcGet{what}Size"](program, ctypes.byref(size))
        buffer = ctypes.create_string_buffer(size.value)
        nvrtc[f"nvrtcGet{what}"](program, buffer)
        return buffer.raw

    def require(status: int) -> None:
        if status:
            log = fetch("ProgramLog").rstrip(b"\0").decode(errors="replace").strip()
            raise CompileError(log or f"NVRTC failed with status {status}")

    headers = len(_HEADERS), _c_strings(_HEADERS.values()), _c_strings(_HEADERS)
    require(nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", *headers))
    try:
        require(nvrtc.nvrtcAddNameExpression(program, name.encode()))
        require(nvrtc.nvrtcCompileProgram(program, len(options), _c_strings(options)))
        require(nvrtc.nvrtcGetLoweredName(program, name.encode(), ctypes.byref(symbol)))
        return Binary((symbol.value or b"").decode(), fetch("PTX").rstrip(b"\0").decode(), fetch("CUBIN"))
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def _c_strings(texts: Collection[str]) -> Any:
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


@functools.cache
def _nvrtc() -> ctypes.CDLL:
    if torch.version.cuda is None:
        raise CompileError(
            "this PyTorch was built without CUDA, so it has no NVRTC. Install one that was built with it"
        )
    name = f"libnvrtc.so.{torch.version.cuda.split('.')[0]}"
    path = next(_PACKAGES.glob(f"nvidia/*/lib/{name}"), None)
    if path is None:
        return ctypes.CDLL(name)
    # NVRTC opens this one by name, from a folder that the loader does not search.
    for builtins in path.parent.glob("libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(path))


def _include_folders() -> list[Path]:
    """PyTorch's packages lack a few headers, such as the one behind mma.h, which a toolkit or Triton has."""
    packaged = [_PACKAGES / "nvidia" / name / "include" for name in ("cu13", "cuda_runtime", "cuda_cccl")]
    roots = [*packaged, _TOOLKIT / "include", _PACKAGES / "triton/backends/nvidia/include"]
    return [folder for root in roots for folder in (root, root / "cccl") if folder.is_dir()]


def _cache_folder() -> Path:
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("ASSAY_CACHE_DIR") or user_cache / "assay") / "cuda"
