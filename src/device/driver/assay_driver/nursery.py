"""Forks kernels' processes. It leaves the referee before that learns anything, so they inherit no secret."""

import contextlib
import json
import os
import socket
import sys
import tempfile
import traceback
from typing import NoReturn

from . import confinement
from .mailbox import Mailbox
from .settings import Settings
from .worker import Worker


class Nursery:
    def __init__(self, settings: Settings) -> None:
        self._line, far_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.pid = os.fork()
        if self.pid == 0:
            _keep_only([far_end.fileno()])
            _serve(far_end, settings)
        far_end.close()

    def spawn(self, holder: int | None, folder: str, rank: int, descriptors: list[int]) -> int:
        """`descriptors` are the process's output, mailbox and socket. It becomes the caller's child."""
        socket.send_fds(self._line, [json.dumps([holder, folder, rank]).encode()], descriptors)
        reply = self._line.recv(64)
        if not reply:
            raise RuntimeError("a kernel's process could not be started")
        pid, go_between = json.loads(reply), self._line.recv(64)
        assert go_between == b"gone"
        return pid


def _serve(line: socket.socket, settings: Settings) -> NoReturn:
    while True:
        request, descriptors, *_ = socket.recv_fds(line, 2**16, 3)
        if not request:
            os._exit(0)
        # A process namespace takes in only the children of whoever joins it.
        if (go_between := os.fork()) == 0:
            try:
                _fork_worker(line, settings, descriptors, *json.loads(request))
            except BaseException:
                traceback.print_exc()
                os._exit(1)
        if os.waitpid(go_between, 0)[1]:
            os._exit(1)
        line.send(b"gone")
        for descriptor in descriptors:
            os.close(descriptor)


def _fork_worker(
    line: socket.socket, settings: Settings, descriptors: list[int], holder: int | None, folder: str, rank: int
) -> NoReturn:
    # If memory runs out, Linux should kill the kernel's process before any other.
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("1000")
    if holder:
        confinement.enter(holder)
        folder = settings.confined_folder
    confinement.filter_system_calls()
    if pid := os.fork():
        line.send(str(pid).encode())
        os._exit(0)

    output, mailbox, arenas = descriptors
    # A signal to its process group must not reach the referee.
    os.setsid()
    # It then waits for the referee to go to sleep, where otherwise it would push in at some wake-ups and not others.
    with contextlib.suppress(OSError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    os.dup2(output, 1)
    os.dup2(output, 2)
    sys.stdout = sys.stderr
    _keep_only([mailbox, arenas])
    os.chdir(folder)
    os.environ.update({name: value.replace("{folder}", folder) for name, value in settings.environment.items()})
    tempfile.tempdir = None
    Worker(settings, rank, Mailbox(mailbox), socket.socket(fileno=arenas)).serve()


def _keep_only(descriptors: list[int]) -> None:
    bounds = [2, *sorted(descriptors), os.sysconf("SC_OPEN_MAX")]
    for low, high in zip(bounds, bounds[1:], strict=False):
        os.closerange(low + 1, high)
