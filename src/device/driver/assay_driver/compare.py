"""Measures how far an output is from the expected one. Whether that is too far is decided by the node."""

import math
from typing import Any

import torch


class Expected:
    """One expected tensor, with everything that does not depend on the kernel worked out once."""

    def __init__(self, tensor: torch.Tensor, atol: float, rtol: float) -> None:
        self._tensor = tensor
        self._is_exact = not (tensor.is_floating_point() or tensor.is_complex()) or tensor.numel() == 0
        if self._is_exact:
            return
        self._values = _widen(tensor)
        magnitude = self._values.abs()
        peak = magnitude.max().item()
        self._is_finite = math.isfinite(peak)
        if not self._is_finite:
            peak = magnitude.nan_to_num_(0, 0, 0).max().item()
        self._norm = torch.linalg.vector_norm(magnitude).item()
        # Where the whole output is small, a fixed atol would let zeros pass, so it shrinks with the output.
        atol *= min(1.0, peak) if peak > 0 else 1.0
        self._bound = magnitude.mul(rtol).add_(atol)
        self._scale = magnitude.clamp_(min=max(atol, torch.finfo(magnitude.dtype).tiny))

    def is_informative(self) -> bool:
        if self._is_exact:
            return self._tensor.numel() > 0
        return self._is_finite or not self._values.isnan().all()

    def compare(self, name: str, actual: torch.Tensor) -> dict[str, Any]:
        expected = self._tensor
        if actual.shape != expected.shape:
            return {"name": name, "unlike": f"has shape {list(actual.shape)}, not {list(expected.shape)}"}
        if actual.dtype != expected.dtype:
            return {"name": name, "unlike": f"has dtype {actual.dtype}, not {expected.dtype}"}
        if self._is_exact:
            return {"name": name, **_mismatches(actual == expected, actual, expected)}

        values = _widen(actual)
        error = (values - self._values).abs_()
        if not self._is_finite:
            error[(values == self._values) | (values.isnan() & self._values.isnan())] = 0
        max_abs = error.max().item()
        return {
            "name": name,
            **_mismatches(error <= self._bound, values, self._values),
            "maxAbs": _finite(max_abs),
            "relativeL2": _finite(torch.linalg.vector_norm(error).item() / self._norm) if self._norm else None,
            "maxRel": _finite(error.div_(self._scale).max().item()),
        }


def _widen(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    return tensor if tensor.dtype == torch.float64 else tensor.float()


def _mismatches(matches: torch.Tensor, actual: torch.Tensor, expected: torch.Tensor) -> dict[str, Any]:
    count = matches.numel() - int(matches.count_nonzero())
    summary: dict[str, Any] = {"elements": matches.numel(), "mismatches": count}
    if count:
        first = int(matches.flatten().byte().argmin())
        index = tuple(first // math.prod(matches.shape[axis + 1 :]) % size for axis, size in enumerate(matches.shape))
        summary["first"] = {"index": index, "actual": _show(actual[index]), "expected": _show(expected[index])}
    return summary


def _show(element: torch.Tensor) -> str:
    return f"{element.item():.6g}" if element.is_floating_point() else str(element.item())


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
