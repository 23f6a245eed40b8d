"""Answers that take no work. A problem on which one of them passes cannot tell a kernel from a fake."""

import torch

from .answer import Answer
from .entrant import Attempt
from .formats.base import Inputs
from .process import Output


def impostors(answer: Answer, first: Answer, inputs: Inputs) -> dict[str, Attempt]:
    """`first` is the answer for the first of the draws. Arguments that should be updated are left alone."""
    expected = {name: output.tensor for name, output in answer.outputs.items()}
    fakes = {
        "zeros": {name: _filled(tensor, 0) for name, tensor in expected.items()},
        "a constant": {name: _filled(first.outputs[name].tensor, None) for name in first.outputs},
        "the same answer every time": {name: output.tensor for name, output in first.outputs.items()},
    }
    for argument, value in inputs.items():
        if isinstance(value, torch.Tensor) and all(tensor.shape == value.shape for tensor in expected.values()):
            fakes[f"a copy of {argument}"] = {name: value.to(tensor.dtype) for name, tensor in expected.items()}
    return {fake: Attempt({name: Output(t, False) for name, t in outputs.items()}) for fake, outputs in fakes.items()}


def _filled(like: torch.Tensor, value: float | None) -> torch.Tensor:
    """None stands for the tensor's mean."""
    if value == 0 or like.is_complex() or "x2" in str(like.dtype):
        return torch.zeros_like(like)
    return like.float().nanmean().expand(like.shape).to(like.dtype)
