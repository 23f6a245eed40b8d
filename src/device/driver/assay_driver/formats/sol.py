"""SOL-ExecBench: a function `run`, with inputs and outputs that definition.json declares and a workload sizes."""

import ast
import json
from typing import Any

import torch

from ..sources import load_module, require
from .base import Inputs
from .safetensors import read_tensor
from .sol_axes import resolve_axes
from .sol_call import FunctionCall
from .sol_values import Declared, random_value


class Sol:
    declared_writes: frozenset[str] = frozenset()
    # The benchmark compares only the declared outputs.
    may_skip_writes = True

    def __init__(self, files: dict[str, str], attachments: dict[str, str]) -> None:
        # Parsed here, because JavaScript would turn 1.0 into 1.
        self._definition = json.loads(files["definition.json"])
        workloads = [json.loads(line) for line in files["workload.jsonl"].split("\n") if line.strip()]
        self._workloads = {workload["uuid"]: workload for workload in workloads}
        self._attachments = attachments
        _require_same_order(files["reference.py"], list(self._definition["inputs"]))
        self._generator_name = self._definition.get("custom_inputs_entrypoint")
        if self._generator_name:
            reference = load_module("reference", "reference.py", files["reference.py"])
            self._generator = require(reference, self._generator_name)

    def convention(self, shape: str) -> FunctionCall:
        return FunctionCall(list(self._definition["inputs"]), self._declared("outputs", self._axes(shape)))

    def draw(self, shape: str, device: str) -> Inputs:
        axes = self._axes(shape)
        sources = self._workloads[shape]["inputs"]
        given = {name: source["value"] for name, source in sources.items() if source["type"] == "scalar"}
        if custom := [name for name, source in sources.items() if source["type"] == "custom"]:
            given |= self._generate(custom, axes | given, device)

        inputs = {}
        for declared in self._declared("inputs", axes):
            source = sources.get(declared.name, {"type": "random"})
            if source["type"] == "random":
                inputs[declared.name] = random_value(declared, self._definition.get("op_type"), device)
            elif source["type"] == "safetensors":
                inputs[declared.name] = self._read(declared, source["path"], source["tensor_key"])
            else:
                inputs[declared.name] = given[declared.name]
        return inputs

    def _axes(self, shape: str) -> dict[str, int]:
        return resolve_axes(self._definition, self._workloads[shape]["axes"])

    def _declared(self, side: str, axes: dict[str, int]) -> list[Declared]:
        return [Declared.parse(name, entry, axes) for name, entry in self._definition[side].items()]

    def _generate(self, names: list[str], axes_and_scalars: dict[str, Any], device: str) -> Inputs:
        generated = self._generator(axes_and_scalars, torch.device(device))
        if missing := [name for name in names if not isinstance(generated, dict) or name not in generated]:
            raise ValueError(f"{self._generator_name} must return a dict that holds {', '.join(missing)}")
        return {name: generated[name] for name in names}

    def _read(self, declared: Declared, path: str, key: str) -> Any:
        try:
            tensor = read_tensor(self._attachments[path], key)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        if (tensor.dtype, tuple(tensor.shape)) != (declared.dtype, declared.shape):
            raise ValueError(
                f"{path}: {key} is {tensor.dtype} {list(tensor.shape)}, "
                f"but the input {declared.name} must be {declared.dtype} {list(declared.shape)}"
            )
        return tensor.item() if declared.is_number else tensor


def _require_same_order(reference: str, inputs: list[str]) -> None:
    """Arguments go by position, so a tool that sorted the definition's keys would silently swap them."""
    for node in ast.parse(reference, "reference.py").body:
        if isinstance(node, ast.FunctionDef) and node.name == "run":
            parameters = [parameter.arg for parameter in node.args.posonlyargs + node.args.args]
            if parameters != inputs:
                raise ValueError(
                    f"the reference takes ({', '.join(parameters)}), but the inputs are ({', '.join(inputs)})"
                )
