"""A SOL-ExecBench solution as one file. Its sources, at the end, are unpacked and built when it is imported."""

import atexit
import hashlib
import importlib
import os
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any


def load_solution(solution: dict[str, Any]) -> Any:
    folder = _folder_for(solution)
    for path, lines in solution["sources"].items():
        file, contents = folder / path, "\n".join(lines).encode()
        if not file.exists() or file.read_bytes() != contents:  # Writing it again would cause a rebuild.
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(contents)
    path, function = solution["entry_point"].split("::")
    load = _import if path.endswith(".py") else _compile
    return getattr(load(solution, folder, Path(path)), function)


def _folder_for(solution: dict[str, Any]) -> Path:
    cache = os.environ.get("TORCH_EXTENSIONS_DIR")
    if cache and "compile_options" in solution:
        return Path(cache, f"solution-{hashlib.sha256(repr(solution).encode()).hexdigest()[:16]}").absolute()
    folder = tempfile.mkdtemp(prefix="solution-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def _import(solution: dict[str, Any], folder: Path, entry: Path) -> Any:
    sys.path.insert(0, str(folder))
    # One of the sources may have the same name as this file.
    for path in solution["sources"]:
        if path.endswith(".py"):
            sys.modules.pop(Path(path).parts[0].removesuffix(".py"), None)
    return importlib.import_module(".".join(entry.with_suffix("").parts))


def _compile(solution: dict[str, Any], folder: Path, entry: Path) -> Any:
    from torch.utils import cpp_extension

    # Files in other folders are there to be included.
    paths = [path for path in map(Path, solution["sources"]) if path.parent in (Path(), entry.parent)]
    cutlass = os.environ.get("CUTLASS_DIR", "/usr/local/cutlass")
    options = solution["compile_options"]
    return cpp_extension.load(
        name="benchmark_kernel",  # Solutions may write it out in PYBIND11_MODULE.
        sources=[str(folder / path) for path in paths if path.suffix in (".cu", ".cpp", ".cc", ".cxx", ".c")],
        extra_cflags=options["cflags"],
        extra_cuda_cflags=options["cuda_cflags"],
        extra_ldflags=options["ld_flags"],
        extra_include_paths=[str(folder), f"{cutlass}/include", f"{cutlass}/tools/util/include"],
        build_directory=str(folder),
    )
