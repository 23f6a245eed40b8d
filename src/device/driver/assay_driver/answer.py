"""Everything that one call should have done: what it returns, and which arguments it writes to."""

from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from . import linux
from .compare import Expected
from .outputs import flatten
from .problem import Problem, ProblemFault


@dataclass
class Attempt:
    outputs: dict[str, torch.Tensor]
    overwritten: dict[str, Any]
    """Copies of the arguments that the kernel changed."""


class Answer:
    def __init__(self, problem: Problem, shape: str, inputs: dict[str, Any], atol: float, rtol: float) -> None:
        outputs, after = problem.solve(shape, inputs)
        # An argument that the reference updates in place is one more output.
        self._in_place = {name: value for name, value in inputs.items() if not _same(value, after[name])}
        outputs |= _as_outputs({name: after[name] for name in self._in_place})
        self._expected = {name: Expected(tensor, atol, rtol) for name, tensor in outputs.items()}
        if not any(expected.is_informative() for expected in self._expected.values()):
            raise ProblemFault(f"the reference gives nothing to check on shape {shape}: its output is empty or all NaN")

    def compare(self, attempt: Attempt) -> list[dict[str, Any]]:
        for name in attempt.overwritten.keys() - self._in_place.keys():
            return [{"name": f"argument {name}", "unlike": "was overwritten, which the reference does not do"}]
        outputs = attempt.outputs | _as_outputs(self._in_place | attempt.overwritten)
        if outputs.keys() != self._expected.keys():
            unlike = f"holds {_names(outputs)}, but the reference's holds {_names(self._expected)}"
            return [{"name": "the result", "unlike": unlike}]
        return [expected.compare(name, outputs[name]) for name, expected in self._expected.items()]


def _as_outputs(arguments: dict[str, Any]) -> dict[str, torch.Tensor]:
    return {
        path: leaf for name, value in arguments.items() for path, leaf in flatten(value, f"argument {name}").items()
    }


def _names(outputs: dict[str, Any]) -> str:
    return ", ".join(outputs)[:500] or "nothing"


def _same(before: Any, after: Any) -> bool:
    storages = (
        (old.untyped_storage(), new.untyped_storage())
        for old, new in zip(tree_leaves(before), tree_leaves(after), strict=False)
        if isinstance(old, torch.Tensor)
    )
    return all(
        old.nbytes() == new.nbytes() and linux.same_bytes(old.data_ptr(), new.data_ptr(), old.nbytes())
        for old, new in storages
    )
