"""Other values for a problem's inputs, to expose a kernel that is right only for the usual ones.

An input is free if the generator draws it at random and at most scales it. Anything else may have a structure that
an honest kernel relies on, and is left alone.
"""

from collections.abc import Callable

import torch

from .formats.base import Inputs



def is_real(value: object) -> bool:
    """Narrower floats are codes rather than numbers, and PyTorch can hardly compute with them."""
    return isinstance(value, torch.Tensor) and value.is_floating_point() and value.itemsize > 1 and value.numel() > 0


def unlike_constant(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor | None:
    """Values near those of a tensor that holds only ones or only zeros; None for any other."""
    if not is_real(tensor) or tensor.numel() < 2 or (first := tensor[(0,) * tensor.ndim].item()) not in (0, 1):
        return None
    return (_noise(tensor, generator) + (first - 0.5)).to(tensor.dtype) if bool((tensor == first).all()) else None


def nudged(tensor: torch.Tensor, step: float, generator: torch.Generator) -> torch.Tensor:
    """As if every element had been cut short, by up to `step` of its size."""
    if not is_real(tensor):
        return tensor
    return torch.empty_like(tensor).copy_(tensor * (1 - step * _noise(tensor, generator)))


def _unconstant(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    values = unlike_constant(tensor, generator)
    return tensor if values is None else torch.empty_like(tensor).copy_(values)


# A free input has just been drawn, so it can be changed in place. A constant one may be used again.
_CHANGES: dict[str, Callable[[torch.Tensor, torch.Generator], torch.Tensor]] = {
    "signed": lambda tensor, generator: tensor.copysign_(_noise(tensor, generator).sub_(0.5)),
    "large": lambda tensor, _: tensor.mul_(4),
    "tiny": lambda tensor, _: tensor.div_(16),
    "unconstant": _unconstant,
}


def find_variations(plain: Inputs, doubled: Inputs) -> dict[str, list[str]]:
    """The inputs that each variation may change. `doubled` is the same draw with every random number doubled."""
    real = {name: value for name, value in plain.items() if is_real(value) and _stands_alone(value, plain)}
    constant = [name for name, value in real.items() if unlike_constant(value, torch.Generator()) is not None]
    free = [name for name, value in real.items() if name not in constant and _is_double(doubled.get(name), value)]
    positive = [name for name in free if real[name].min() >= 0]
    found = {"signed": positive, "large": free, "tiny": free, "unconstant": constant}
    return {variation: names for variation, names in found.items() if names}


def vary(inputs: Inputs, variation: str, names: list[str], seed: int) -> None:
    generator = torch.Generator().manual_seed(seed + 1)
    for name in names:
        inputs[name] = _CHANGES[variation](inputs[name].detach(), generator)


def _stands_alone(tensor: torch.Tensor, inputs: Inputs) -> bool:
    storage = tensor.untyped_storage()
    others = [value.untyped_storage().data_ptr() for value in inputs.values() if isinstance(value, torch.Tensor)]
    return storage.nbytes() == tensor.nbytes and others.count(storage.data_ptr()) == 1


def _is_double(doubled: object, plain: torch.Tensor) -> bool:
    if not isinstance(doubled, torch.Tensor) or doubled.shape != plain.shape:
        return False
    twice, once = (tensor.flatten()[:4096].float() for tensor in (doubled, plain))
    return bool(once.any()) and torch.allclose(twice, 2 * once, rtol=1e-3, atol=1e-7)


def _noise(tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
    """Uniform from 0 to 1. A large tensor repeats a stretch of it, which is much quicker."""
    stretch = torch.rand(min(tensor.numel(), 65_521), generator=generator, dtype=torch.float32, device="cpu")
    repeated = stretch.to(tensor.device).repeat(-(-tensor.numel() // len(stretch)))
    return repeated[: tensor.numel()].view(tensor.shape)
