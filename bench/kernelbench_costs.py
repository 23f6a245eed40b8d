"""Prints what one call of each KernelBench file given costs, as a line of JSON. Nothing is allocated or computed."""

import contextlib
import json
import runpy
import sys
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

# Inputs and outputs are also drawn, copied and compared.
REFEREE_PASSES = 4
# Operations with a result this large were seen to take several times as long for each byte.
HUGE_BYTES, HUGE_PENALTY = 2**28, 4
LAYERS = {
    "batch norm": torch.nn.modules.batchnorm._BatchNorm,
    "dropout": torch.nn.Dropout,
    "recurrent": torch.nn.RNNBase,
}


def size_of(value: Any) -> int:
    return sum(leaf.nbytes for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor))


class BytesWritten(TorchDispatchMode):
    total = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        size = 0 if func.is_view else size_of(result)
        self.total += size * (HUGE_PENALTY if size > HUGE_BYTES else 1)
        return result


def cost_of(path: str) -> dict[str, Any]:
    problem = runpy.run_path(path)
    model, inputs = problem["Model"](*problem["get_init_inputs"]()), problem["get_inputs"]()
    layers = [layer for layer in model.modules() if getattr(layer, "p", None) != 0]
    traits = [trait for trait, kind in LAYERS.items() if any(isinstance(layer, kind) for layer in layers)]
    if any(isinstance(value, torch.Tensor) and not value.is_floating_point() for value in inputs):
        traits.append("integer input")

    if "recurrent" in traits:  # Tracing every step would take longer than running it.
        steps = inputs[0].numel() // inputs[0].shape[-1]
        flops, moved = 2 * steps * sum(parameter.numel() for parameter in model.parameters()), 0
    else:
        with FlopCounterMode(display=False) as counter, BytesWritten() as written:
            outputs = model(*inputs)
        flops, moved = counter.get_total_flops(), written.total + REFEREE_PASSES * size_of([inputs, outputs])
    return {"path": path, "traits": traits, "flops": flops, "bytes": moved + size_of(list(model.parameters()))}


for path in sys.argv[1:]:
    # A few need a package that is not installed, or real values.
    with contextlib.suppress(ImportError, RuntimeError), torch.device("meta"), torch.no_grad():
        print(json.dumps(cost_of(path)))
