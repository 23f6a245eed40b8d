"""Everything that one call should have done on one rank: what it returns, and which arguments it writes to."""

from typing import Any

import torch

from .compare import is_finite, is_informative, measure
from .entrant import Attempt
from .formats.base import Format, Inputs
from .hardware import Cpu
from .outputs import flatten
from .process import Output


class Answer:
    def __init__(self, reference: Attempt, inputs: Inputs, rules: Format, hardware: Cpu) -> None:
        self.outputs = reference.outputs
        self._inputs = inputs
        self._hardware = hardware
        # An argument that is updated in place is one more output.
        self._written = {name: inputs[name] for name in rules.declared_writes & inputs.keys()} | reference.overwritten
        self._required = {} if rules.may_skip_writes else self._written
        self._expected = _tensors(reference) | _as_outputs(self._required)

    def is_informative(self) -> bool:
        return any(map(is_informative, self._expected.values()))

    def is_finite(self) -> bool:
        return all(map(is_finite, self._expected.values()))

    def compare(self, attempt: Attempt, tolerance: dict[str, Any]) -> list[dict[str, Any]]:
        for name in attempt.overwritten.keys() - self._written.keys():
            return [{"name": f"argument {name}", "unlike": "was overwritten, which the reference does not do"}]
        if attempt.outputs.keys() != self.outputs.keys():
            unlike = f"holds {_names(attempt.outputs)}, but the reference's holds {_names(self.outputs)}"
            return [{"name": "the result", "unlike": unlike}]

        written = {name: attempt.overwritten.get(name, self._inputs[name]) for name in self._required}
        actual = _tensors(attempt) | _as_outputs(written)
        differences = [
            {"name": name, **measure(actual[name], expected, tolerance, self._hardware)}
            for name, expected in self._expected.items()
        ]
        views = ((name, _unearned_view(out, self.outputs[name], attempt)) for name, out in attempt.outputs.items())
        return differences + [{"name": name, "unlike": unlike} for name, unlike in views if unlike]


def _unearned_view(actual: Output, expected: Output, attempt: Attempt) -> str | None:
    """A view does none of the work, and the caller's next write changes more than it should."""
    if actual.is_input and not expected.is_input and not attempt.overwritten:
        return "shares memory with an argument, which the reference's does not"
    if _repeats_memory(actual.tensor) and not _repeats_memory(expected.tensor):
        return "is a broadcast view, and the reference's has memory for every element"
    return None


def _repeats_memory(tensor: torch.Tensor) -> bool:
    return tensor.untyped_storage().nbytes() < tensor.nbytes


def _tensors(attempt: Attempt) -> dict[str, torch.Tensor]:
    return {name: output.tensor for name, output in attempt.outputs.items()}


def _as_outputs(arguments: Inputs) -> dict[str, torch.Tensor]:
    return {
        path: leaf for name, value in arguments.items() for path, leaf in flatten(value, f"argument {name}").items()
    }


def _names(outputs: dict[str, Any]) -> str:
    return ", ".join(outputs)[:500] or "nothing"
