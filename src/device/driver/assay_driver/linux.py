"""What the referee needs from Linux to control a process that it does not trust."""

import contextlib
import ctypes
import errno
import os
import resource
import signal
import time
from collections.abc import Collection, Iterator

libc = ctypes.CDLL(None, use_errno=True)
libc.process_vm_readv.restype = ctypes.c_ssize_t
libc.memcmp.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36
_BUSY_CORE_NS = 500_000
_Span = ctypes.c_size_t * 2


def check(result: int) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def adopt_orphans() -> None:
    """A descendant whose parent dies becomes our child, so none can slip away."""
    libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def hide_memory() -> None:
    """Other processes of the same user, root apart, can no longer read or trace this one."""
    libc.prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0)


def children_of(pid: int) -> list[int]:
    children: list[int] = []
    with contextlib.suppress(FileNotFoundError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            children += map(int, _read(f"/proc/{pid}/task/{thread}/children").split())
    return children


def descendants_of(pids: list[int]) -> list[int]:
    found = [child for pid in pids for child in children_of(pid)]
    for pid in found:
        found += children_of(pid)
    return found


def resident_bytes(pid: int) -> int:
    return _statm(pid, 1)


def kill_children(spare: Collection[int] = ()) -> None:
    """With `adopt_orphans`, this reaches every descendant, one generation at a time."""
    while strays := [pid for pid in children_of(os.getpid()) if pid not in spare]:
        for pid in strays:
            os.kill(pid, signal.SIGKILL)
        # The first process of a sandbox cannot end until the others have been waited for.
        if not [pid for pid in strays if os.waitpid(pid, os.WNOHANG)[0]]:
            time.sleep(0.0005)


def kill_and_wait(pid: int) -> None:
    """Once this returns, its own children have been handed on."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
    while _read(f"/proc/{pid}/stat").rpartition(b") ")[2][:1] not in (b"", b"Z", b"X"):
        time.sleep(0.0001)


def last_pid() -> bytes:
    """It changes whenever a process or thread is started anywhere. Empty where Linux, or gVisor, does not say."""
    return _read("/proc/sys/kernel/ns_last_pid")


def describe_exit(status: int) -> str:
    code = os.waitstatus_to_exitcode(status)
    return f"exited with status {code}" if code >= 0 else f"was killed by signal {-code} ({signal.strsignal(-code)})"


def read_memory(pid: int, source: int, destination: int, size: int) -> None:
    one, flags = ctypes.c_ulong(1), ctypes.c_ulong(0)
    done = 0
    while done < size:
        local, remote = _Span(destination + done, size - done), _Span(source + done, size - done)
        count = libc.process_vm_readv(pid, local, one, remote, one, flags)
        check(count)
        if count == 0:
            raise OSError(errno.EFAULT, os.strerror(errno.EFAULT))
        done += count


def take_quiet_cores(count: int) -> list[int]:
    """Pins this process to the last `count` cores, passing over those on which something else is running."""
    allowed = sorted(os.sched_getaffinity(0), reverse=True)
    quiet: list[int] = []
    for core in allowed:
        if len(quiet) < count < len(allowed) and not _is_busy(core):
            quiet.append(core)
    cores = [*quiet, *(core for core in allowed if core not in quiet)][:count]
    os.sched_setaffinity(0, cores)
    return cores


@contextlib.contextmanager
def allocation_limit(size: int) -> Iterator[None]:
    """A request for more than `size` further bytes fails at once, before any page is touched."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    limit = _statm(os.getpid(), 5) + size
    if before[0] == resource.RLIM_INFINITY or limit < before[0]:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)


def _is_busy(core: int) -> bool:
    os.sched_setaffinity(0, [core])
    started = time.perf_counter_ns()
    for _ in range(8):
        os.sched_yield()
    return time.perf_counter_ns() - started > _BUSY_CORE_NS


def _statm(pid: int, field: int) -> int:
    fields = _read(f"/proc/{pid}/statm").split()
    return int(fields[field]) * resource.getpagesize() if fields else 0


def _read(path: str) -> bytes:
    """Empty if the process has gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError), open(path, "rb", 0) as file:
        return file.readall()
    return b""
