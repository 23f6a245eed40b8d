"""What the referee needs from Linux to control a process that it does not trust."""

import contextlib
import ctypes
import errno
import os
import select
import signal
import time
from collections.abc import Collection

_libc = ctypes.CDLL(None, use_errno=True)
_libc.process_vm_readv.restype = ctypes.c_ssize_t
_libc.memcmp.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_Span = ctypes.c_size_t * 2


def adopt_orphans() -> None:
    """A descendant whose parent dies becomes our child, so none can slip away."""
    _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def hide_memory() -> None:
    """Other processes of the same user, root apart, can no longer read or trace this one."""
    _libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def children_of(pid: int) -> list[int]:
    children: list[int] = []
    for thread in os.listdir(f"/proc/{pid}/task"):
        with contextlib.suppress(FileNotFoundError), open(f"/proc/{pid}/task/{thread}/children", "rb", 0) as listing:
            children += map(int, listing.readall().split())
    return children


def kill_children(spare: Collection[int] = ()) -> None:
    """With `adopt_orphans`, this reaches every descendant, one generation at a time."""
    while strays := [pid for pid in children_of(os.getpid()) if pid not in spare]:
        for pid in strays:
            os.kill(pid, signal.SIGKILL)
        for pid in strays:
            os.waitpid(pid, 0)


def kill_and_wait(pid: int) -> None:
    """For a process that is not our child. Once this returns, its own children have been handed on."""
    with contextlib.suppress(ProcessLookupError):
        handle = os.pidfd_open(pid)
        signal.pidfd_send_signal(handle, signal.SIGKILL)
        select.select([handle], [], [])
        os.close(handle)


def describe_exit(status: int) -> str:
    code = os.waitstatus_to_exitcode(status)
    return f"exited with status {code}" if code >= 0 else f"was killed by signal {-code} ({signal.strsignal(-code)})"


def cpu_time_ns(pid: int) -> int:
    """Summed over all the threads of the process."""
    clock = ctypes.c_int()
    _libc.clock_getcpuclockid(pid, ctypes.byref(clock))
    return time.clock_gettime_ns(clock.value)


def read_memory(pid: int, source: int, destination: int, size: int) -> bool:
    """Returns False if the process has no such memory."""
    one, flags = ctypes.c_ulong(1), ctypes.c_ulong(0)
    done = 0
    while done < size:
        local, remote = _Span(destination + done, size - done), _Span(source + done, size - done)
        count = _libc.process_vm_readv(pid, local, one, remote, one, flags)
        if count < 0 and ctypes.get_errno() not in (errno.EFAULT, errno.EINVAL):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        if count <= 0:
            return False
        done += count
    return True


def same_bytes(first: int, second: int, size: int) -> bool:
    return size == 0 or _libc.memcmp(first, second, size) == 0
