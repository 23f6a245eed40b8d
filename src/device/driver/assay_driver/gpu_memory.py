"""GPU memory that two processes share through a file descriptor, which works across a sandbox's namespaces.

PyTorch has no call for it. CUDA and HIP have the same ones under two prefixes.
"""

import ctypes
import functools
import weakref
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import torch

_PINNED = _ON_DEVICE = _AS_DESCRIPTOR = 1
_READ_WRITE = 3
_NO_FLAGS = c_uint64(0)


class _Properties(ctypes.Structure):
    _fields_ = [
        ("type", c_int),
        ("handle_types", c_int),
        ("location_type", c_int),
        ("location", c_int),
        ("unused", c_uint64 * 2),
    ]


class Mapping:
    """`torch.as_tensor` makes bytes of it, and keeps it alive for as long as they are."""

    def __init__(self, descriptor: int, size: int, device: int) -> None:
        handle, address, length = c_uint64(), c_uint64(), c_size_t(size)
        _call("MemImportFromShareableHandle", byref(handle), _as_argument(descriptor), _AS_DESCRIPTOR)
        _call("MemAddressReserve", byref(address), length, c_size_t(0), c_uint64(0), _NO_FLAGS)
        _call("MemMap", address, length, c_size_t(0), handle, _NO_FLAGS)
        _call("MemSetAccess", address, length, (c_int * 3)(_ON_DEVICE, device, _READ_WRITE), c_size_t(1))
        _call("MemRelease", handle)
        weakref.finalize(self, _unmap, address, length)
        self.__cuda_array_interface__ = {
            "shape": (size,),
            "typestr": "|u1",
            "data": (address.value, False),
            "version": 2,
        }


def share(size: int, device: int) -> int:
    """`size` is a multiple of 2 MiB."""
    handle, descriptor = c_uint64(), c_int()
    properties = _Properties(_PINNED, _AS_DESCRIPTOR, _ON_DEVICE, device)
    _call("MemCreate", byref(handle), c_size_t(size), byref(properties), _NO_FLAGS)
    _call("MemExportToShareableHandle", byref(descriptor), handle, _AS_DESCRIPTOR, _NO_FLAGS)
    _call("MemRelease", handle)
    return descriptor.value


def driver_version() -> str:
    version = c_int()
    _call("DriverGetVersion", byref(version))
    return str(version.value)


def _as_argument(descriptor: int) -> Any:
    is_by_address = torch.version.hip and tuple(map(int, torch.version.hip.split(".")[:2])) < (7, 1)
    return byref(c_int(descriptor)) if is_by_address else c_void_p(descriptor)


def _unmap(address: c_uint64, length: c_size_t) -> None:
    _call("MemUnmap", address, length)
    _call("MemAddressFree", address, length)


def _call(name: str, *arguments: Any) -> None:
    library, prefix = _driver()
    if status := library[prefix + name](*arguments):
        raise RuntimeError(f"{prefix}{name} failed with status {status}" + (": out of memory" if status == 2 else ""))


@functools.cache
def _driver() -> tuple[ctypes.CDLL, str]:
    # Symbols are looked up through PyTorch's own library, so that they come from the runtime which it uses.
    return (ctypes.CDLL(torch._C.__file__), "hip") if torch.version.hip else (ctypes.CDLL("libcuda.so.1"), "cu")
