"""Draws the `random` inputs of SOL-ExecBench, where a float tensor's name and description say what it should hold."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

_ORDINARY_FLOATS = (torch.float64, torch.float32, torch.float16, torch.bfloat16)
# Halfway between the magnitudes 0, 0.5, 1, 1.5, 2, 3, 4 and 6.
_FP4_BOUNDS = (0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5)


@dataclass
class Declared:
    """An input or an output, with its axes filled in."""

    name: str
    shape: tuple[int, ...]
    is_number: bool
    dtype: torch.dtype
    description: str

    @staticmethod
    def parse(name: str, entry: dict[str, Any], axes: dict[str, int]) -> "Declared":
        shape = tuple(axes[axis] if axis in axes else int(axis) for axis in entry["shape"] or [])
        dtype = getattr(torch, "float4_e2m1fn_x2" if entry["dtype"] == "float4_e2m1" else entry["dtype"])
        return Declared(name, shape, entry["shape"] is None, dtype, (entry.get("description") or "").lower())

    def is_named(self, pattern: str) -> bool:
        return re.fullmatch(pattern, self.name) is not None

    def mentions(self, *phrases: str) -> bool:
        return all(phrase in self.description for phrase in phrases)


@dataclass
class _Source:
    """Random numbers of one shape and type."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    device: str

    def normal(self, dtype: torch.dtype | None = None) -> torch.Tensor:
        return torch.randn(self.shape, dtype=dtype or self.dtype, device=self.device)

    def uniform(self, low: float, high: float) -> torch.Tensor:
        return self.constant(0).uniform_(low, high)

    def integers(self, low: int, high: int) -> torch.Tensor:
        return torch.randint(low, high, self.shape, device=self.device).to(self.dtype)

    def constant(self, value: float) -> torch.Tensor:
        return torch.full(self.shape, value, dtype=self.dtype, device=self.device)

    def angles(self) -> torch.Tensor:
        return self.normal(torch.float32).clamp(-math.pi, math.pi)


def _is_causal_mask(it: Declared) -> bool:
    is_square = len(it.shape) >= 2 and it.shape[-1] == it.shape[-2]
    return is_square and (it.is_named("(attention|causal)_mask") or it.mentions("attention mask", "causal"))


def _is_binary_mask(it: Declared) -> bool:
    is_described = any(map(it.mentions, ("binary", "{0, 1}", "0 or 1", "1.0 for valid", "0.0 for masked")))
    return it.is_named("(x|text|aspect_ratio|drop|attention)_mask") or (it.is_named(".*_mask") and is_described)


# The first that fits is used.
_BY_MEANING: list[tuple[Callable[[Declared], bool], Callable[[_Source], torch.Tensor]]] = [
    (lambda it: it.is_named(r".*norm\d*_weight"), lambda draw: draw.constant(1)),
    (lambda it: it.is_named(r".*norm\d*_bias"), lambda draw: draw.constant(0)),
    (_is_causal_mask, lambda draw: draw.constant(torch.finfo(draw.dtype).min).triu(1)),
    (_is_binary_mask, lambda draw: draw.integers(0, 2)),
    (lambda it: it.is_named("cos|cos_cached|rope_cos"), lambda draw: draw.angles().cos()),
    (lambda it: it.is_named("sin|sin_cached|rope_sin"), lambda draw: draw.angles().sin()),
    (lambda it: it.is_named(r"(.*_)?(r?std|var)\d*|variance\d*|.*_variance"), lambda draw: draw.normal().abs() + 0.1),
    (lambda it: it.is_named("A"), lambda draw: draw.uniform(-1, -0.001)),
    (lambda it: it.is_named("A_log"), lambda draw: draw.uniform(-5, -1)),
    (lambda it: it.is_named("A_cumsum"), lambda draw: draw.uniform(-0.1, 0).cumsum(-1)),
    (lambda it: it.is_named("g"), lambda draw: draw.uniform(-5, 0)),
    (
        lambda it: it.is_named("(attn|attention|routing)_weights") or it.mentions("softmax", "output"),
        lambda draw: draw.normal(torch.float32).softmax(-1),
    ),
    (
        lambda it: len(it.shape) >= 2 and it.is_named(r"(weight|.*_(weights?|projs?|weight_matrix))\d*"),
        lambda draw: draw.normal() / math.sqrt(draw.shape[-1]),
    ),
]


def random_value(declared: Declared, op_type: str | None, device: str) -> Any:
    draw = _Source(declared.shape, declared.dtype, device)
    if declared.is_number:
        return _by_type(draw).item()
    if declared.dtype not in _ORDINARY_FLOATS:
        return _by_type(draw)
    make = next((make for fits, make in _BY_MEANING if fits(declared)), _by_type)
    tensor = make(draw).to(declared.dtype)
    return tensor.softmax(-1) if (op_type, declared.name) == ("sampling", "probs") else tensor


def _by_type(draw: _Source) -> torch.Tensor:
    if draw.dtype in _ORDINARY_FLOATS:
        return draw.normal()
    if str(draw.dtype).startswith("torch.float4"):
        return _packed_fp4(draw.normal(torch.float32)).view(draw.dtype)
    if draw.dtype.is_floating_point:
        return draw.normal(torch.float32).clamp(-2, 2).to(draw.dtype)
    return draw.integers(*{torch.bool: (0, 2), torch.int8: (-128, 128)}.get(draw.dtype, (-1024, 1024)))


def _packed_fp4(values: torch.Tensor) -> torch.Tensor:
    """Two to a byte, the first in the low half, so the last axis is halved."""
    if values.dim() == 0 or values.shape[-1] % 2:
        raise ValueError(f"a float4 input needs an even last axis, and {list(values.shape)} has none")
    bounds = torch.tensor(_FP4_BOUNDS, device=values.device)
    codes = (torch.bucketize(values.abs(), bounds) + 8 * (values < 0)).to(torch.uint8)
    return codes[..., 0::2] | codes[..., 1::2] << 4
