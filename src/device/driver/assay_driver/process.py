"""The referee's hold on one process that runs a kernel. Nothing that it says is believed without a check."""

import json
import os
import pickle
import signal
import socket
from dataclasses import dataclass
from typing import Any

import torch

from . import linux
from .arena import Arena
from .mailbox import MAILBOX_BYTES, Mailbox, shared_file
from .nursery import Nursery

_MAX_OUTPUTS = 4096


class Fault(Exception):
    """The kernel is to blame."""


@dataclass
class Output:
    tensor: torch.Tensor
    is_input: bool
    """It lay in the memory of an argument."""


class Process:
    def __init__(self, nursery: Nursery, holder: int | None, folder: str, rank: int, output: int) -> None:
        mailbox = shared_file(MAILBOX_BYTES)
        self._mailbox = Mailbox(mailbox)
        self._arenas, far_end = socket.socketpair()
        self.pid = nursery.spawn(holder, folder, rank, [output, mailbox, far_end.fileno()])
        self.is_alive = True
        self.attached_bytes = 0
        self._cores: list[int] = []
        self._is_threaded = False
        os.close(mailbox)
        far_end.close()

    def order(self, order: dict[str, Any] | None) -> None:
        """None clears the mailbox, for a span."""
        self._mailbox.put(pickle.dumps(order) if order else b"")

    def offer(self, arena: Arena) -> dict[str, Any]:
        """Returns the order to take it."""
        try:
            socket.send_fds(self._arenas, [b"."], [arena.descriptor])
        except OSError as error:
            raise Fault("it closed its line to the referee") from error
        self.attached_bytes = arena.size
        return {"do": "attach", "size": arena.size}

    def pin(self, cores: list[int]) -> None:
        self._cores = cores
        os.sched_setaffinity(self.pid, cores)

    def count_threads(self) -> None:
        self._is_threaded = len(self._cores) > 1 and len(os.listdir(f"/proc/{self.pid}/task")) > 1

    def resume(self) -> None:
        # Left alone, a main thread keeps waking on one core, and some are several percent better than others.
        if self._is_threaded:
            os.sched_setaffinity(self.pid, self._cores[:1])
        os.kill(self.pid, signal.SIGCONT)
        if self._is_threaded:
            os.sched_setaffinity(self.pid, self._cores)

    def wait(self) -> None:
        """Returns once every one of its threads has stopped."""
        _, status = os.waitpid(self.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            self.is_alive = False
            raise Fault(self.error() or f"its process {linux.describe_exit(status)} before it had returned")

    def require_stopped(self) -> None:
        pid, status = os.waitpid(self.pid, os.WNOHANG | os.WUNTRACED | os.WCONTINUED)
        if pid == 0:
            return
        self.is_alive = os.WIFSTOPPED(status) or os.WIFCONTINUED(status)
        if os.WIFSIGNALED(status):
            raise Fault(f"between calls, its process {linux.describe_exit(status)}")
        raise Fault("it ran while its clock was stopped")

    def reply(self) -> dict[str, Any]:
        try:
            return dict(json.loads(self._mailbox.take()))
        except (RecursionError, TypeError, ValueError) as error:
            raise Fault("it stopped before it had returned") from error

    def error(self) -> str | None:
        """The exception that ended it, if one did."""
        try:
            error = self.reply().get("error")
        except Fault:
            return None
        return None if error is None else str(error)[:8000]

    def read_outputs(self, reply: dict[str, Any], arena: Arena, limit: int) -> dict[str, Output]:
        """Copies at most `limit` bytes, straight from its memory."""
        outputs: dict[str, Output] = {}
        try:
            for name, where, dtype, shape, stride, is_input, is_shared in reply["outputs"][:_MAX_OUTPUTS]:
                device = arena.hardware.device if is_shared else "cpu"
                dtype = getattr(torch, dtype.removeprefix("torch."))
                if (limit := limit - _extent(shape, stride) * dtype.itemsize) < 0:
                    raise ValueError("they are too large")
                tensor = torch.empty_strided(shape, stride, dtype=dtype, device=device)
                if is_shared:
                    tensor.copy_(arena.memory[where : where + tensor.nbytes].view(dtype).view(shape))
                else:
                    linux.read_memory(self.pid, where, tensor.data_ptr(), tensor.untyped_storage().nbytes())
                outputs[str(name)[:200]] = Output(tensor.to(arena.hardware.device), bool(is_input))
        except (ArithmeticError, AttributeError, LookupError, OSError, RuntimeError, TypeError, ValueError) as error:
            raise Fault(f"its outputs cannot be read: {error}") from error
        return outputs

    def kill(self) -> None:
        if self.is_alive:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
            self.is_alive = False


def _extent(shape: list[int], stride: list[int]) -> int:
    return 0 if 0 in shape else 1 + sum((size - 1) * step for size, step in zip(shape, stride, strict=True))
