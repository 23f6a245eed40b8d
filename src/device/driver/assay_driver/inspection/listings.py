"""Runs the programs that list machine code. Their output is passed on as it is."""

import os
import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_MOST_CHARACTERS = 1_000_000


def describe_library(name: str, language: str, path: str, listing: str | None) -> dict[str, Any]:
    piece = {"name": name, "language": language}
    if listing != "asm":
        return piece
    return piece | _run("objdump", "--disassemble", "--section=.text", "--demangle", "--no-show-raw-insn", path)


def describe_cuda(name: str, binary: Any, listing: str | None) -> dict[str, Any]:
    return {"name": name, "language": "cuda"} | _describe_cubin(binary.symbol, binary.cubin, binary.ptx, listing)


def describe_triton(compiled: Any, listing: str | None) -> dict[str, Any]:
    piece = {"name": compiled.name, "language": "triton", "dynamic_shared_bytes": compiled.metadata.shared}
    if "cubin" in compiled.asm:
        return piece | _describe_cubin(compiled.name, compiled.asm["cubin"], compiled.asm["ptx"], listing)
    isa = compiled.asm["amdgcn"]
    return piece | {"resources": isa.partition(".amdgpu_metadata")[2]} | (_bounded(isa) if listing == "isa" else {})


def _describe_cubin(symbol: str, cubin: bytes, ptx: str, listing: str | None) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cubin")
        path.write_bytes(cubin)
        piece = {"symbol": symbol, "resources": _run("cuobjdump", "--dump-resource-usage", str(path)).get("text", "")}
        if listing == "sass":
            return piece | _run("nvdisasm", "--print-code", str(path))
    return piece | (_bounded(ptx) if listing == "ptx" else {})


def _run(program: str, *arguments: str) -> dict[str, Any]:
    """Tries each copy of the program, because one may be too old for the file."""
    outcome: dict[str, Any] = {"missing": program}
    for path in filter(None, (shutil.which(program, path=folder) for folder in _program_folders())):
        result = subprocess.run([path, *arguments], capture_output=True, text=True, errors="replace", check=False)
        if result.returncode == 0:
            return _bounded(result.stdout)
        outcome = {"refusal": result.stderr[-2000:]}
    return outcome


def _program_folders() -> list[str]:
    triton = find_spec("triton")
    bundled = [str(Path(triton.origin).parent / "backends/nvidia/bin")] if triton and triton.origin else []
    return [os.environ.get("PATH", ""), f"{os.environ.get('CUDA_HOME') or '/usr/local/cuda'}/bin", *bundled]


def _bounded(text: str) -> dict[str, Any]:
    return {"text": text[:_MOST_CHARACTERS], "truncated": len(text) > _MOST_CHARACTERS}
