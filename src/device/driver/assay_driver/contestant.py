"""The referee's hold on one kernel's process.

The process is stopped except during a span. A span starts after the inputs appear and ends when every thread has
stopped again; the referee then reads the outputs straight from the process's memory. So the only clock is the
referee's, and nothing can be computed outside it.
"""

import contextlib
import json
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

from . import linux
from .arena import Arena
from .mailbox import Mailbox
from .worker import Worker

_OUTPUT_KEPT = 2000


class Fault(Exception):
    """The kernel is to blame."""


@dataclass
class Span:
    wall_ns: int
    cpu_ns: int


@contextlib.contextmanager
def time_limit(seconds: float, error: Exception) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise error

    signal.signal(signal.SIGALRM, expire)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


class Contestant:
    def __init__(self, path: str, arena: Arena, threads: int, forget_secrets: Callable[[], None]) -> None:
        self.is_alive = True
        self._mailbox = Mailbox()
        self._printed = b""
        self._output, output_end = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            forget_secrets()
            os.close(self._output)
            _enter_worker_process(output_end, threads)
            Worker(path, arena, self._mailbox).serve()
        os.close(output_end)
        self._drain = threading.Thread(target=self._keep_last_output, daemon=True)

    def close_in_sibling(self) -> None:
        self._mailbox.close()
        os.close(self._output)

    def start(self) -> None:
        """Separate from the fork, because no thread may run until all contestants are forked."""
        self._drain.start()
        os.waitpid(self.pid, os.WUNTRACED)

    def prepare(self, order: dict[str, Any], seconds: float) -> None:
        self._mailbox.put(pickle.dumps(order))
        self.run(seconds)
        self._answer()

    def run(self, seconds: float) -> Span:
        self.require_stopped()
        cpu_before = linux.cpu_time_ns(self.pid)
        with time_limit(seconds, Fault(f"it did not finish within {seconds:g} s")):
            started = time.perf_counter_ns()
            os.kill(self.pid, signal.SIGCONT)
            _, status = os.waitpid(self.pid, os.WUNTRACED)
            wall_ns = time.perf_counter_ns() - started
        if not os.WIFSTOPPED(status):
            self.is_alive = False
            raise Fault(f"its process {linux.describe_exit(status)}")
        return Span(wall_ns, linux.cpu_time_ns(self.pid) - cpu_before)

    def require_stopped(self) -> None:
        pid, status = os.waitpid(self.pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
        if pid == 0:
            return
        if os.WIFSTOPPED(status) or os.WIFCONTINUED(status):
            raise Fault("it ran while its clock was stopped")
        self.is_alive = False
        raise Fault(f"its process {linux.describe_exit(status)}")

    def read_outputs(self, count: int) -> list[dict[str, torch.Tensor]]:
        located = self._answer().get("outputs", [])
        try:
            outputs = [{str(name): self._read(*where) for name, *where in leaves} for leaves in located]
        except (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise Fault(f"its outputs cannot be read: {error}") from error
        if len(outputs) != count:
            raise Fault("it stopped before it had returned")
        self.require_stopped()
        return outputs

    def end(self) -> str:
        """Returns the last of what it printed."""
        if self.is_alive:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
            self.is_alive = False
        self._drain.join(0.2)
        return self._printed.decode(errors="replace").strip()

    def _answer(self) -> dict[str, Any]:
        try:
            answer = dict(json.loads(self._mailbox.take()))
        except (RecursionError, TypeError, ValueError) as error:
            raise Fault("it stopped before it had returned") from error
        if "error" in answer:
            raise Fault(str(answer["error"])[:8000])
        return answer

    def _read(self, address: int, dtype_name: str, shape: list[int], stride: list[int]) -> torch.Tensor:
        tensor = torch.empty_strided(shape, stride, dtype=getattr(torch, dtype_name.removeprefix("torch.")))
        if not linux.read_memory(self.pid, address, tensor.data_ptr(), tensor.untyped_storage().nbytes()):
            raise ValueError("they are not in its memory")
        return tensor

    def _keep_last_output(self) -> None:
        while chunk := os.read(self._output, 2**16):
            self._printed = (self._printed + chunk)[-_OUTPUT_KEPT:]


def _enter_worker_process(output: int, threads: int) -> None:
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    sys.stdout = sys.stderr
    torch.set_num_threads(threads)
    # If memory runs out, Linux should kill the kernel's process before any other.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
