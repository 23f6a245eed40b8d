"""Finds the machine code that a call runs, and has the toolchain list it."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import torch

from ..subject import Subject
from .listings import describe_cuda, describe_library, describe_triton

_MOST_PIECES = 32

# How to describe each piece of code, given the listing that is wanted, by what tells it from the others.
Pieces = dict[object, Callable[[str | None], dict[str, Any]]]


def machine_code(subject: Subject, listing: str | None, arch: str | None = None) -> dict[str, Any]:
    """With `arch`, GPU kernels are compiled for it in place of being launched."""
    pieces: Pieces = {}
    with ExitStack() as watching:
        watching.enter_context(_watch_cuda(pieces, arch))
        if not arch:
            watching.enter_context(_watch_native(pieces))
        if (arch or subject.device != "cpu") and find_spec("triton"):
            watching.enter_context(_watch_triton(pieces, arch))
        subject.call()
        if listing and (arch or subject.device != "cpu"):
            # The first call tried every setting of an autotuner. A second runs only the chosen one, unless it
            # replays a graph.
            first = pieces.copy()
            pieces.clear()
            subject.call()
            pieces = pieces or first
    if not arch and subject.device == "cpu":
        pieces |= _inductor_libraries()
    return {
        "pieces": [describe(listing) for describe in list(pieces.values())[:_MOST_PIECES]],
        "count": len(pieces),
        "interpreted": not arch and "triton.runtime.interpreter" in sys.modules,
    }


@contextmanager
def _watch_native(pieces: Pieces) -> Iterator[None]:
    import assay_native

    enter = assay_native.Function.enter
    called: dict[str, set[str]] = {}

    def watched(function: Any, *c_arguments: Any) -> None:
        path = function.library_path
        called.setdefault(path, set()).add(function.name)
        pieces[path] = lambda listing: describe_library(", ".join(sorted(called[path])), "native", path, listing)
        enter(function, *c_arguments)

    with patch.object(assay_native.Function, "enter", watched):
        yield


def _inductor_libraries() -> Pieces:
    folder = os.environ.get("TORCHINDUCTOR_CACHE_DIR")
    mapped = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    paths = [path for path in sorted(mapped) if folder and path.startswith(os.path.realpath(folder) + "/")]

    def describer(path: str) -> Callable[[str | None], dict[str, Any]]:
        return lambda listing: describe_library(Path(path).name.split(".")[0], "inductor", path, listing)

    return {path: describer(path) for path in paths}


@contextmanager
def _watch_cuda(pieces: Pieces, arch: str | None) -> Iterator[None]:
    import assay_cuda

    launch = assay_cuda.Kernel.__call__

    def watched(kernel: Any, *arguments: Any, **extents: Any) -> None:
        if not arch:
            launch(kernel, *arguments, **extents)
        binary = kernel.compile(arch or "sm_{}{}".format(*torch.cuda.get_device_capability()))
        if arch:
            assay_cuda.Parameters(kernel.name, binary).fill(arguments)
        pieces[binary] = lambda listing: describe_cuda(kernel.name, binary, listing)

    with patch.object(assay_cuda.Kernel, "__call__", watched):
        yield


@contextmanager
def _watch_triton(pieces: Pieces, arch: str | None) -> Iterator[None]:
    from triton.runtime import JITFunction, driver  # type: ignore

    run = JITFunction.run

    def watched(function: Any, *arguments: Any, warmup: bool, **options: Any) -> Any:
        compiled = run(function, *arguments, warmup=warmup or bool(arch), **options)
        if compiled is not None:
            pieces[compiled.hash] = lambda listing: describe_triton(compiled, listing)
        return compiled

    if arch:
        driver.set_active(_absent_gpu(arch))
    with patch.object(JITFunction, "run", watched):
        yield


def _absent_gpu(arch: str) -> Any:
    """As much of a Triton driver as compiling needs. An autotuner compiles all its settings, and keeps the first."""
    from triton.backends.compiler import GPUTarget  # type: ignore

    if arch.startswith("gfx"):
        target = GPUTarget("hip", arch, 64 if arch.startswith("gfx9") else 32)
    else:
        target = GPUTarget("cuda", int(arch[3:].rstrip("af")), 32)

    def benchmark(call: Callable[[], Any], **_options: Any) -> list[float]:
        call()
        return [1.0, 1.0, 1.0]

    return SimpleNamespace(
        get_current_target=lambda: target,
        get_current_device=lambda: 0,
        get_current_stream=lambda _device: 0,
        get_benchmarker=lambda: benchmark,
    )
