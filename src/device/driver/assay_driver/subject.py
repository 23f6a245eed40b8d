"""A kernel made ready for a profiler or another tool, outside any verdict."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from .formats.base import Convention, Inputs
from .hardware import HARDWARE, Cpu
from .models import build_model, grad_mode
from .problem import Problem
from .sources import load_kernel


@dataclass
class Subject:
    """A loaded kernel with real inputs, in its own confined process. It has not been called yet."""

    call: Callable[[], Any]
    inputs: Inputs
    module: ModuleType
    device: str


def subject_of(module: ModuleType, model: Any, convention: Convention, inputs: Inputs, hardware: Cpu) -> Subject:
    bound = convention.bind(model, inputs, hardware.device)

    def call() -> Any:
        with grad_mode(convention):
            result = bound()
        hardware.settle()
        return result

    return Subject(call, inputs, module, hardware.device)


def load_subject(folder: str = ".") -> Subject:
    """For a program of its own, from the kernel.py and subject.json in `folder`."""
    os.chdir(folder)
    with open("subject.json") as file:
        request = json.load(file)
    hardware, shape = HARDWARE[request["kind"]](0), request["shape"]
    hardware.start()
    problem = Problem(request["problem"], [hardware], request["memoryBytes"], request["seconds"])
    convention, module = problem.convention(shape, 0), load_kernel("kernel.py")
    model = build_model(module, convention, hardware, 0, None)
    return subject_of(module, model, convention, problem.draw(shape, 0, 0), hardware)
