"""Measures how far an output is from the expected one. Whether that is too far is decided by the node."""

import math
from dataclasses import dataclass
from typing import Any

import torch

from .hardware import Cpu

# A CPU works through pieces that stay in its cache.
_PIECE = {False: 2**15, True: 2**24}
_SAFE_TO_SQUARE = 1e15


@dataclass
class _Errors:
    """Sums and extremes over the pieces so far."""

    mismatches: int = 0
    first: int | None = None
    max_abs: float = 0
    max_rel: float = 0
    excess: float = 0
    peak: float = 0
    error_squares: float = 0
    squares: float = 0

    def add(self, actual: torch.Tensor, expected: torch.Tensor, start: int, atol: float, rtol: float) -> None:
        error, size = (actual - expected).abs_(), expected.abs()
        peak, max_abs = size.max().item(), error.max().item()
        if not (1 / _SAFE_TO_SQUARE < peak < _SAFE_TO_SQUARE and max_abs < _SAFE_TO_SQUARE):
            # Infinities and NaNs must match by position, and have no size.
            matches = (actual == expected) | (actual.isnan() & expected.isnan())
            error = error.double().nan_to_num_(math.inf, math.inf).masked_fill_(matches, 0)
            size = size.double().nan_to_num_(0, 0)
            peak, max_abs = size.max().item(), error.max().item()
        self.peak, self.max_abs = max(self.peak, peak), max(self.max_abs, max_abs)
        self.error_squares += error.dot(error).item()
        self.squares += size.dot(size).item()
        over = error.sub(size, alpha=rtol)
        excess = over.max().item()
        self.excess = max(self.excess, excess)
        if excess > atol:
            self.count(over > atol, start)
        self.max_rel = max(self.max_rel, error.div_(size.clamp_(min=max(atol, 1e-30))).max().item())

    def count(self, wrong: torch.Tensor, start: int) -> None:
        self.mismatches += int(wrong.count_nonzero())
        if self.mismatches and self.first is None:
            self.first = start + int(wrong.byte().argmax())


def measure(actual: torch.Tensor, expected: torch.Tensor, tolerance: dict[str, Any], hardware: Cpu) -> dict[str, Any]:
    if actual.shape != expected.shape:
        return {"unlike": f"has shape {list(actual.shape)}, not {list(expected.shape)}"}
    if actual.dtype != expected.dtype:
        return {"unlike": f"has dtype {actual.dtype}, not {expected.dtype}"}
    actual, expected = _numbers(actual), _numbers(expected)
    summary: dict[str, Any] = {"elements": expected.numel(), "mismatches": 0}
    if hardware.same_bytes(actual, expected):
        return summary

    half = tolerance["halfPrecision"] if expected.itemsize <= 2 else None
    atol, rtol = (tolerance["atol"], tolerance["rtol"]) if half is None else (half, half)
    errors, piece = _Errors(), _PIECE[hardware.has_own_clock]
    flat_actual, flat_expected = actual.view(-1), expected.view(-1)
    for start in range(0, len(flat_expected), piece):
        ours, theirs = flat_actual[start : start + piece], flat_expected[start : start + piece]
        if expected.is_floating_point():
            errors.add(_widen(ours), _widen(theirs), start, atol, rtol)
        else:
            errors.count(ours != theirs, start)

    if errors.first is not None:
        shape, at = expected.shape, errors.first
        index = [at // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape)]
        first = {"index": index, "actual": _show(flat_actual[at]), "expected": _show(flat_expected[at])}
        summary |= {"mismatches": errors.mismatches, "first": first}
    if expected.is_floating_point():
        is_narrowed = _fits_16_bits(flat_actual) and not _fits_16_bits(flat_expected)
        summary["spread"] = _spread(errors, expected.numel()) | {"isNarrowed": is_narrowed, "bytes": expected.itemsize}
    return summary


def is_informative(tensor: torch.Tensor) -> bool:
    values = _numbers(tensor).view(-1)
    if not len(values) or not values.is_floating_point():
        return len(values) > 0
    return not math.isnan(values[0].item()) or not bool(_widen(values).isnan().all())


def is_finite(tensor: torch.Tensor) -> bool:
    """-inf is a usual way to mask, and counts as finite."""
    values = _numbers(tensor)
    if not values.is_floating_point() or not values.numel():
        return True
    return (values if values.itemsize > 1 else values.float()).max().item() < math.inf


def _spread(errors: _Errors, elements: int) -> dict[str, Any]:
    measured = {
        "maxAbs": errors.max_abs,
        "maxRel": errors.max_rel,
        "excess": errors.excess,
        "errorRms": math.sqrt(errors.error_squares / elements),
        "rms": math.sqrt(errors.squares / elements),
        "peak": errors.peak,
    }
    return {name: min(value, 1e300) for name, value in measured.items()}


def _fits_16_bits(values: torch.Tensor) -> bool:
    """Whether float32 values all end in the 13 zero bits that float16 and bfloat16 leave."""
    if values.dtype != torch.float32 or len(values) < 16:
        return False
    return not (values[:: len(values) // 4096 | 1].view(torch.int32) & 0x1FFF).any()


def _numbers(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_complex():
        return torch.view_as_real(tensor).contiguous()
    # Two 4-bit values to a byte, which PyTorch cannot unpack.
    return (tensor.view(torch.uint8) if "x2" in str(tensor.dtype) else tensor).contiguous()


def _widen(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor.itemsize >= 4 else tensor.float()


def _show(element: torch.Tensor) -> str:
    return f"{element.item():.6g}" if element.is_floating_point() else str(element.item())
