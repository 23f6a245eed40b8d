"""Reads a safetensors file: the length of a JSON header in 8 bytes, the header, then raw little-endian data."""

import json
import math
import os

import torch

_DTYPES = {
    "F64": torch.float64,
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "F8_E4M3": torch.float8_e4m3fn,
    "F8_E5M2": torch.float8_e5m2,
    "I64": torch.int64,
    "I32": torch.int32,
    "I16": torch.int16,
    "I8": torch.int8,
    "U8": torch.uint8,
    "BOOL": torch.bool,
}


def read_tensor(path: str, key: str) -> torch.Tensor:
    with open(path, "rb") as file:
        header_bytes = int.from_bytes(file.read(8), "little")
        data_bytes = os.path.getsize(path) - 8 - header_bytes
        if data_bytes < 0:
            raise ValueError("it is not a whole safetensors file; if it is a Git LFS pointer, fetch the data")
        header = json.loads(file.read(header_bytes))
        if key not in header:
            raise ValueError(f"it has no tensor {key}, only {', '.join(header)}")
        type_name, shape, (start, end) = (header[key][field] for field in ("dtype", "shape", "data_offsets"))
        if type_name == "F4":  # The header counts values, and PyTorch counts pairs.
            dtype, shape = torch.float4_e2m1fn_x2, [*shape[:-1], shape[-1] // 2]
        elif type_name in _DTYPES:
            dtype = _DTYPES[type_name]
        else:
            raise ValueError(f"{key} has the unknown type {type_name}")
        if not 0 <= start <= end <= data_bytes or end - start != math.prod(shape) * dtype.itemsize:
            raise ValueError(f"the data of {key} is cut short, or does not fit its shape")
        if start == end:
            return torch.empty(shape, dtype=dtype)
        file.seek(start, os.SEEK_CUR)
        return torch.frombuffer(bytearray(file.read(end - start)), dtype=dtype).reshape(shape).clone()
