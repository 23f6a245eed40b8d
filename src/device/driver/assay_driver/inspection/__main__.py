"""Inspects the kernel in this folder, where a tool must start the process or a setting must precede the imports."""

import json
import os
import sys
from pathlib import Path
from typing import Any

import torch

from ..sources import explain
from ..subject import load_subject
from .machine_code import machine_code

_WARM_UP_CALLS = 3


def capture() -> None:
    """One warm call, for the profiler that started this process."""
    subject = load_subject()
    for _ in range(_WARM_UP_CALLS):
        subject.call()
    if torch.version.hip:
        # rocprofv3 records every launch. This one marks where the call begins.
        torch.cuda._sleep(1)
        subject.call()
    else:
        with torch.cuda.profiler.profile():
            subject.call()


def compile_for(arch: str, listing: str | None) -> dict[str, Any]:
    return machine_code(load_subject(), listing, arch)


def sanitize(native_flags: list[str]) -> dict[str, Any]:
    import assay_native

    assay_native.BASE_FLAGS += tuple(native_flags)
    if native_flags:
        # The sanitizer is for this process, not for the compiler that it starts.
        os.environ.pop("LD_PRELOAD", None)
    return machine_code(load_subject(), None)


def main(what: str, options: str) -> None:
    steps: dict[str, Any] = {"capture": capture, "compile_for": compile_for, "sanitize": sanitize}
    answer = Path("answer.json").resolve()
    try:
        outcome = {"found": steps[what](**json.loads(options))}
    except Exception as error:
        outcome = {"fault": explain(error)}
    answer.write_text(json.dumps(outcome))


main(*sys.argv[1:])
